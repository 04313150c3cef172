"""How long a search's work takes, in wall-clock time."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from tuner.record.model import Snapshot, Trial
from tuner.spec.model import Spec

STARTING_SECONDS = 12  # for Ray, and a first worker
CLOSING_SECONDS = 8  # for the report, MLflow and Ray, after the last score
_RECENT = 50  # trials


@dataclass(frozen=True)
class Durations:
    """In seconds, for one choice of settings."""

    step: float  # with its share of evaluating, saving and reporting
    start: float  # until a slot has built the trainer
    evaluation: float

    def training(self, steps: float) -> float:
        return self.start + steps * self.step

    @property
    def score(self) -> float:
        return self.start + self.evaluation


class Measured:
    """The durations in the record, which must have at least one evaluation."""

    def __init__(self, snapshot: Snapshot) -> None:
        evaluated = [trial for trial in snapshot.everything if trial.evaluations]
        self._recent, self._steps_spent = evaluated[-_RECENT:], snapshot.steps_spent
        # Medians, because a gap may include a pause or an interruption. Only candidates are paused.
        gaps = []
        for trial in evaluated:
            if trial.role != "candidate":
                gaps += [new.time - old.time - new.seconds for old, new in pairwise(trial.evaluations)]
        self._between = max(0, median(gaps)) if len(gaps) > 2 else 0
        starts = []
        for trial in self._recent:
            first = trial.evaluations[0]
            starts.append(first.time - trial.time - first.seconds - self._between)
        self._start = max(0, median(starts)) if len(starts) > 4 else 0

    def of(self, trial: Trial | None) -> Durations:
        """The trial's own durations if it has an evaluation, otherwise the average over recent trials."""
        trials = [trial] if trial and trial.evaluations else self._recent
        evaluations = [item for trial in trials for item in trial.evaluations]
        seconds = sum(item.seconds + self._between for item in evaluations)
        return Durations(
            step=max(seconds / sum(map(self._steps_spent, trials)), 1e-12),
            start=self._start,
            evaluation=fmean(item.evaluation_seconds for item in evaluations),
        )


def makespan(jobs: Iterable[float], slots: int) -> float:
    """The seconds until all jobs have ended, if each takes the first free slot."""
    free_at = [0.0] * slots
    for seconds in jobs:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at)


def confirmation_seconds(spec: Spec, baseline_runs: int, baseline: Durations, winner: Durations, slots: int) -> float:
    """The time for the confirmation and the winner's test. `baseline_runs` have not started yet."""
    confirm = spec.confirm
    if not confirm or not spec.has_rivals:
        return winner.score
    finalist_runs = confirm.finalists * confirm.seeds
    runs = [baseline.training(spec.steps)] * baseline_runs + [winner.training(spec.steps)] * finalist_runs
    scores = [baseline.score] * confirm.seeds_of_baseline + [winner.score] * finalist_runs
    return makespan(runs + scores * (2 if confirm.also else 1), slots) + winner.score


def least_search_seconds(spec: Spec, baseline: Durations, slots: int, done: int) -> float:
    """The time for the rest of the baseline, which has trained `done` steps, and for one other trial."""
    other_trial = baseline.training(spec.steps) if spec.has_rivals else 0.0
    return makespan([baseline.training(spec.steps - done), other_trial], slots)


def in_hours(seconds: float) -> float:
    """Rounded up to two significant digits."""
    unit = 10 ** (math.floor(math.log10(seconds / 3600)) - 1)
    return float(f"{math.ceil(seconds / 3600 / unit) * unit:.2g}")
