"""How long a worker may take before it counts as stalled."""

import math
from dataclasses import dataclass, replace

from tuner.record.model import Evaluation, Snapshot, Trial

_LEAST_SECONDS = 600
_UNKNOWN_PACE_SECONDS = 1800
_PREFLIGHT_SECONDS = 30
_OWN_FACTOR = 10
_OTHERS_FACTOR, _OTHERS_LEAST_SECONDS = 100, 3600  # another setting may be far slower


@dataclass(frozen=True)
class Limits:
    """In seconds."""

    total: float = math.inf
    idle: float = math.inf  # without computing, reading, writing or printing


@dataclass(frozen=True)
class Pace:
    """The measured durations, in seconds, from which the limits are derived."""

    stall_seconds: float | None = None
    own: float = 0  # the trial's longest interval
    others: float = 0  # the search's longest
    stalls: int = 0  # in a row
    is_script: bool = False

    def after(self, evaluation: Evaluation) -> Pace:
        """The pace, updated by an evaluation.

        A script may print its first value before it trains, and do anything after its last. So its first interval is
        ignored, and the others count as `others`, which gives longer limits.
        """
        if not self.is_script:
            return replace(self, own=max(self.own, evaluation.seconds))
        return replace(self, others=max(self.others, evaluation.seconds)) if evaluation.step > 1 else self

    def as_known_good(self) -> Pace:
        """The pace for settings that have run before. A script's first value may take far longer than later ones."""
        return self if self.is_script else replace(self, own=self.others)

    @property
    def _patience(self) -> int:
        """The factor on derived limits. Each stall doubles it, in case the limit was simply too short."""
        return int(2**self.stalls)

    def for_preflight(self) -> Limits:
        """The preflight waits only for the GPU, so its limit is short."""
        return Limits(idle=self.stall_seconds or _PREFLIGHT_SECONDS)

    def for_start(self) -> Limits:
        """Preparing may download or compute for hours, so only inactivity counts as a stall."""
        return Limits(idle=self.stall_seconds or _LEAST_SECONDS * self._patience)

    def for_interval(self) -> Limits:
        if self.stall_seconds:
            return Limits(total=self.stall_seconds)
        if self.own:
            return Limits(total=max(_LEAST_SECONDS, _OWN_FACTOR * self.own) * self._patience)
        return self.for_unknown_work()

    def for_unknown_work(self) -> Limits:
        """A trial's first interval, or a score, which may take many more samples than an evaluation."""
        if not self.others:
            return Limits(idle=self.stall_seconds or _UNKNOWN_PACE_SECONDS * self._patience)
        total = max(_OTHERS_LEAST_SECONDS, _OTHERS_FACTOR * self.others)
        idle = max(_LEAST_SECONDS, _OWN_FACTOR * self.others)
        return Limits(total * self._patience, self.stall_seconds or idle * self._patience)


def _longest(*trials: Trial, skipping: int = 0) -> float:
    return max((item.seconds for trial in trials for item in trial.evaluations[skipping:]), default=0)


def pace(snapshot: Snapshot, trial: Trial, stalls: int) -> Pace:
    if snapshot.spec.is_script:
        others = _longest(*snapshot.everything, skipping=1)
        return Pace(snapshot.spec.stall_seconds, others=others, stalls=stalls, is_script=True)
    return Pace(snapshot.spec.stall_seconds, own=_longest(trial), others=_longest(*snapshot.everything), stalls=stalls)
