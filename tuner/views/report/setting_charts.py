"""Charts over the settings. Each shows all its trials at one step."""

import math
from collections.abc import Sequence
from typing import Any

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


class _Axis:
    """A list's values lie evenly apart, since 0.99 and 0.999 would otherwise cover each other."""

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


def _shown(snapshot: Snapshot, section: Section, best: int | None, *keys: str) -> list[tuple[Trial, float]]:
    """The trials that have these settings, with their values. Of very many, every so many."""
    space, every = snapshot.spec.space, math.ceil(len(section.trials) / _MOST_TRIALS)
    return [
        (trial, snapshot.cost(cost))
        for index, (trial, cost) in enumerate(zip(section.trials, section.costs, strict=True))
        if (index % every == 0 or trial.number == best) and all(tried(trial, key, space[key]) for key in keys)
    ]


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
    finite = [(trial, value) for trial, value in shown if math.isfinite(value)]
    axis = _Axis(snapshot, key, [trial for trial, _ in shown])
    values = [value for _, value in finite]
    figure = plot.new_figure(key, snapshot.objective.name, values=values).update_xaxes(axis.layout)
    if effect:
        _add_effect(figure, snapshot, effect, axis)

    def add(name: str, pairs: list[tuple[Trial, float]], **marker: Any) -> None:
        points, labels = [(axis.of(trial), value) for trial, value in pairs], [trial.label for trial, _ in pairs]
        plot.add(figure, name, points, labels, mode="markers", marker=marker)

    add("trials", [pair for pair in finite if pair[0].number not in (0, best)], color=plot.STOP, size=6)
    worst = max(values, key=snapshot.cost, default=0)
    add("no value", [(trial, worst) for trial, value in shown if math.isinf(value)], color=plot.BROKE, symbol="x")
    for trial, name, colour in roles(snapshot, best):
        add(name, [pair for pair in finite if pair[0].number == trial.number], color=colour, size=11)
    return figure.update_layout(showlegend=False)


def plane(snapshot: Snapshot, best: int | None, section: Section, x: str, y: str) -> go.Figure:
    """Two settings as a map. Colour shows rank, since a few bad values would flatten any scale of values."""
    shown = _shown(snapshot, section, best, x, y)
    ranked = sorted((pair for pair in shown if math.isfinite(pair[1])), key=lambda pair: snapshot.cost(pair[1]))
    across, up = (_Axis(snapshot, key, [trial for trial, _ in shown]) for key in (x, y))
    figure = plot.new_figure(x, y).update_xaxes(across.layout).update_yaxes(up.layout)

    def add(name: str, pairs: list[tuple[Trial, float]], **style: Any) -> None:
        points = [(across.of(trial), up.of(trial)) for trial, _ in pairs]
        labels = [f"{trial.label}: {words.number(value)}" for trial, value in pairs]
        plot.add(figure, name, points, labels, mode="markers", **style)

    ticks = sorted({0, len(ranked) // 4, len(ranked) // 2, 3 * len(ranked) // 4, len(ranked) - 1})
    labels = [words.number(ranked[rank][1]) for rank in ticks] if ranked else []
    bar = {"title": plot.text(snapshot.objective.name), "title_side": "right", "tickvals": ticks, "ticktext": labels}
    marker = {"size": 13, "color": list(range(len(ranked)))[::-1], "colorscale": "Viridis", "colorbar": bar}
    add("trials", ranked[::-1], marker=marker, showlegend=False)  # the best last, so that they lie on top
    add("no value", [pair for pair in shown if math.isinf(pair[1])], marker={"symbol": "x", "color": plot.BROKE})
    for trial, name, colour in roles(snapshot, best):
        ring = {"symbol": "circle-open", "size": 22, "color": colour, "line": {"width": 2.5}}
        add(name, [pair for pair in shown if pair[0].number == trial.number], marker=ring)
    return figure
