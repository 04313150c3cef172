"""The settings' effects and the hints, in words."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tuner.analysis import hints
from tuner.analysis.effects import Effect, Effects
from tuner.record.model import Snapshot
from tuner.spec.space import Range
from tuner.support.command import spelt
from tuner.views import words


@dataclass(frozen=True)
class Hint:
    text: str
    command: str = ""


def effect(snapshot: Snapshot, found: Effect | None) -> str:
    if found is None:
        return "not varied by these trials"
    if not found.is_measurable:
        return f"no measurable effect; a gap of up to {found.largest_possible:.2g} is not ruled out"
    gap, low, high = found.gap(found.best, found.worst)
    if isinstance(snapshot.spec.space[found.key], Range):
        best, worst = (f"near {words.number(found.at[index], digits=2)}" for index in (found.best, found.worst))
    else:
        best, worst = (f"at {found.at[index]}" for index in (found.best, found.worst))
    return f"matters: best {best}, worst {worst}, by {gap:.3g} (95% interval {low:.3g} to {high:.3g})"


def _edge(edge: hints.Edge) -> Hint:
    value, low, high = map(words.number, (edge.value, edge.low, edge.high))
    place = "at" if edge.low <= edge.value <= edge.high else "beyond"
    return Hint(
        f"The best {edge.key}, {value}, lies {place} the {edge.end} edge of its range ({low} to {high}), and trials "
        "were still getting better towards that edge. If the setting allows it, widen the range and raise trials or "
        "the budget: every trial is kept."
    )


def _longer(snapshot: Snapshot, trend: hints.Trend, place: Path) -> Hint:
    spec, starts_from = snapshot.spec, snapshot.header.starts_from
    subject = f"The mean of the {trend.runs} leading runs" if trend.runs > 1 else "The leading run"
    text = f"{subject} was still improving at the last step: by {trend.gain:.2g} since step {trend.from_step:,}."
    if spec.is_script and "{steps}" not in json.dumps(spec.config):
        return Hint(f"{text} Let the script train longer.")
    if starts_from:
        is_plain = re.fullmatch(r"\w*/[\w./-]*", str(place))
        folder = str(place) if is_plain else json.dumps(str(place))  # quoted, because --set reads YAML
        way, change = "To continue training from the best weights:", f"config.{starts_from}={folder}"
    else:
        way, change = "To train the winner again, twice as long:", f"steps={2 * spec.steps}"
    return Hint(f"{text} {way}", spelt("train", str(place / "best.yaml"), "--set", change, f"--output={place}-longer"))


def advice(snapshot: Snapshot, compared: Sequence[Effects], place: Path) -> list[Hint]:
    """`place` is the output folder."""
    found = [_edge(edge) for edge in hints.edges(snapshot, compared)]
    if trend := hints.still_improving(snapshot):
        found.append(_longer(snapshot, trend, place))
    return found
