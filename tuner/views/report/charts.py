"""The report's charts, as Plotly figures."""

import html
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import plotly.graph_objects as go
from plotly.colors import qualitative

from tuner.policy.asha import rungs
from tuner.record.model import Evaluation, Snapshot, Trial
from tuner.spec.space import Range
from tuner.views import words

WINDOW = 5
BEST, BASELINE, OTHER, STOP, BROKE = "#0b6e4f", "#c8501e", "#a3adb8", "#4a5561", "#c1121f"
_COLOURED_CURVES = 24

Point = tuple[float, float]


def _text(value: Any) -> str:
    """Plotly reads tags within labels."""
    return html.escape(words.number(value), quote=False)


def _scale(values: Sequence[Any]) -> dict[str, Any]:
    """A log axis for positive numbers that span about a decade or more. Plotly's own ticks overlap up to three."""
    if not values or not all(isinstance(value, int | float) and value > 0 for value in values):
        return {}
    ratio = max(values) / min(values)
    return {"type": "log", "dtick": "D2" if ratio < 100 else 1 if ratio < 10_000 else None} if ratio > 8 else {}


def _setting_scale(dimension: Range | list[Any], values: Sequence[Any]) -> dict[str, Any]:
    return {} if isinstance(dimension, Range) and not dimension.log else _scale(values)


def _figure(x: str, y: str, *, values: Sequence[float] = ()) -> go.Figure:
    figure = go.Figure()
    figure.update_layout(
        template="none",
        margin={"l": 10, "r": 10, "t": 10, "b": 10},
        font={"family": "system-ui, sans-serif", "size": 12},
        legend={"orientation": "h", "y": 1, "yanchor": "bottom", "x": 0},
        hovermode="closest",
    )
    axis = {"automargin": True, "zeroline": False, "gridcolor": "#eceff2", "minorloglabels": "complete"}
    figure.update_xaxes(title=_text(x), exponentformat="none", **axis)
    figure.update_yaxes(title=_text(y), **_scale(values), **axis)
    return figure


def smooth(values: Sequence[float], window: int) -> list[float]:
    """The mean of the last `window` values, so that no point depends on later ones."""
    return [fmean(values[max(0, end - window) : end]) for end in range(1, len(values) + 1)]


def _curve(trial: Trial, window: int, x: Callable[[Evaluation], float]) -> list[Point]:
    return list(zip(map(x, trial.evaluations), smooth([item.value for item in trial.evaluations], window), strict=True))


def _add(figure: go.Figure, name: str, points: Sequence[Point | None], labels: Sequence[str], **style: Any) -> None:
    if points:
        xs, ys = zip(*(point or (None, None) for point in points), strict=True)
        hover = "%{text}<br>%{x}: %{y:.4g}<extra></extra>"
        figure.add_scatter(x=xs, y=ys, name=name, text=labels or [name] * len(xs), hovertemplate=hover, **style)


def _line(colour: str, width: float = 2.5) -> dict[str, Any]:
    return {"mode": "lines+markers", "line": {"color": colour, "width": width}, "marker": {"size": width + 1}}


def _roles(snapshot: Snapshot, best: int | None) -> list[tuple[Trial, str, str]]:
    """The baseline and the best trial, each with its name and colour."""
    roles = [(trial, "baseline", BASELINE) for trial in snapshot.trials[:1]]
    return [*roles, (snapshot.trials[best], f"best (trial {best})", BEST)] if best else roles


def _beside_the_space(snapshot: Snapshot, trial: Trial) -> bool:
    """Whether it comes from a point under `include` that changes a setting which is not searched."""
    spec = snapshot.spec
    return any(point.items() <= trial.params.items() and point.keys() - spec.space.keys() for point in spec.include)


def _grid_points(snapshot: Snapshot) -> dict[str, list[Trial]]:
    """Each point's name, and its trials, one for each seed. Empty unless this is a grid small enough to colour."""
    if not snapshot.spec.is_grid:
        return {}
    points = defaultdict(list)
    for trial in snapshot.trials:
        params = {key: value for key, value in trial.params.items() if key != "seed"}
        if _beside_the_space(snapshot, trial):
            params = {key: value for key, value in params.items() if value != snapshot.baseline.setting(key)}
        if trial.evaluations:
            points[words.settings(params) or "baseline"].append(trial)
    return points if len(points) <= _COLOURED_CURVES else {}


def _add_grid_curves(figure: go.Figure, points: dict[str, list[Trial]], curve: Callable[[Trial], list[Point]]) -> None:
    """One curve for each point, as in an ablation figure. Seeds are averaged over the steps that all reached."""
    for (name, trials), colour in zip(points.items(), qualitative.D3 + qualitative.Dark24, strict=False):
        mean = [(at[0][0], fmean(value for _, value in at)) for at in zip(*map(curve, trials), strict=False)]
        seeds = f" (mean of {len(trials)})" if len(trials) > 1 else ""
        _add(figure, _text(name + seeds), mean, [], showlegend=True, **_line(colour, 2))


def curves(snapshot: Snapshot, best: int | None, window: int = 1, against: str = "step") -> go.Figure:
    def x(item: Evaluation) -> float:
        return item.step if against == "step" else item.metrics[against]

    trials = [trial for trial in snapshot.trials if trial.evaluations]
    values = [item.value for trial in trials for item in trial.evaluations]
    figure = _figure(against, snapshot.objective.name, values=values)
    if against != "step":
        figure.update_xaxes(exponentformat="SI")
    if points := _grid_points(snapshot):
        _add_grid_curves(figure, points, lambda trial: _curve(trial, window, x))
    else:
        # One trace with gaps, since hundreds of traces make the page crawl.
        others = [(t, point) for t in trials if t.number not in (0, best) for point in [*_curve(t, window, x), None]]
        _add(figure, "other trials", [point for _, point in others], [t.label for t, _ in others], **_line(OTHER, 1))
        for trial, name, colour in _roles(snapshot, best):
            _add(figure, name, _curve(trial, window, x), [], **_line(colour))
    for state, name, colour in (("stopped", "stopped by ASHA", STOP), ("diverged", "diverged", BROKE)):
        ended = [trial for trial in trials if trial.state == state]
        labels = [_text(f"{trial.label}: {trial.reason}") for trial in ended]
        marker = {"symbol": "x", "size": 8, "color": colour}
        _add(figure, name, [_curve(trial, window, x)[-1] for trial in ended], labels, mode="markers", marker=marker)
    for rung in rungs(snapshot.spec) if against == "step" else []:
        figure.add_vline(rung, line={"color": STOP, "width": 1, "dash": "dot"})
    return figure


def metric(snapshot: Snapshot, best: int | None, name: str) -> go.Figure:
    """A loss or another metric: of every point of a small grid, else of the baseline and the best."""

    def curve(trial: Trial) -> list[Point]:
        return [(item.step, item.metrics[name]) for item in trial.evaluations if name in item.metrics]

    figure = _figure("step", name)
    if points := _grid_points(snapshot):
        _add_grid_curves(figure, points, curve)
    else:
        for trial, label, colour in _roles(snapshot, best):
            _add(figure, label, curve(trial), [], **_line(colour, 2))
    return figure.update_layout(showlegend=False)  # a grid's legend would fill so small a chart


def _placed(value: Any) -> Any:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else _text(value)


def setting(snapshot: Snapshot, best: int | None, key: str) -> go.Figure:
    """Each trial's value against one setting."""
    trials = [trial for trial in snapshot.ranking() if key in trial.params and not _beside_the_space(snapshot, trial)]
    figure = _figure(key, snapshot.objective.name, values=[snapshot.peak(trial).value for trial in trials])
    figure.update_xaxes(_setting_scale(snapshot.spec.space[key], [trial.params[key] for trial in trials]))
    others = [trial for trial in trials if trial.number not in (0, best)]
    groups: list[tuple[list[Trial], str, dict[str, Any]]] = [
        (
            [trial for trial in others if trial.state != "completed"],
            "cut short",
            {"color": STOP, "symbol": "circle-open"},
        ),
        ([trial for trial in others if trial.state == "completed"], "completed", {"color": STOP}),
        *(([trial], name, {"color": colour, "size": 11}) for trial, name, colour in _roles(snapshot, best)),
    ]
    numbers = {trial.number for trial in trials}
    for group, name, marker in groups:
        shown = [trial for trial in group if trial.number in numbers]
        points = [(_placed(trial.params[key]), snapshot.peak(trial).value) for trial in shown]
        _add(figure, name, points, [trial.label for trial in shown], mode="markers", marker={"size": 7} | marker)
    return figure.update_layout(showlegend=False)


def plane(snapshot: Snapshot, best: int | None, x: str, y: str) -> go.Figure:
    """Two settings as a map. Colour shows rank, since a few bad values would flatten any scale of values."""
    placed = [trial for trial in snapshot.trials if x in trial.params and y in trial.params]
    ranked = [trial for trial in snapshot.ranking() if x in trial.params and y in trial.params]
    space = snapshot.spec.space

    def at(trials: Sequence[Trial]) -> list[Point]:
        return [(_placed(trial.params[x]), _placed(trial.params[y])) for trial in trials]

    figure = _figure(x, y)
    figure.update_xaxes(_setting_scale(space[x], [trial.params[x] for trial in placed]))
    figure.update_yaxes(_setting_scale(space[y], [trial.params[y] for trial in placed]))
    ticks = sorted({0, len(ranked) // 4, len(ranked) // 2, 3 * len(ranked) // 4, len(ranked) - 1})
    labels = [words.number(snapshot.peak(ranked[rank]).value) for rank in ticks] if ranked else []
    bar = {"title": _text(snapshot.objective.name), "title_side": "right", "tickvals": ticks, "ticktext": labels}
    drawn = ranked[::-1]  # so that the best lie on top
    marker = {"size": 13, "color": list(range(len(ranked)))[::-1], "colorscale": "Viridis", "colorbar": bar}
    texts = [f"{trial.label}: {words.number(snapshot.peak(trial).value)}" for trial in drawn]
    _add(figure, "trials", at(drawn), texts, mode="markers", marker=marker, showlegend=False)
    broken = [trial for trial in placed if trial.ending and not trial.has_result]
    _add(
        figure,
        "no result",
        at(broken),
        [t.label for t in broken],
        mode="markers",
        marker={"symbol": "x", "color": BROKE},
    )
    for trial, name, colour in _roles(snapshot, best):
        ring = {"symbol": "circle-open", "size": 22, "color": colour, "line": {"width": 2.5}}
        _add(figure, name, at([trial] if trial in placed else []), [], mode="markers", marker=ring)
    return figure


def importance(shares: dict[str, float]) -> go.Figure:
    figure = _figure("share of importance", "")
    figure.add_bar(x=list(shares.values()), y=[_text(key) for key in shares], orientation="h", marker_color=STOP)
    return figure.update_yaxes(autorange="reversed", ticksuffix=" ")


def agreement(snapshot: Snapshot, by_step: dict[int, float]) -> go.Figure:
    figure = _figure("step", "rank correlation with the end")
    _add(figure, "agreement", list(by_step.items()), [], **_line(STOP, 2))
    for rung in rungs(snapshot.spec):
        figure.add_vline(rung, line={"color": STOP, "width": 1, "dash": "dot"})
    return figure.update_yaxes(range=[-1.05, 1.05])
