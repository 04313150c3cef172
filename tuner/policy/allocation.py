"""Which trial gets a free slot while the search is open, a new one or a paused one, and for how many steps."""

import math

from tuner.analysis.curves import progress
from tuner.analysis.ranking import leader
from tuner.policy import points
from tuner.policy.asha import Ladder, next_stop
from tuner.policy.budget import Budget
from tuner.policy.decisions import Create, End, EngineState, Run
from tuner.policy.retention import KEPT_PAUSED
from tuner.record.model import Snapshot, Trial
from tuner.spec.plan import Plan

# An early promotion often goes to a trial that later trials beat. So each rung holds back some of its promotions until
# most of the search has passed. The last rung holds them back until the end.
_HELD_BACK = 3  # promotions per rung
_HELD_UNTIL = 0.7  # a fraction of the search


class Allocation:
    def __init__(self, plan: Plan, snapshot: Snapshot, state: EngineState, budget: Budget, paused: list[Trial]) -> None:
        self._plan, self._snapshot, self._state, self._budget = plan, snapshot, state, budget
        self._spec, self._ladder = snapshot.spec, Ladder(snapshot, state.goals)
        self._paused = [trial for trial in paused if trial.evaluations]

    def surplus(self) -> End | None:
        """Stops the worst paused trial if too many are paused, because each keeps its checkpoints on disk."""
        if len(self._paused) <= KEPT_PAUSED + self._state.slots:
            return None
        last = self._ladder.best_first(self._paused)[-1]
        return End(last, "stopped", self._ladder.standing(last))

    def next(self) -> Create | Run | None:
        ladder, steps = self._ladder, self._spec.steps
        if not ladder.rungs:
            return self._new_trial(steps)
        if self._is_time_to_finish():
            if not self._spec.max_hours and not self._is_settled():  # only a time budget makes waiting expensive
                return None
            return self._finish() or self._new_trial(steps)
        has_places_to_spare = ladder.finishing_due() >= (_HELD_BACK + 1) * ladder.last_part
        if has_places_to_spare and (run := self._finish()):
            return run
        held_back = _HELD_BACK if self._is_early() else 0
        decision = self._promote(held_back) or self._new_trial(ladder.rungs[0])
        return decision or self._promote(0) or self._finish_without_more_trials()

    def _promote(self, held_back: int) -> Run | None:
        trial = self._ladder.promotion(self._paused, held_back)
        return self._run(trial) if trial else None

    def _is_early(self) -> bool:
        """Whether less than `_HELD_UNTIL` of the search has passed, by trials and by budget."""
        trials, spare = self._snapshot.trials, self._budget.spare()
        if len(trials) >= _HELD_UNTIL * (self._spec.trials or math.inf):
            return False
        if spare == math.inf:
            return True
        whole = spare + sum(trial.step for trial in trials[1:]) - self._ladder.last_part
        left = spare - self._ladder.finishing_due()
        return left > (1 - _HELD_UNTIL) * whole

    def _new_trial(self, steps: int) -> Create | None:
        """A new trial, if the budget allows it that many steps."""
        if self._budget.reach(None) < steps:
            return None
        return points.new_trial(self._plan, self._snapshot, self._state)

    def _is_time_to_finish(self) -> bool:
        """Whether one more new trial would leave too little of the budget for the leaders."""
        budget, ladder, best = self._budget, self._ladder, leader(self._snapshot)
        if not self._spec.has_budget or len(self._snapshot.trials) == 1:
            return False
        first_rung = ladder.rungs[0]
        leader_step = best.step if best else first_rung
        leader_needs = max(ladder.last_part, self._spec.steps - leader_step)
        return budget.spare() - first_rung < ladder.finishing_due() or budget.reach(best) - first_rung < leader_needs

    def _is_settled(self) -> bool:
        """Whether no running trial is still to reach a rung, where it might become the leader."""
        return all(goal > self._ladder.rungs[-1] for goal in self._state.goals.values())

    def _finish_without_more_trials(self) -> Run | None:
        """Lets a trial pass the last rung. The last such place is given only after all trials have reported."""
        ladder = self._ladder
        places = int(ladder.finishing_due() / ladder.last_part)
        if places > 1:
            return self._finish()
        if not self._is_settled():
            return None
        if places > 0 or leader(self._snapshot) in self._paused:
            return self._finish()
        return None

    def _finish(self) -> Run | None:
        """Runs the leader to the last step, if it is paused. Otherwise the curve model picks a trial to continue."""
        best = leader(self._snapshot)
        if best and best in self._paused and (run := self._run(best, self._spec.steps)):
            return run
        able = [trial for trial in self._paused if self._budget.last_step(trial) > trial.step]
        if not able:
            return None
        from tuner.policy.curve_model import most_promising  # tuner.train starts sooner without SciPy

        ends = [progress(self._spec, self._budget.last_step(trial)) for trial in able]
        return self._run(most_promising(self._snapshot, able, ends))

    def _run(self, trial: Trial, goal: int | None = None) -> Run | None:
        until = min(goal or next_stop(self._spec, trial.step), self._budget.last_step(trial))
        return Run(trial, until=until) if until > trial.step else None
