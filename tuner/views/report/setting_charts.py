"""Charts over the settings. Each shows all its trials at one step."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from tuner.analysis.effects import Effect, tried
from tuner.analysis.equal_steps import Section
from tuner.record.model import Snapshot, Trial
from tuner.spec.space import Range, is_number
from tuner.views import words
from tuner.views.report import plot
from tuner.views.report.charts import roles

_MOST_TRIALS = 400


class _Dot(NamedTuple):
    trial: Trial
    value: float  # infinite if the trial has none


class _Axis:
    """A setting's axis. The values of a list are spaced evenly, or 0.99 and 0.999 would overlap."""

    def __init__(self, snapshot: Snapshot, key: str, trials: Sequence[Trial]) -> None:
        self._key, self._dimension = key, snapshot.spec.space[key]
        self._values = [trial.setting(key) for trial in trials]
        self.is_range = isinstance(self._dimension, Range)

    def place(self, value: Any) -> Any:
        return value if self.is_range else plot.text(str(value))

    def of(self, trial: Trial) -> Any:
        return self.place(trial.setting(self._key))

    @property
    def layout(self) -> dict[str, Any]:
        if isinstance(self._dimension, Range):
            return plot.scale(self._values) if self._dimension.log else {}
        values = sorted(self._values) if all(map(is_number, self._values)) else self._values
        return {"type": "category", "categoryarray": list(dict.fromkeys(map(self.place, values)))}


def _shown(snapshot: Snapshot, section: Section, best: int | None, *keys: str) -> list[_Dot]:
    """The trials that have these settings, with their values. A large search is thinned to every n-th trial."""
    space, every = snapshot.spec.space, math.ceil(len(section.trials) / _MOST_TRIALS)
    shown = []
    for index, (trial, cost) in enumerate(zip(section.trials, section.costs, strict=True)):
        is_kept = index % every == 0 or trial.number == best
        if is_kept and all(tried(trial, key, space[key]) for key in keys):
            shown.append(_Dot(trial, snapshot.cost(cost)))
    return shown


def _add_effect(figure: go.Figure, snapshot: Snapshot, effect: Effect, axis: _Axis) -> None:
    xs, colour = list(map(axis.place, effect.at)), plot.PALETTE[0] if effect.is_measurable else plot.OTHER
    values = snapshot.cost(1) * effect.costs
    low, middle, high = np.quantile(values, [0.025, 0.5, 0.975], axis=0)
    points = list(zip(xs, middle.tolist(), strict=True))
    if axis.is_range:
        plot.add_band(figure, "effect", list(zip(xs, low, strict=True)), list(zip(xs, high, strict=True)), colour)
        plot.add(figure, "effect", points, mode="lines", line={"color": colour, "width": 2.5})
    else:
        bars = {"array": (high - middle).tolist(), "arrayminus": (middle - low).tolist(), "color": colour, "width": 12}
        marker = {"symbol": "line-ew-open", "size": 36, "color": colour, "line": {"width": 2.5}}
        plot.add(figure, "effect", points, mode="markers", marker=marker, error_y=bars)


def setting(snapshot: Snapshot, best: int | None, section: Section, key: str, effect: Effect | None) -> go.Figure:
    shown = _shown(snapshot, section, best, key)
    finite = [dot for dot in shown if math.isfinite(dot.value)]
    axis = _Axis(snapshot, key, [trial for trial, _ in shown])
    values = [value for _, value in finite]
    figure = plot.new_figure(key, snapshot.objective.name, values=values).update_xaxes(axis.layout)
    if effect:
        _add_effect(figure, snapshot, effect, axis)

    def add(name: str, dots: list[_Dot], **marker: Any) -> None:
        points = [(axis.of(dot.trial), dot.value) for dot in dots]
        plot.add(figure, name, points, [dot.trial.label for dot in dots], mode="markers", marker=marker)

    add("trials", [dot for dot in finite if dot.trial.number not in (0, best)], color=plot.STOP, size=6)
    worst = max(values, key=snapshot.cost, default=0)
    add("no value", [_Dot(dot.trial, worst) for dot in shown if math.isinf(dot.value)], color=plot.DIVERGED, symbol="x")
    for trial, name, colour in roles(snapshot, best):
        add(name, [dot for dot in finite if dot.trial.number == trial.number], color=colour, size=11)
    return figure.update_layout(showlegend=False)


def plane(snapshot: Snapshot, best: int | None, section: Section, x: str, y: str) -> go.Figure:
    """Two settings as a map. Colour shows rank, since a few bad values would flatten any scale of values."""
    shown = _shown(snapshot, section, best, x, y)
    ranked = sorted((dot for dot in shown if math.isfinite(dot.value)), key=lambda dot: snapshot.cost(dot.value))
    across, up = (_Axis(snapshot, key, [trial for trial, _ in shown]) for key in (x, y))
    figure = plot.new_figure(x, y).update_xaxes(across.layout).update_yaxes(up.layout)

    def add(name: str, dots: list[_Dot], **style: Any) -> None:
        points = [(across.of(dot.trial), up.of(dot.trial)) for dot in dots]
        labels = [f"{dot.trial.label}: {words.number(dot.value)}" for dot in dots]
        plot.add(figure, name, points, labels, mode="markers", **style)

    ticks = sorted({0, len(ranked) // 4, len(ranked) // 2, 3 * len(ranked) // 4, len(ranked) - 1})
    labels = [words.number(ranked[rank].value) for rank in ticks] if ranked else []
    bar = {"title": plot.text(snapshot.objective.name), "title_side": "right", "tickvals": ticks, "ticktext": labels}
    marker = {"size": 13, "color": list(range(len(ranked)))[::-1], "colorscale": "Viridis", "colorbar": bar}
    add("trials", ranked[::-1], marker=marker, showlegend=False)  # the best last, so that they lie on top
    add("no value", [dot for dot in shown if math.isinf(dot.value)], marker={"symbol": "x", "color": plot.DIVERGED})
    for trial, name, colour in roles(snapshot, best):
        ring = {"symbol": "circle-open", "size": 22, "color": colour, "line": {"width": 2.5}}
        add(name, [dot for dot in shown if dot.trial.number == trial.number], marker=ring)
    return figure
