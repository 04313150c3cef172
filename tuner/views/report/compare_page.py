"""`compare.html`: its charts, pictures and the settings that differ."""

from collections.abc import Sequence
from typing import Literal

import plotly.graph_objects as go

from tuner.analysis.comparison import Comparison, Contender
from tuner.analysis.compute import Milestone, best_against_compute
from tuner.record.store import Store
from tuner.spec.plan import identity
from tuner.views import comparison as text
from tuner.views import words
from tuner.views.report import charts, pictures, plot
from tuner.views.report.template import fill


def _by_seed(contenders: Sequence[Contender]) -> go.Figure:
    values = [value for item in contenders for value in item.entry.values]
    figure = plot.new_figure("", contenders[0].snapshot.objective.name, values=values).update_xaxes(type="category")
    for item, colour in zip(contenders, plot.PALETTE, strict=False):
        name = plot.text(item.entry.name)
        points = [(name, value) for value in item.entry.values]
        plot.add(figure, name, points, mode="markers", marker={"color": colour, "size": 9, "opacity": 0.7})
        mean = {"symbol": "line-ew-open", "size": 44, "color": colour, "line": {"width": 2.5}}
        plot.add(figure, "mean", [(name, item.entry.mean)], mode="markers", marker=mean)
    return figure.update_layout(showlegend=False)


def _during_training(contenders: Sequence[Contender]) -> go.Figure:
    values = [evaluation.value for item in contenders for run in item.runs for evaluation in run.evaluations]
    figure = plot.new_figure("step", contenders[0].snapshot.objective.name, values=values)
    for item, colour in zip(contenders, plot.PALETTE, strict=False):
        plot.add_mean(figure, item.entry.name, [charts.curve(run) for run in item.runs], colour)
    return figure


def _against_compute(
    contenders: Sequence[Contender], histories: Sequence[list[Milestone]], unit: Literal["steps", "time"]
) -> go.Figure:
    name, seconds = words.time_unit(max(item.entry.spent.seconds for item in contenders))
    values = [milestone.value for history in histories for milestone in history]
    title = "steps of all trials" if unit == "steps" else f"workers' time ({name})"
    figure = plot.new_figure(title, contenders[0].snapshot.objective.name, values=values)
    for item, history, colour in zip(contenders, histories, plot.PALETTE, strict=False):
        points = [(at.steps if unit == "steps" else at.seconds / seconds, at.value) for at in history]
        plot.add_line(figure, plot.text(item.entry.name), points, colour)
    return figure.update_traces(line_shape="hv")


def _differing_settings(contenders: Sequence[Contender]) -> text.Table:
    trials = [item.snapshot.trials[item.entry.trial] for item in contenders]
    keys = dict.fromkeys(key for trial in trials for key in [*trial.settings, *trial.params] if key != "seed")
    shown = {key: [trial.shown(key) for trial in trials] for key in keys}
    differing = {key: values for key, values in shown.items() if len(set(map(identity, values))) > 1}
    rows = [[key, *map(words.number, values)] for key, values in differing.items()]
    caption = "The settings in which they differ. A dash means that the setting has no effect in that case."
    return text.Table(caption, ["Setting", *(item.entry.name for item in contenders)], rows)


def render(
    comparison: Comparison, contenders: Sequence[Contender], stores: Sequence[Store], notes: list[str], is_grid: bool
) -> str:
    figures = {
        "results": [
            ("Each seed's value, and their mean", _by_seed(contenders)),
            ("Mean ± sd of the same runs", _during_training(contenders)),
        ],
        "compute": [],
    }
    if not is_grid:
        histories = [best_against_compute(item.snapshot) for item in contenders]
        for unit in ("steps", "time"):
            figures["compute"].append((f"Against {unit}", _against_compute(contenders, histories, unit)))
    return fill(
        "compare.html",
        title=contenders[0].snapshot.spec.name if is_grid else " vs ".join(item.entry.name for item in contenders),
        objective=comparison.objective,
        headline=text.headline(comparison),
        scope=text.scope(is_grid),
        notes=notes,
        tables=text.tables(comparison),
        figures=figures,
        pictures=pictures.side_by_side(contenders, stores),
        settings=_differing_settings(contenders),
    )
