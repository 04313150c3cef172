"""What follows a failure. A trial is blamed only once a setting that worked before has run on the same slot."""

from dataclasses import replace

from tuner.policy.decisions import Decision, End, EngineState, FailScore, Failure, GiveUp, GoBack, Key, Run
from tuner.record.model import Snapshot, Trial

CHECK_AFTER = 2  # failures in a row. Each later try starts with a check of its slot
TRIES = 3
TRIES_AFTER_CRASHES = 4  # which are more often the machine's doing, such as a pre-emption
GIVE_UP_AFTER = 5


def known_good(snapshot: Snapshot) -> Trial | None:
    """The trial whose first interval checks a slot: the one that has come furthest, as the least likely to diverge."""
    return max((trial for trial in snapshot.trials if trial.evaluations), key=lambda trial: trial.step, default=None)


def _out_of_tries(failures: tuple[Failure, ...]) -> bool:
    return bool(failures) and len(failures) >= (TRIES_AFTER_CRASHES if failures[-1].kind == "crash" else TRIES)


def waits_for_check(snapshot: Snapshot, state: EngineState, key: Key) -> bool:
    """While no setting has worked, nothing can tell a bad slot from a bad setting. Other trials go first."""
    failures = state.failures.get(key, ())
    return len(failures) >= CHECK_AFTER and not _out_of_tries(failures) and known_good(snapshot) is None


def try_or_fail(snapshot: Snapshot, state: EngineState, run: Run) -> Decision:
    failures = state.failures.get(run.key, ())
    if not _out_of_tries(failures):
        return replace(run, check_slot=len(failures) >= CHECK_AFTER and known_good(snapshot) is not None)
    last = failures[-1]
    reason = last.reason
    if all(failure.kind == "crash" for failure in failures):
        reason = f"its worker was lost {len(failures)} times in a row: {reason}"
    if run.score:
        return FailScore(run.score, reason)
    if last.kind == "load" and run.trial.evaluations[-1].checksums is None:  # so damage shows in no other way
        return GoBack(run.trial, f"its checkpoint does not load ({reason})", run.trial.step)
    return End(run.trial, "failed", reason, last.traceback, state.conditions if known_good(snapshot) else None)


def gets_another_try(trial: Trial, state: EngineState) -> bool:
    """Whether a trial that failed in an earlier command is reopened."""
    if not trial.ending or trial.state != "failed" or trial.key in state.failed:
        return False
    # A confirmation run without a value costs the whole verdict, so it is always worth a try.
    return state.retry_failed or trial.role == "confirmation" or trial.ending.conditions != state.conditions


def failing_start(snapshot: Snapshot, state: EngineState) -> list[Trial]:
    """The trials that fail in this command, as long as none has a result or has ended in another way."""
    trials = [trial for trial in snapshot.trials if not trial.is_stray]
    if any(trial.has_result or trial.state not in ("failed", "unfinished") for trial in trials):
        return []
    return [trial for trial in trials if trial.key in state.failed or waits_for_check(snapshot, state, trial.key)]


def give_up(snapshot: Snapshot, state: EngineState) -> GiveUp | None:
    failed = tuple(trial for trial in failing_start(snapshot, state) if trial.ending)
    return GiveUp(failed) if len(failed) >= GIVE_UP_AFTER else None
