"""Gathers the report's parts and fills in the template, which escapes all text."""

import base64
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from tuner.analysis import effects
from tuner.analysis.ranking import has_several_seeds, table_rows
from tuner.analysis.result import summarise, winner
from tuner.record.model import Snapshot, Trial
from tuner.record.store import Store
from tuner.support.files import to_json
from tuner.views import words
from tuner.views.report import charts

_FLOPS = "train_flops"
_MOMENTS = 4
_MAX_METRICS = 12


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str


def _picture(store: Store, caption: str, file: str) -> Picture | None:
    png = store.picture(file)
    return Picture(caption, f"data:image/png;base64,{base64.b64encode(png).decode()}") if png else None


def _strip(snapshot: Snapshot, store: Store, trial: Trial) -> list[Picture]:
    """The trainer's first picture at a few moments, the trial's best among them, and then the real images."""
    evaluations = list(trial.evaluations)
    if trial.output:
        evaluations[-1] = evaluations[-1].model_copy(update={"pictures": trial.output.pictures})
    shown = [item for item in evaluations if item.pictures]
    if not shown:
        return []
    last, peak = len(shown) - 1, snapshot.best_of(shown)
    best_step = snapshot.peak(trial).step
    moments = {0, last // 4, last // 2, last}
    if shown.index(peak) not in moments and len(moments) == _MOMENTS:
        moments.remove(last // 2)
    strip = [
        _picture(
            store,
            f"step {item.step}: {words.number(item.value)}{' (its best)' if item.step == best_step else ''}",
            next(iter(item.pictures.values())),
        )
        for item in (shown[index] for index in sorted({*moments, shown.index(peak)}))
    ]
    if snapshot.spec.is_script:  # whose pictures have no fixed meanings
        others = list(shown[-1].pictures.items())[1:]
        strip += [_picture(store, name, file) for name, file in others if name != "real"]
    if "real" in peak.pictures:
        strip.append(_picture(store, "real images", peak.pictures["real"]))
    return [picture for picture in strip if picture]


def _nearest(snapshot: Snapshot, store: Store) -> Picture | None:
    won = winner(snapshot)
    if won is None or snapshot.spec.is_script or "nearest" not in won.evaluation.pictures:
        return None
    caption = (
        "In each pair, a sample of the best checkpoint is on the left, and its nearest training image on the right."
    )
    return _picture(store, caption, won.evaluation.pictures["nearest"])


def _plane_keys(snapshot: Snapshot, importances: dict[str, float]) -> list[str]:
    """The trainer's own pair if both are searched; otherwise the two settings that mattered most."""
    searched = snapshot.spec.space
    pair = [key for key in snapshot.header.plotted_together if key in searched]
    return pair if len(pair) == 2 else list(importances or searched)[:2]


def _figures(snapshot: Snapshot, best: int | None) -> dict[str, list[tuple[str, go.Figure]]]:
    """Titled figures for each section."""
    evaluations = [item for trial in snapshot.trials for item in trial.evaluations]
    if not evaluations:
        return {}
    name, keys = snapshot.objective.name, list(snapshot.spec.space) if len(snapshot.trials) > 1 else []
    metrics = [key for key in evaluations[-1].metrics if key not in (name, _FLOPS)][:_MAX_METRICS]
    importances, agreement = effects.importances(snapshot), effects.rank_agreement(snapshot)
    figures = {
        "curves": [
            ("Raw", charts.curves(snapshot, best)),
            (f"Mean of the last {charts.WINDOW} evaluations", charts.curves(snapshot, best, charts.WINDOW)),
        ],
        "metrics": [(key, charts.metric(snapshot, best, key)) for key in metrics],
        "settings": [(key, charts.setting(snapshot, best, key)) for key in keys],
        "space": [],
        "agreement": [("Early ranks against final ones", charts.agreement(snapshot, agreement))] if agreement else [],
    }
    if all(_FLOPS in item.metrics for item in evaluations):
        figures["curves"].append(("Against training FLOPs", charts.curves(snapshot, best, against=_FLOPS)))
    if len(keys) > 1:
        x, y = _plane_keys(snapshot, importances)
        figures["space"].append((f"{x} × {y}", charts.plane(snapshot, best, x, y)))
    if importances:
        figures["space"].append(("Importance (PED-ANOVA, best quarter)", charts.importance(importances)))
    return figures


def _hint(edge: effects.Edge) -> str:
    value, low, high = map(words.number, (edge.value, edge.low, edge.high))
    place = "on" if edge.low <= edge.value <= edge.high else "beyond"
    return (
        f"The best {edge.key}, {value}, lies {place} the {edge.end} edge of its range ({low} to {high}). "
        "If the setting allows it, widen the range and raise trials or the budget: every trial is kept."
    )


def render(snapshot: Snapshot, store: Store) -> str:
    result, spec = summarise(snapshot), snapshot.spec
    best = result.best.trial if result.best else None
    shown = {f"Best: trial {best}": snapshot.trials[best]} if best else {}
    shown |= {"Baseline": snapshot.baseline} if snapshot.trials else {}
    figures: dict[str, list[tuple[str, Any]]] = {
        section: [(title, json.loads(figure.to_json())) for title, figure in items]
        for section, items in _figures(snapshot, best).items()
    }
    unfinished = any(not trial.ending for trial in snapshot.everything)
    to_come = 0 if snapshot.closed and not unfinished else spec.trials or 0  # a budget or the space may end it sooner
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(
        number=words.number, duration=words.duration, who=words.who, spread=words.spread, point_mean=words.point_mean
    )
    return environment.get_template("page.html").render(
        snapshot=snapshot,
        result=result,
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        ended=sum(trial.ending is not None for trial in snapshot.trials),
        planned=max(to_come, len(snapshot.trials)),
        unfinished=unfinished,
        headline=words.headline(result),
        findings=words.findings(snapshot),
        troubles=words.troubles(snapshot),
        hints=[_hint(edge) for edge in effects.edges(snapshot, result)],
        keys=list(dict.fromkeys(key for trial in snapshot.trials for key in trial.params)),
        strips={title: _strip(snapshot, store, trial) for title, trial in shown.items()},
        nearest=_nearest(snapshot, store),
        figures=figures,
        compute=effects.compute(snapshot),
        completed=len(effects.completed(snapshot)),
        fewest_for_ranks=effects.FEWEST_FOR_RANKS,
        fewest_for_importance=effects.FEWEST_FOR_IMPORTANCE,
        rows=table_rows(snapshot),
        several_seeds=has_several_seeds(snapshot),
        spec_text=to_json(spec.to_data()),
        plotly=get_plotlyjs() if figures else "",
    )
