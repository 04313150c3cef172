"""The search's policy: from the record to the next thing to do."""

from collections.abc import Iterator

from tuner.analysis import confirmation
from tuner.analysis.result import winner
from tuner.policy import asha, failures, points
from tuner.policy.decisions import Create, Decision, End, EngineState, Reopen, Run
from tuner.record.model import ScoreKey, Snapshot, Trial
from tuner.spec.plan import Plan


def next_decision(plan: Plan, snapshot: Snapshot, state: EngineState) -> Decision | None:
    """What to do with a free slot. None: wait for what is running, or finish if nothing is."""
    return failures.give_up(snapshot, state) or next(_decisions(plan, snapshot, state), None)


def ending(snapshot: Snapshot, trial: Trial) -> End | None:
    """Whether a trial ends at its latest evaluation."""
    spec = snapshot.spec
    if trial.step >= spec.steps:
        return End(trial, "completed")
    if not trial.evaluations or trial.role != "candidate" or not spec.asha:
        return None
    hopeless = trial.evaluations[-1].hopeless
    if hopeless and not spec.is_grid and trial.step >= (spec.asha.grace_steps or 0):
        return End(trial, "diverged", hopeless)
    reason = asha.stop_reason(snapshot, trial)
    return End(trial, "stopped", reason) if reason else None


def _decisions(plan: Plan, snapshot: Snapshot, state: EngineState) -> Iterator[Decision]:
    """Most urgent first."""
    for trial in snapshot.trials:
        yield from _advance(plan, snapshot, state, trial)
    keeps_failing = len(failures.failing_start(snapshot, state)) >= failures.GIVE_UP_AFTER
    if not keeps_failing and points.unstarted(plan, snapshot, state.hours):
        yield points.new_trial(plan, snapshot, state)
    yield from _confirm(plan, snapshot, state)
    if state.running:
        return
    for trial in snapshot.trials:
        if not trial.ending:  # it waits for a check, and nothing is left that could provide one
            yield failures.try_or_fail(snapshot, state, Run(trial))
    if won := winner(snapshot):
        yield from _score(snapshot, state, won.run, won.test_key)


def _advance(plan: Plan, snapshot: Snapshot, state: EngineState, trial: Trial) -> Iterator[Decision]:
    if trial.ending:
        if failures.gets_another_try(trial, state):
            yield Reopen(trial)
    elif trial.key in state.running or failures.waits_for_check(snapshot, state, trial.key):
        return
    elif not trial.settings:
        yield points.accept_or_refuse(plan, trial, state.conditions)
    else:
        # A kill may have come between an evaluation and the decision on it.
        yield ending(snapshot, trial) or failures.try_or_fail(snapshot, state, Run(trial))


def _confirm(plan: Plan, snapshot: Snapshot, state: EngineState) -> Iterator[Decision]:
    finalists = confirmation.finalists(snapshot)
    if not finalists:
        return
    # The baseline's runs are needed whoever wins, so they fill the slots that the last trials leave.
    searching = not all(trial.ending for trial in snapshot.trials)
    candidates = [snapshot.baseline] if searching else [snapshot.baseline, *finalists]
    runs = []
    for trial in candidates:
        for seed, run in confirmation.runs_of(snapshot, trial).items():
            if run is None:
                params = trial.params | {"seed": seed}
                yield Create(params, plan.settings(params), plan.inactive(params), repeats=trial.number)
                continue
            runs.append(run)
            if run.role == "confirmation":
                yield from _advance(plan, snapshot, state, run)
    for run in runs:
        if run.ending:
            for key in confirmation.measurements(snapshot, run).values():
                yield from _score(snapshot, state, run, key)


def _score(snapshot: Snapshot, state: EngineState, trial: Trial, key: ScoreKey) -> Iterator[Decision]:
    """A score that failed gets another try each time that the command is run."""
    score = snapshot.scores.get(key)
    is_due = score is None or (score.error and key not in state.failed)
    if is_due and key not in state.running:
        yield failures.try_or_fail(snapshot, state, Run(trial, key))
