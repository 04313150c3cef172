"""ASHA with pausing, as a function of the recorded curves.

A trial pauses at a rung, and is promoted once it ranks high enough there. A script cannot pause, so at a rung it either
stops or continues at once.

`trust`, from 0 to 1, is how well early values predict later ones. The higher it is, the fewer trials are promoted.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise

import numpy as np

from tuner.record.model import Snapshot, Trial
from tuner.spec.model import Spec

# Steps allowed after the last rung, per step trained before it, at a trust of 0 and of 1.
_FINISHING_WITHOUT_TRUST, _FINISHING_WITH_TRUST = 0.8, 0.05
_STRICTEST = 2.5  # multiplies `reduction_factor` at a trust of 1
_FULL_OVERLAP = 0.3  # trust is 1 if the less trained trial stays ahead in this fraction of pairs


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def rungs(spec: Spec) -> list[int]:
    """The evaluated steps at which trials are compared. None is past half of `steps`, where a stop saves little."""
    if not spec.asha or not spec.asha.grace_steps:
        return []
    steps: set[int] = set()
    rung = spec.asha.grace_steps
    while (step := _round_up(rung, spec.evaluate_every)) <= spec.steps / 2:
        steps.add(step)
        rung *= spec.asha.reduction_factor
    return sorted(steps)


def pauses(spec: Spec) -> list[int]:
    return [] if spec.is_script else rungs(spec)


def next_stop(spec: Spec, step: int) -> int:
    return next((rung for rung in pauses(spec) if rung > step), spec.steps)


def _trust(stays_ahead: int, promoted: int) -> float:
    """The fraction of pairs that stay ahead, relative to `_FULL_OVERLAP`. Four prior pairs make it 0.5 at first."""
    pairs = promoted * (promoted - 1)
    return min(1.0, (stays_ahead + 2 * _FULL_OVERLAP) / (pairs + 4) / _FULL_OVERLAP)


def _places(spec: Spec, arrived: int, trust: float) -> int:
    """How many of the trials at a rung may pass it."""
    assert spec.asha
    return int(arrived / (spec.asha.reduction_factor * (1 + (_STRICTEST - 1) * trust)))


def _finishing_share(trust: float) -> float:
    return _FINISHING_WITHOUT_TRUST + (_FINISHING_WITH_TRUST - _FINISHING_WITHOUT_TRUST) * trust


def expected_steps(spec: Spec, candidates: int) -> float:
    """The total steps of that many trials, without the baseline. It assumes a low trust, as most GANs have."""
    stops = rungs(spec)
    if not stops:
        return candidates * spec.steps
    if spec.is_script:
        assert spec.asha
        total = 0
        for rungs_passed, (start, end) in enumerate(pairwise([0, *stops, spec.steps])):
            survivors = math.ceil(candidates / spec.asha.reduction_factor**rungs_passed)
            total += survivors * (end - start)
        return total
    trust = _trust(0, _places(spec, candidates + 1, _trust(0, 0)))
    explored, arrived = 0, candidates
    for start, end in pairwise([0, *stops]):
        explored += arrived * (end - start)
        arrived = _places(spec, arrived + 1, trust)
    last_part = spec.steps - stops[-1]
    finishers = 1 + _finishing_share(trust) * explored // last_part
    return min(explored + finishers * last_part, candidates * spec.steps)


class Ladder:
    """How the trials rank at each rung. `goals` holds the step that each running trial is to reach."""

    def __init__(self, snapshot: Snapshot, goals: Mapping[str, int]) -> None:
        self._snapshot, self._spec = snapshot, snapshot.spec
        self.rungs = pauses(snapshot.spec)
        self._given = [goals.get(trial.key, trial.step) for trial in snapshot.trials[1:]]
        self._costs: dict[int, list[tuple[bool, float]]] = {}

    def _cost(self, trial: Trial, step: int) -> tuple[bool, float]:
        """The trial's best value up to that step, because a single early value is noisy."""
        return min(self._snapshot.standing(item) for item in trial.evaluations if item.step <= step)

    def _value(self, trial: Trial, step: int) -> float:
        _is_disqualified, cost = self._cost(trial, step)
        return cost

    def _costs_at(self, step: int) -> list[tuple[bool, float]]:
        if step not in self._costs:
            self._costs[step] = sorted(self._cost(trial, step) for trial in self._snapshot.trials if trial.step >= step)
        return self._costs[step]

    def rank(self, trial: Trial) -> int:
        """Its rank, from 1, among all trials that have reached its step."""
        return 1 + bisect_left(self._costs_at(trial.step), self._cost(trial, trial.step))

    def standing(self, trial: Trial) -> str:
        return f"ranked {self.rank(trial)} of {len(self._costs_at(trial.step))} at step {trial.step}"

    def is_behind(self, trial: Trial) -> bool:
        """Whether it ranks too low at its step to be promoted."""
        assert self._spec.asha
        return self.rank(trial) > max(1, len(self._costs_at(trial.step)) // self._spec.asha.reduction_factor)

    def best_first(self, trials: list[Trial]) -> list[Trial]:
        return sorted(trials, key=lambda trial: (self.rank(trial), -trial.step))

    @cached_property
    def trust(self) -> float:
        """How well early values predict later ones, from 0 to 1.

        It compares each trial at the first rung with each other trial at twice that step. If the longer training always
        wins, the first rung mostly shows which trial starts fast. If it often loses, the settings already matter more
        than the length of training.
        """
        first = self.rungs[0]
        further = [trial for trial in self._snapshot.trials[1:] if trial.step >= 2 * first][-100:]
        early = np.array([self._value(trial, first) for trial in further])
        later = np.array([self._value(trial, 2 * first) for trial in further])
        stays_ahead = (early[:, None] <= later).sum() - (early <= later).sum()
        return _trust(int(stays_ahead), len(early))

    def promotion(self, paused: list[Trial], held_back: int = 0) -> Trial | None:
        """The best paused trial that may be promoted, from the highest rung first. `held_back` places stay free."""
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
        """The steps still to be trained after the last rung: those of one trial, and more if trust is low."""
        top = self.rungs[-1]
        explored = sum(min(step, top) for step in self._given)
        finished = sum(max(0, step - top) for step in self._given)
        return self.last_part + _finishing_share(self.trust) * explored - finished


def may_be_saving(snapshot: Snapshot, trial: Trial) -> bool:
    """Whether a script may have printed its last value. Stopping it now would save no time, and lose its model."""
    if not snapshot.spec.is_script:
        return False
    lengths = [other.step for other in snapshot.trials if other.state == "completed"]
    if lengths:
        return trial.step == max(lengths)
    return all(other.step <= 1 for other in snapshot.trials)


def stops_script(snapshot: Snapshot, trial: Trial) -> str | None:
    """The reason to stop the script at its current step, or None to let it continue."""
    if trial.step not in rungs(snapshot.spec) or trial.step < trial.reached or may_be_saving(snapshot, trial):
        return None
    ladder = Ladder(snapshot, {})
    return ladder.standing(trial) if ladder.is_behind(trial) else None
