"""The search's policy: from the record to the next thing to do."""

from collections.abc import Iterator

from tuner.analysis import confirmation
from tuner.analysis.result import winner
from tuner.policy import asha, failures, points
from tuner.policy.allocation import Allocation
from tuner.policy.budget import Budget
from tuner.policy.decisions import Close, Create, Decision, End, EngineState, RefuseBudget, Reopen, Run
from tuner.record.model import ScoreKey, Snapshot, Trial
from tuner.spec.plan import Plan, identity

_LIMITS = {"trials", "max_hours", "total_steps", "search", "include", "asha", "confirm"}


def next_decision(plan: Plan, snapshot: Snapshot, state: EngineState) -> Decision | None:
    """What to do with a free slot. None: wait for what is running, or finish if nothing is."""
    if not snapshot.trials:
        return points.create(plan, {})
    budget = Budget(snapshot, state)
    return failures.give_up(snapshot, state) or next(_decisions(plan, snapshot, state, budget), None)


def after_evaluation(snapshot: Snapshot, state: EngineState, trial: Trial) -> End | RefuseBudget | bool:
    """For a running trial: a decision that ends it, or else whether it keeps its slot and continues."""
    budget = Budget(snapshot, state)
    if end := _ending(snapshot, trial):
        return end
    if trial.role == "baseline" and (hours := budget.hours_needed()):
        return RefuseBudget(hours)
    if trial.step < trial.reached:
        return True
    if trial.step >= state.goals[trial.key]:
        return False
    return asha.may_be_saving(snapshot, trial) or not budget.cuts_short(trial)


def _ending(snapshot: Snapshot, trial: Trial) -> End | None:
    spec = snapshot.spec
    if trial.step >= spec.steps:
        return End(trial, "completed")
    if not trial.evaluations or trial.role != "candidate" or not spec.asha:
        return None
    if spec.is_script and (standing := asha.stops_script(snapshot, trial)):
        return End(trial, "stopped", standing)
    hopeless = trial.evaluations[-1].hopeless
    earliest_step = max(spec.asha.grace_steps or 0, spec.steps // 10)
    if hopeless and not spec.is_grid and trial.step >= earliest_step:
        return End(trial, "diverged", hopeless)
    return None


def _closing_mark(snapshot: Snapshot) -> str:
    """A value that changes when the search is extended, or when a trial is added, retried or trained further."""
    steps = sum(max(trial.step, trial.reached) for trial in snapshot.trials[1:])
    failed = sum(trial.state == "failed" for trial in snapshot.trials)
    return identity([snapshot.spec.model_dump(mode="json", include=_LIMITS), len(snapshot.trials), failed, steps])


def _decisions(plan: Plan, snapshot: Snapshot, state: EngineState, budget: Budget) -> Iterator[Decision]:
    """All decisions that are due, the most urgent first."""
    # The budget assumes that the baseline's runs start once they are created, so they get the first free slots.
    runs = confirmation.runs_of(snapshot, snapshot.baseline).values() if snapshot.spec.confirm else ()
    baseline_runs = [run for run in runs if run and run.role == "confirmation"]
    for trial in [*baseline_runs, *snapshot.trials]:
        yield from _advance(plan, snapshot, state, budget, trial)
    if len(failures.failing_start(snapshot, state)) < failures.GIVE_UP_AFTER:
        yield from _search(plan, snapshot, state, budget)
    yield from _confirm(plan, snapshot, state, budget)
    if state.running:
        return
    for trial in snapshot.trials:
        # Nothing is running, so no result will come that could test the slot.
        if not trial.ending and failures.waits_for_check(snapshot, state, trial.key):
            yield failures.try_or_fail(snapshot, state, Run(trial, until=_goal(snapshot, state, budget, trial)))
    if won := winner(snapshot):
        yield from _score(snapshot, state, won.run, won.test_key)


def _is_idle(snapshot: Snapshot, state: EngineState, trial: Trial) -> bool:
    return not (trial.ending or trial.key in state.running or failures.waits_for_check(snapshot, state, trial.key))


def _advance(plan: Plan, snapshot: Snapshot, state: EngineState, budget: Budget, trial: Trial) -> Iterator[Decision]:
    """The decision that a trial needs regardless of how it ranks among the others."""
    if trial.ending:
        if failures.gets_another_try(trial, state) and budget.last_step(trial) > trial.step:
            yield Reopen(trial)
    elif not _is_idle(snapshot, state, trial):
        return
    elif not trial.settings:
        yield points.accept_or_refuse(plan, trial, state.conditions)
    elif end := _ending(snapshot, trial):  # the command may have been killed before deciding this
        yield end
    elif (until := _goal(snapshot, state, budget, trial)) > trial.step:
        yield failures.try_or_fail(snapshot, state, Run(trial, until=until))


def _goal(snapshot: Snapshot, state: EngineState, budget: Budget, trial: Trial) -> int:
    """The step up to which the trial may train without a promotion."""
    spec = snapshot.spec
    if trial.role != "candidate":
        return max(trial.reached, budget.last_step(trial))
    if trial.step < trial.reached:  # it has gone back to an earlier checkpoint
        return max(trial.reached, budget.last_step(trial)) if spec.is_script else trial.reached
    is_paused = trial.step in asha.pauses(spec) and trial.key not in state.failures
    if is_paused or (spec.has_budget and snapshot.closed == _closing_mark(snapshot)):
        return trial.step
    return min(asha.next_stop(spec, trial.step), budget.last_step(trial))


def _owes_a_verdict(snapshot: Snapshot) -> bool:
    """Whether the budget ran out during the confirmation. A larger budget finishes that before it adds trials."""
    has_ended = bool(snapshot.closed) and all(trial.ending for trial in snapshot.trials)
    if not snapshot.spec.has_budget or not has_ended:
        return False
    return confirmation.is_pending(snapshot)


def _search(plan: Plan, snapshot: Snapshot, state: EngineState, budget: Budget) -> Iterator[Decision]:
    paused = [trial for trial in snapshot.trials[1:] if _is_idle(snapshot, state, trial)]
    mark = _closing_mark(snapshot)
    if snapshot.closed == mark:
        for trial in paused:
            reason = asha.Ladder(snapshot, state.goals).standing(trial) if trial.step else "the budget was spent"
            yield End(trial, "stopped", reason, was_paused=True)
        return
    if _owes_a_verdict(snapshot):
        return
    yield from (Reopen(trial) for trial in snapshot.trials if trial.can_resume)
    allocation = Allocation(plan, snapshot, state, budget, paused)
    if decision := allocation.surplus() or allocation.next():
        yield decision
    if all(trial.ending or _is_idle(snapshot, state, trial) for trial in snapshot.trials):
        yield Close(mark)


def _confirm(plan: Plan, snapshot: Snapshot, state: EngineState, budget: Budget) -> Iterator[Decision]:
    if not snapshot.spec.confirm or not any(snapshot.is_eligible(trial) for trial in snapshot.trials[1:]):
        return
    # The baseline's runs are needed whoever wins, so they fill the slots that the last trials leave.
    searching = not all(trial.ending for trial in snapshot.trials)
    finalists = [] if searching else confirmation.finalists(snapshot)
    if not searching and not finalists:
        return
    runs = []
    for trial in [snapshot.baseline, *finalists]:
        for seed, run in confirmation.runs_of(snapshot, trial).items():
            if run is None and not budget.is_spent:
                params = trial.params | {"seed": seed}
                yield Create(params, plan.settings(params), plan.inactive(params), repeats=trial.number)
            if run and run.role == "confirmation":
                yield from _advance(plan, snapshot, state, budget, run)
            runs.append(run)
    ended = [run for run in runs if run and run.ending]
    if len(ended) == len(runs) or not budget.is_out_of_time:
        for run in ended:
            for key in confirmation.measurements(snapshot, run).values():
                yield from _score(snapshot, state, run, key)


def _score(snapshot: Snapshot, state: EngineState, trial: Trial, key: ScoreKey) -> Iterator[Decision]:
    """A score that failed gets another try each time that the command is run."""
    score = snapshot.scores.get(key)
    is_due = score is None or (score.error and key not in state.failed)
    if is_due and key not in state.running:
        yield failures.try_or_fail(snapshot, state, Run(trial, key))
