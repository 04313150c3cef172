"""Gathers the parts of `report.html`."""

from dataclasses import dataclass
from pathlib import Path

import plotly.graph_objects as go

from tuner.analysis import agreement, effects
from tuner.analysis.comparison import compare
from tuner.analysis.compute import compute
from tuner.analysis.ranking import has_several_seeds, table_rows
from tuner.analysis.result import summarise
from tuner.record.model import Snapshot
from tuner.record.store import Store
from tuner.support.files import to_json
from tuner.views import comparison, grid, paper, words
from tuner.views.report import charts, explanations, pictures, setting_charts
from tuner.views.report.template import fill

_FLOPS = "train_flops"
_MAX_METRICS = 12
_MAX_ROWS = 1000

Figures = list[tuple[str, go.Figure]]  # each with its title


@dataclass(frozen=True)
class _AtOneStep:
    step: int
    trials: int
    findings: dict[str, str]  # by setting
    figures: Figures


def _searched(snapshot: Snapshot, found: effects.Effects) -> list[str]:
    """The searched settings, the one with the largest effect first."""
    return [key for key in dict.fromkeys([*found.by_setting, *snapshot.spec.space]) if key != "seed"]


def _at_one_step(snapshot: Snapshot, best: int | None, found: effects.Effects) -> _AtOneStep:
    section, known, keys = found.section, found.by_setting, _searched(snapshot, found)
    figures = [(key, setting_charts.setting(snapshot, best, section, key, known.get(key))) for key in keys]
    findings = {key: explanations.effect(snapshot, known.get(key)) for key in keys} if known else {}
    with_data = [(key, figure) for key, figure in figures if figure.data]
    return _AtOneStep(section.step, len(section.trials), findings, with_data)


def _plane(snapshot: Snapshot, best: int | None, found: effects.Effects) -> Figures:
    """A map of two settings: the trainer's `plotted_together` if both are searched, else the two that matter most."""
    keys = _searched(snapshot, found)
    pair = [key for key in snapshot.header.plotted_together if key in keys]
    if len(keys) < 2:
        return []
    x, y = pair if len(pair) == 2 else keys[:2]
    figure = setting_charts.plane(snapshot, best, found.section, x, y)
    return [(f"{x} × {y}, at step {found.section.step:,}", figure)] if figure.data else []


def _figures(snapshot: Snapshot, best: int | None, compared: list[effects.Effects]) -> dict[str, Figures]:
    evaluations = [item for trial in snapshot.trials for item in trial.evaluations]
    if not evaluations:
        return {}
    metrics = [key for key in evaluations[-1].metrics if key not in (snapshot.objective.name, _FLOPS)][:_MAX_METRICS]
    by_step = agreement.rank_agreement(snapshot)
    figures = {
        "curves": [
            ("Raw", charts.curves(snapshot, best)),
            (f"Mean of the last {charts.WINDOW} evaluations", charts.curves(snapshot, best, charts.WINDOW)),
        ],
        "metrics": [(key, charts.metric(snapshot, best, key)) for key in metrics],
        "plane": _plane(snapshot, best, compared[0]) if compared else [],
        "agreement": [("Early ranks against final ones", charts.agreement(by_step))] if by_step else [],
    }
    if all(_FLOPS in item.metrics for item in evaluations):
        figures["curves"].append(("Against training FLOPs", charts.curves(snapshot, best, against=_FLOPS)))
    return figures


def _grid_comparison(snapshot: Snapshot) -> dict[str, object]:
    if not (contenders := grid.contenders(snapshot)):
        return {}
    compared = compare(contenders, grid.MOST_POINTS)
    tables, notes = comparison.tables(compared), comparison.grid_notes(compared, len(contenders))
    notes.insert(0, comparison.scope(is_grid=True))
    sources = {"Markdown": paper.markdown(tables, notes), "LaTeX": paper.latex(tables, notes)}
    return {"headline": comparison.headline(compared), "tables": tables, "notes": notes, "sources": sources}


def render(snapshot: Snapshot, store: Store, place: Path) -> str:
    """`place` is the output folder, as a command would name it."""
    result, spec = summarise(snapshot), snapshot.spec
    best = result.best.trial if result.best else None
    shown = {f"Best: trial {best}": snapshot.trials[best]} if best else {}
    shown |= {"Baseline": snapshot.baseline} if snapshot.trials else {}
    compared = effects.effects(snapshot) if len(snapshot.trials) > 1 and spec.space.keys() - {"seed"} else []
    unfinished = any(not trial.ending for trial in snapshot.everything)
    is_over = snapshot.closed and not unfinished  # a budget or a small space may end it before `trials`
    planned = len(snapshot.trials) if is_over else max(spec.trials or 0, len(snapshot.trials))
    return fill(
        "page.html",
        title=result.name,
        snapshot=snapshot,
        result=result,
        ended=sum(trial.ending is not None for trial in snapshot.trials),
        planned=planned,
        unfinished=unfinished,
        headline=words.headline(result),
        findings=words.findings(snapshot),
        troubles=words.troubles(snapshot),
        hints=explanations.advice(snapshot, compared, place),
        keys=list(dict.fromkeys(key for trial in snapshot.trials for key in trial.params)),
        points=_grid_comparison(snapshot),
        strips={title: pictures.strip(snapshot, store, trial) for title, trial in shown.items()},
        nearest=pictures.nearest(snapshot, store),
        figures=_figures(snapshot, best, compared),
        most_curves=charts.MOST_CURVES,
        at_steps=[_at_one_step(snapshot, best, found) for found in compared],
        fewest_for_effects=effects.FEWEST_TRIALS,
        compute=compute(snapshot),
        can_rank=agreement.is_measurable(snapshot),
        fewest_for_ranks=agreement.FEWEST_TRIALS,
        rows=table_rows(snapshot)[:_MAX_ROWS],
        several_seeds=has_several_seeds(snapshot),
        spec_text=to_json(spec.to_data()),
    )
