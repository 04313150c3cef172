"""Charts over the steps of training, as Plotly figures."""

from collections.abc import Callable, Sequence
from statistics import fmean

import plotly.graph_objects as go

from tuner.analysis.agreement import Agreement
from tuner.policy.asha import rungs
from tuner.record.model import Snapshot, Trial
from tuner.views import grid
from tuner.views.report import plot
from tuner.views.report.plot import Point

WINDOW = 5
MOST_CURVES = 320
_MOST_GREY_POINTS = 4000
_RUNG = {"color": plot.STOP, "width": 1, "dash": "dot"}


def smooth(values: Sequence[float], window: int) -> list[float]:
    """The mean of the last `window` values, so that no point depends on later ones."""
    return [fmean(values[max(0, end - window) : end]) for end in range(1, len(values) + 1)]


def curve(trial: Trial, window: int = 1, against: str = "step") -> list[Point]:
    xs = [item.step if against == "step" else item.metrics[against] for item in trial.evaluations]
    return list(zip(xs, smooth([item.value for item in trial.evaluations], window), strict=True))


def roles(snapshot: Snapshot, best: int | None) -> list[tuple[Trial, str, str]]:
    """The baseline and the best trial, each with its name and colour."""
    found = [(trial, "baseline", plot.BASELINE) for trial in snapshot.trials[:1]]
    return [*found, (snapshot.trials[best], f"best (trial {best})", plot.BEST)] if best else found


def _add_grid(figure: go.Figure, snapshot: Snapshot, curve_of: Callable[[Trial], list[Point]]) -> bool:
    """One curve for each point, as in an ablation figure. False unless this is a grid small enough to colour."""
    points = grid.named_points(snapshot)
    if not 0 < len(points) <= grid.MOST_POINTS:
        return False
    for (name, point), colour in zip(points.items(), plot.PALETTE, strict=False):
        plot.add_mean(figure, name, [curve_of(trial) for trial in point.runs], colour)
    return True


def _add_others(figure: go.Figure, curves: dict[str, list[Point]]) -> None:
    """Adds the other trials as one trace with few points, which keeps the page of a large search fast."""
    total = sum(map(len, curves.values()))
    most = plot.MOST_POINTS
    if total > _MOST_GREY_POINTS:
        most = min(most, _MOST_GREY_POINTS // len(curves))
    drawn: list[Point | None] = []
    labels: list[str] = []
    for label, points in curves.items():
        with_gap = [*plot.thinned(points, most), None]
        drawn += with_gap
        labels += [label] * len(with_gap)
    plot.add(figure, "other trials", drawn, labels, **plot.line(plot.OTHER, 1, total // 20))


def curves(snapshot: Snapshot, best: int | None, window: int = 1, against: str = "step") -> go.Figure:
    evaluated = [trial for trial in snapshot.trials if trial.evaluations]
    trials = sorted(evaluated, key=lambda trial: -trial.step)[:MOST_CURVES]
    values = [item.value for trial in trials for item in trial.evaluations]
    figure = plot.new_figure(against, snapshot.objective.name, values=[min(values), max(values)])
    if against != "step":
        figure.update_xaxes(exponentformat="SI")
    drawn = {trial.number: curve(trial, window, against) for trial in trials}
    if not _add_grid(figure, snapshot, lambda trial: curve(trial, window, against)):
        _add_others(figure, {trial.label: drawn[trial.number] for trial in trials if trial.number not in (0, best)})
        for trial, name, colour in roles(snapshot, best):
            plot.add_line(figure, name, curve(trial, window, against), colour, 2.5)
    for state, name, colour in (("stopped", "stopped by ASHA", plot.STOP), ("diverged", "diverged", plot.DIVERGED)):
        ended = [trial for trial in trials if trial.state == state]
        labels = [plot.text(f"{trial.label}: {trial.reason}") for trial in ended]
        marker = {"symbol": "x", "size": 8, "color": colour}
        plot.add(figure, name, [drawn[trial.number][-1] for trial in ended], labels, mode="markers", marker=marker)
    if against == "step":
        for rung in rungs(snapshot.spec):
            figure.add_vline(rung, line=_RUNG)
    return figure


def metric(snapshot: Snapshot, best: int | None, name: str) -> go.Figure:
    """A loss or another metric: of every point of a small grid, else of the baseline and the best."""

    def curve_of(trial: Trial) -> list[Point]:
        return [(item.step, item.metrics[name]) for item in trial.evaluations if name in item.metrics]

    figure = plot.new_figure("step", name)
    if not _add_grid(figure, snapshot, curve_of):
        for trial, label, colour in roles(snapshot, best):
            plot.add_line(figure, label, curve_of(trial), colour)
    return figure.update_layout(showlegend=False)  # a grid's legend would fill so small a chart


def agreement(by_step: Sequence[Agreement]) -> go.Figure:
    figure = plot.new_figure("step", "correlation with the final ranks")
    lower, upper = ([(item.step, item.interval[side]) for item in by_step] for side in (0, 1))
    plot.add_band(figure, "agreement", lower, upper, plot.STOP)
    plot.add_line(figure, "agreement", [(item.step, item.correlation) for item in by_step], plot.STOP)
    return figure.update_yaxes(range=[-1.05, 1.05]).update_layout(showlegend=False)
