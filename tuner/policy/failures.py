"""What follows a failure. It counts against the trial only after known good settings have run on the same slot."""

from dataclasses import replace

from tuner.policy.decisions import Decision, End, EngineState, FailScore, Failure, GiveUp, GoBack, Key, Run, StartOver
from tuner.record.model import Snapshot, Trial

CHECK_AFTER = 2  # failures in a row. Each later try starts with a check of its slot
TRIES = 3
# A crash is often caused by the machine, as in a pre-emption. Retrying a silent script would waste a whole run.
_TRIES_AFTER = {"crash": 4, "silent": 1}
GIVE_UP_AFTER = 5


def known_good(snapshot: Snapshot) -> Trial | None:
    """The trial whose first interval tests a slot: the one with the most steps, which is least likely to diverge."""
    return max((trial for trial in snapshot.trials if trial.evaluations), key=lambda trial: trial.step, default=None)


def _out_of_tries(failures: tuple[Failure, ...]) -> bool:
    return bool(failures) and len(failures) >= _TRIES_AFTER.get(failures[-1].kind, TRIES)


def _can_resume(trial: Trial, failures: tuple[Failure, ...]) -> bool:
    """Whether a script can resume: its lines have an epoch or step, and it does not fail on its own output."""
    trips_over_output = len(failures) >= CHECK_AFTER and failures[-1].kind == "load"
    return bool(trial.evaluations[-1].position) and not trips_over_output


def waits_for_check(snapshot: Snapshot, state: EngineState, key: Key) -> bool:
    """Whether this work waits for another trial's result. Until then, a bad slot and bad settings look alike."""
    failures = state.failures.get(key, ())
    return len(failures) >= CHECK_AFTER and not _out_of_tries(failures) and known_good(snapshot) is None


def try_or_fail(snapshot: Snapshot, state: EngineState, run: Run) -> Decision:
    failures = state.failures.get(run.key, ())
    is_script = snapshot.spec.is_script
    if not _out_of_tries(failures):
        is_interrupted_script = is_script and not run.score and run.trial.evaluations
        if is_interrupted_script and not _can_resume(run.trial, failures):
            return StartOver(run.trial)
        return replace(run, check_slot=len(failures) >= CHECK_AFTER and known_good(snapshot) is not None)
    last = failures[-1]
    reason = last.reason
    if all(failure.kind == "crash" for failure in failures):
        reason = f"its worker was lost {len(failures)} times in a row: {reason}"
    if run.score:
        return FailScore(run.score, reason)
    # A checkpoint without checksums shows its damage only by failing to load.
    if last.kind == "load" and not is_script and run.trial.evaluations[-1].checksums is None:
        return GoBack(run.trial, f"its checkpoint does not load ({reason})", run.trial.step)
    conditions = state.conditions if known_good(snapshot) else None
    return End(run.trial, "failed", reason, last.traceback, conditions)


def gets_another_try(trial: Trial, state: EngineState) -> bool:
    """Whether a trial that failed in an earlier command is reopened."""
    if not trial.ending or trial.state != "failed" or trial.key in state.failed:
        return False
    # There is no verdict while a confirmation run lacks a value, so such a run is always tried again.
    return state.retry_failed or trial.role == "confirmation" or trial.ending.conditions != state.conditions


def failing_start(snapshot: Snapshot, state: EngineState) -> list[Trial]:
    """The trials that have failed in this command. Empty once any trial has a result, or has ended another way."""
    trials = [trial for trial in snapshot.trials if not trial.is_stray]
    if any(trial.has_result or trial.state not in ("failed", "unfinished") for trial in trials):
        return []
    return [trial for trial in trials if trial.key in state.failed or waits_for_check(snapshot, state, trial.key)]


def give_up(snapshot: Snapshot, state: EngineState) -> GiveUp | None:
    failed = tuple(trial for trial in failing_start(snapshot, state) if trial.ending)
    # If the baseline fails, the command itself is broken, and each further trial could take hours to fail too.
    command_fails = snapshot.spec.is_script and any(trial.role == "baseline" for trial in failed)
    return GiveUp(failed) if len(failed) >= GIVE_UP_AFTER or command_fails else None
