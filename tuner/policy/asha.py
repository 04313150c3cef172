"""ASHA with pausing, as a function of the recorded curves. A trial waits at a rung, and goes on if it comes to lead.

A script cannot wait, so it is stopped or goes on at once.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise

import numpy as np

from tuner.record.model import Snapshot, Trial
from tuner.spec.model import Spec

# The steps past the last rung, for each step up to it: where early values say little, and where they say much.
_FINISHING = 0.8, 0.05
_STRICTEST = 2.5  # times `reduction_factor`, where early values say much
_FULL_OVERLAP = 0.3


def rungs(spec: Spec) -> list[int]:
    """The evaluated steps at which trials are compared. Past half of `steps`, a stop would save too little."""
    if not spec.asha or not spec.asha.grace_steps:
        return []
    steps: set[int] = set()
    rung = spec.asha.grace_steps
    while (step := -(-rung // spec.evaluate_every) * spec.evaluate_every) <= spec.steps / 2:
        steps.add(step)
        rung *= spec.asha.reduction_factor
    return sorted(steps)


def pauses(spec: Spec) -> list[int]:
    return [] if spec.is_script else rungs(spec)


def next_stop(spec: Spec, step: int) -> int:
    return next((rung for rung in pauses(spec) if rung > step), spec.steps)


def _trust(stays_ahead: int, promoted: int) -> float:
    """A half, until the pairs of promoted trials tell more."""
    pairs = promoted * (promoted - 1)
    return min(1.0, (stays_ahead + 2 * _FULL_OVERLAP) / (pairs + 4) / _FULL_OVERLAP)


def _places(spec: Spec, arrived: int, trust: float) -> int:
    """How many of the trials at a rung may pass it."""
    assert spec.asha
    return int(arrived / (spec.asha.reduction_factor * (1 + (_STRICTEST - 1) * trust)))


def _finishing_share(trust: float) -> float:
    return _FINISHING[0] + (_FINISHING[1] - _FINISHING[0]) * trust


def expected_steps(spec: Spec, candidates: int) -> float:
    """What that many trials beside the baseline train in all, if early values say little, as with most GANs."""
    stops = rungs(spec)
    if not stops:
        return candidates * spec.steps
    if spec.is_script:
        assert spec.asha
        parts = enumerate(pairwise([0, *stops, spec.steps]))
        return sum(math.ceil(candidates / spec.asha.reduction_factor**n) * (end - start) for n, (start, end) in parts)
    trust = _trust(0, _places(spec, candidates + 1, _trust(0, 0)))
    explored, arrived = 0, candidates
    for start, end in pairwise([0, *stops]):
        explored += arrived * (end - start)
        arrived = _places(spec, arrived + 1, trust)
    last_part = spec.steps - stops[-1]
    finishers = 1 + _finishing_share(trust) * explored // last_part
    return min(explored + finishers * last_part, candidates * spec.steps)


class Ladder:
    """Where the trials stand. `goals` holds the step that each running trial is to reach."""

    def __init__(self, snapshot: Snapshot, goals: Mapping[str, int]) -> None:
        self._snapshot, self._spec = snapshot, snapshot.spec
        self.rungs = pauses(snapshot.spec)
        self._given = [goals.get(trial.key, trial.step) for trial in snapshot.trials[1:]]
        self._costs: dict[int, list[tuple[bool, float]]] = {}

    def _cost(self, trial: Trial, step: int) -> tuple[bool, float]:
        """Early values are noisy, so a trial counts by its best so far."""
        return min(self._snapshot.standing(item) for item in trial.evaluations if item.step <= step)

    def _costs_at(self, step: int) -> list[tuple[bool, float]]:
        if step not in self._costs:
            self._costs[step] = sorted(self._cost(trial, step) for trial in self._snapshot.trials if trial.step >= step)
        return self._costs[step]

    def rank(self, trial: Trial) -> int:
        """Among all that have come as far."""
        return 1 + bisect_left(self._costs_at(trial.step), self._cost(trial, trial.step))

    def standing(self, trial: Trial) -> str:
        return f"ranked {self.rank(trial)} of {len(self._costs_at(trial.step))} at step {trial.step}"

    def is_behind(self, trial: Trial) -> bool:
        """Whether it misses the places at its step, among all that have come as far."""
        assert self._spec.asha
        return self.rank(trial) > max(1, len(self._costs_at(trial.step)) // self._spec.asha.reduction_factor)

    def best_first(self, trials: list[Trial]) -> list[Trial]:
        return sorted(trials, key=lambda trial: (self.rank(trial), -trial.step))

    @cached_property
    def trust(self) -> float:
        """How much early values say, from 0 to 1.

        If twice the steps put every promoted trial ahead of every other, the first rung mostly shows who starts fast.
        If the others often stay ahead even so, the settings already matter more than the training.
        """
        first = self.rungs[0]
        further = [trial for trial in self._snapshot.trials[1:] if trial.step >= 2 * first]
        costs = np.array([[self._cost(trial, step)[1] for step in (first, 2 * first)] for trial in further[-100:]])
        early, later = costs.reshape(-1, 2).T
        stays_ahead = (early[:, None] <= later).sum() - (early <= later).sum()
        return _trust(int(stays_ahead), len(early))

    def promotion(self, paused: list[Trial], held_back: int = 0) -> Trial | None:
        """From the highest rung down, the best paused trial that has earned the next. `held_back` places stay free."""
        for rung in reversed(self.rungs[:-1]):
            places = _places(self._spec, len(self._costs_at(rung)), self.trust)
            best = min((trial for trial in paused if trial.step == rung), key=self.rank, default=None)
            taken = sum(step > rung for step in self._given)
            if best and self.rank(best) <= places and taken + held_back < places:
                return best
        return None

    @property
    def last_part(self) -> int:
        """The steps from the last rung to the end."""
        return self._spec.steps - self.rungs[-1]

    def finishing_due(self) -> float:
        """The steps that are still due past the last rung: one trial's, and more the less early values say."""
        top = self.rungs[-1]
        explored, finished = sum(min(step, top) for step in self._given), sum(max(0, s - top) for s in self._given)
        return self.last_part + _finishing_share(self.trust) * explored - finished


def may_be_saving(snapshot: Snapshot, trial: Trial) -> bool:
    """Whether a script may have printed its last value. To end it now would save nothing, and lose its model."""
    if not snapshot.spec.is_script:
        return False
    lengths = [other.step for other in snapshot.trials if other.state == "completed"]
    return trial.step == max(lengths) if lengths else all(other.step <= 1 for other in snapshot.trials)


def stops_script(snapshot: Snapshot, trial: Trial) -> str | None:
    """The reason, if so."""
    if trial.step not in rungs(snapshot.spec) or trial.step < trial.reached or may_be_saving(snapshot, trial):
        return None
    ladder = Ladder(snapshot, {})
    return ladder.standing(trial) if ladder.is_behind(trial) else None
