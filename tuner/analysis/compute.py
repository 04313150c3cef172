"""What a search has cost, and what it got for that."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tuner.record.model import Evaluation, Snapshot, Trial


@dataclass(frozen=True)
class Compute:
    search_steps: int
    confirmation_steps: int
    saved_steps: int
    full_steps: int
    seconds: float
    saved_seconds: float


def seconds(trials: Iterable[Trial]) -> float:
    """The workers' time in training and evaluation."""
    return sum(item.seconds for trial in trials for item in trial.evaluations)


def compute(snapshot: Snapshot) -> Compute:
    """Only the steps that ASHA cut off count as saved, at each stopped trial's own speed."""
    steps = snapshot.spec.steps
    stopped = [trial for trial in snapshot.trials if trial.state == "stopped" and trial.step]
    return Compute(
        search_steps=sum(trial.step for trial in snapshot.trials),
        confirmation_steps=sum(run.step for run in snapshot.runs),
        saved_steps=sum(steps - trial.step for trial in stopped),
        full_steps=steps * len(snapshot.trials),
        seconds=seconds(snapshot.everything),
        saved_seconds=sum(seconds([trial]) * (steps / trial.step - 1) for trial in stopped),
    )


@dataclass(frozen=True)
class Milestone:
    steps: int
    seconds: float
    value: float


class _Interval(NamedTuple):
    evaluation: Evaluation
    steps: int
    is_eligible: bool


def best_against_compute(snapshot: Snapshot) -> list[Milestone]:
    """Each new best value, with what the search trials had spent by then, and last the end of the search."""
    intervals = []
    for trial in snapshot.trials:
        starts = [0, *(item.step for item in trial.evaluations)]
        for start, item in zip(starts, trial.evaluations, strict=False):
            is_eligible = trial.has_result and not item.disqualification
            intervals.append(_Interval(item, item.step - start, is_eligible))
    milestones: list[Milestone] = []
    steps, spent, best = 0, 0.0, math.inf
    for item, length, is_eligible in sorted(intervals, key=lambda interval: interval.evaluation.time):
        steps, spent = steps + length, spent + item.seconds
        if is_eligible and snapshot.cost(item.value) < best:
            best = snapshot.cost(item.value)
            milestones.append(Milestone(steps, spent, item.value))
    return [*milestones, Milestone(steps, spent, milestones[-1].value)] if milestones else []
