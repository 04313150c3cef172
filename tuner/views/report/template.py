"""Fills in a page's template, which escapes all text."""

import json
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from tuner.views import words


def fill(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(
        number=words.number,
        duration=words.duration,
        who=words.who,
        spread=words.spread,
        point_mean=words.point_mean,
        thousands="{:,}".format,
        plotted=lambda figure: json.loads(figure.to_json()),
    )
    written = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    return environment.get_template(template).render(written=written, plotly=get_plotlyjs, **values)
