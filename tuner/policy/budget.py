"""What `max_hours` and `total_steps` still allow, after reserving enough for the baseline and the confirmation."""

import math
from functools import cached_property

from tuner.analysis.confirmation import runs_of
from tuner.analysis.ranking import leader
from tuner.policy.decisions import EngineState
from tuner.policy.durations import (
    CLOSING_SECONDS,
    STARTING_SECONDS,
    Measured,
    confirmation_seconds,
    in_hours,
    least_search_seconds,
)
from tuner.record.model import Snapshot, Trial

# How far work may run late, as a fraction of `max_hours`.
_LATE = 0.02  # before a search trial is paused
_LATEST = 0.04  # before all training stops


class Budget:
    def __init__(self, snapshot: Snapshot, state: EngineState) -> None:
        self._snapshot, self._spec, self._state = snapshot, snapshot.spec, state
        self._limit = (snapshot.spec.max_hours or math.inf) * 3600
        self._seconds_left = self._limit - state.hours * 3600 - CLOSING_SECONDS
        self._is_timed = bool(snapshot.spec.max_hours) and snapshot.has_evaluations

    @cached_property
    def _measured(self) -> Measured:
        return Measured(self._snapshot)

    @cached_property
    def _leader(self) -> Trial | None:
        return leader(self._snapshot)

    @cached_property
    def _promised(self) -> list[tuple[Trial, int]]:
        """The steps reserved for each trial: up to its goal if it runs, and all steps for the baseline's runs."""
        goals, steps = self._state.goals, self._spec.steps
        unfinished = [trial for trial in self._snapshot.everything if not trial.ending]
        of_baseline = [trial for trial in unfinished if trial.role == "baseline" or trial.repeats == 0]
        sure = {trial.key: steps for trial in of_baseline} | dict(goals)
        return [(trial, sure[trial.key] - trial.step) for trial in unfinished if trial.key in sure]

    @cached_property
    def _baseline_runs(self) -> int:
        """How many of the baseline's confirmation runs have not been created yet."""
        if not self._spec.confirm or not self._spec.has_rivals:
            return 0
        return sum(run is None for run in runs_of(self._snapshot, self._snapshot.baseline).values())

    @cached_property
    def _steps_left(self) -> float:
        """The part of `total_steps` that has been neither trained nor given to a running trial."""
        if not self._spec.total_steps:
            return math.inf
        goals, spent = self._state.goals, self._snapshot.steps_spent
        return self._spec.total_steps - sum(goals.get(trial.key, spent(trial)) for trial in self._snapshot.everything)

    @cached_property
    def _spare_steps(self) -> float:
        if not self._spec.total_steps:
            return math.inf
        confirm = self._spec.confirm
        runs = self._baseline_runs + (confirm.finalists * confirm.seeds if confirm else 0)
        waiting = sum(steps for trial, steps in self._promised if trial.key not in self._state.goals)
        return self._steps_left - waiting - runs * self._spec.steps

    @cached_property
    def _horizon(self) -> float:
        """The seconds until the search trials must end, so that the confirmation still fits."""
        baseline, winner = self._measured.of(self._snapshot.baseline), self._measured.of(self._leader)
        confirming = confirmation_seconds(self._spec, self._baseline_runs, baseline, winner, self._state.slots)
        return self._seconds_left - confirming

    @cached_property
    def _spare_seconds(self) -> float:
        """The unreserved seconds before the horizon, summed over all slots."""
        promised = sum(min(self._horizon, steps * self._measured.of(trial).step) for trial, steps in self._promised)
        return self._horizon * self._state.slots - promised

    def spare(self) -> float:
        """The steps that the search trials may still be given, in all."""
        if not self._is_timed:
            return self._spare_steps
        return min(self._spare_steps, self._spare_seconds / self._measured.of(None).step)

    def reach(self, trial: Trial | None) -> float:
        """How many more steps this search trial, or a new one, may get, if the leader must still reach the end."""
        best, kept = self._leader, 0
        is_the_leader = trial and best and trial.number == best.number
        if best and not best.ending and not is_the_leader:
            kept = self._spec.steps - self._state.goals.get(best.key, best.step)
        if not self._is_timed:
            return self._spare_steps - kept
        durations = self._measured.of(trial)
        seconds = min(self._horizon, self._spare_seconds - kept * self._measured.of(best).step) - durations.start
        return min(self._spare_steps - kept, seconds / durations.step + self._spec.evaluate_every / 2)

    def last_step(self, trial: Trial) -> int:
        """The last evaluation step that the budget lets this trial reach."""
        if not self._spec.has_budget:
            return self._spec.steps
        if self.is_out_of_time:
            return trial.step
        steps = self.reach(trial) if trial.role == "candidate" else self._steps_left
        if trial.step + steps >= self._spec.steps:
            return self._spec.steps
        intervals = int(max(0, steps)) // self._spec.evaluate_every
        return trial.step + intervals * self._spec.evaluate_every

    @property
    def is_out_of_time(self) -> bool:
        return self._is_timed and self._seconds_left < -_LATEST * self._limit

    @property
    def is_spent(self) -> bool:
        return self.is_out_of_time or self._steps_left < min(self._spec.evaluate_every, self._spec.steps)

    def cuts_short(self, trial: Trial) -> bool:
        """Whether a running trial must pause before its goal, since the work has taken longer than planned."""
        if trial.role == "candidate" and self._is_timed:
            return self._horizon < -_LATE * self._limit
        return self.is_out_of_time

    def hours_needed(self) -> float | None:
        """The smallest `max_hours` that would do, if the baseline's first intervals show that it is too small."""
        spec, baseline = self._spec, self._snapshot.baseline
        intervals = len(baseline.evaluations)
        # The first interval includes warm-up, so it decides only if the time has already run out.
        is_clear = intervals in (2, 3) or (intervals == 1 and self._seconds_left < 0)
        if not self._is_timed or not is_clear or baseline.ending:
            return None
        own, slots = self._measured.of(baseline), self._state.slots
        needed = least_search_seconds(spec, own, slots, baseline.step)
        needed += confirmation_seconds(spec, self._baseline_runs, own, own, slots)
        if needed <= self._seconds_left + _LATEST * self._limit:
            return None
        return in_hours(self._limit - self._seconds_left + STARTING_SECONDS + needed)  # including a restart
