"""Compares trials at the same step, because a trial that trained longer looks better whatever its settings."""

import math
from dataclasses import dataclass

from tuner.record.model import Snapshot, Trial

_NEARLY_ALL = 0.9
_FEWEST_LATER = 20


@dataclass(frozen=True)
class Section:
    """The trials that reached a step, with their best costs up to it."""

    step: int
    trials: tuple[Trial, ...]
    costs: tuple[float, ...]  # infinite for one that had diverged by then, or was disqualified throughout


def is_beside_the_space(snapshot: Snapshot, trial: Trial) -> bool:
    """Whether it changes a setting that is not searched, as a point under `include` may."""
    others = trial.params.keys() - snapshot.spec.space.keys()
    return any(trial.params[key] != snapshot.baseline.setting(key) for key in others)


def _reach(trial: Trial, last: int) -> int:
    """The step up to which a trial counts. A completed script counts to the end, even if it printed fewer values."""
    return last if trial.state == "completed" else trial.step


def _cost(snapshot: Snapshot, trial: Trial, step: int) -> float:
    if trial.state == "diverged" and trial.step < step:
        return math.inf
    eligible = (item for item in trial.evaluations if item.step <= step and not item.disqualification)
    return min((snapshot.cost(item.value) for item in eligible), default=math.inf)


def sections(snapshot: Snapshot) -> list[Section]:
    """The trials at the last step that nearly all reached, and at a later step if many were promoted that far."""
    reported = (trial for trial in snapshot.trials if trial.has_result or trial.state == "diverged")
    trials = [trial for trial in reported if not is_beside_the_space(snapshot, trial)]
    last = max((trial.step for trial in trials), default=0)
    if not last:
        return []

    def section(step: int, among: list[Trial]) -> Section:
        there = tuple(trial for trial in among if trial.state == "diverged" or _reach(trial, last) >= step)
        return Section(step, there, tuple(_cost(snapshot, trial, step) for trial in there))

    reaches = sorted((_reach(trial, last) for trial in trials if trial.state != "diverged"), reverse=True) or [last]
    first = reaches[math.ceil(_NEARLY_ALL * len(reaches)) - 1]
    found = [section(first, trials)]
    if len(reaches) >= _FEWEST_LATER and (later := reaches[_FEWEST_LATER - 1]) > first:
        found.append(section(later, [trial for trial in trials if _reach(trial, last) > first]))
    return found
