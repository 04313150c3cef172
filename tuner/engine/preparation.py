"""Tests the GPUs and prepares the data before any trial. Slots do this, so the driver needs no data and no GPU."""

import time
from collections.abc import Callable, Iterator

from tuner.engine.messages import PackedConfig, Passed, Preflight, Preparation, Prepared, Refusal, Unfit, Update
from tuner.engine.preflight import way_out
from tuner.engine.session import Session
from tuner.errors import BadInput, RunFailed
from tuner.policy.decisions import Failure
from tuner.policy.failures import TRIES
from tuner.policy.stalls import Pace
from tuner.spec.code import Code
from tuner.spec.model import Params
from tuner.spec.plan import Plan
from tuner.views import trial_logs, words

_BUSY_SECONDS = 20
_KEPT_OUTPUT = 2**20

# Begins the work on a slot, and yields its updates.
Attempt = Callable[[Preflight | Preparation], Iterator[Update]]


def check_cards(
    plan: Plan,
    code: Code,
    attempt: Attempt,
    say: Callable[[str], None],
    on_each_kind: Callable[[Preflight], list[Update]] = lambda _: [],
) -> dict[str, Params]:
    """Run the preflight on each kind of node that has room, or else on any slot. Returns the speed settings by kind."""
    spec = plan.spec
    if not spec.resources.gpus or spec.is_script:  # only the script knows what it needs of a card
        return {}
    say("Trying a few steps on the GPU.")
    work = Preflight(PackedConfig.pack(plan, {}, code), spec.resources.device, Pace(spec.stall_seconds))
    found, problems = {}, []
    updates = on_each_kind(work)
    if not updates:
        updates = [next(update for update in attempt(work) if update.outcome)]
    for update in updates:
        match update.outcome:
            case Passed(kind, settings):
                say(passed(update.slot, update.outcome))
                found[kind] = settings
            case Unfit(reason):
                problems.append(
                    f"resources.gpus: {update.slot} fails the preflight: {words.brief(reason)} {way_out(reason)}"
                )
            case Refusal(refused):
                raise BadInput(*refused).within(plan.source)
    if problems:
        raise BadInput(*problems).within(plan.source)
    return found


def passed(slot: str, result: Passed) -> str:
    line = f"The preflight has passed on {slot}."
    if result.failure:
        return f"{line} A faster way to train has failed there, and stays off: {words.brief(result.failure.reason)}"
    return f"{line} There, auto means {words.settings(result.speed_settings)}." if result.speed_settings else line


def begin(session: Session, attempt: Attempt, say: Callable[[str], None], slots_to_ask: int = 1) -> None:
    """Prepares, and then opens the session."""
    prepared, output = prepare(session.plan, session.code, attempt, say, slots_to_ask)
    session.begin(prepared)
    trial_logs.append(session.folder, "prepare", output)


def prepare(
    plan: Plan, code: Code, attempt: Attempt, say: Callable[[str], None], slots_to_ask: int = 1
) -> tuple[Prepared, str]:
    """Returns the result and what the trainer printed. A refusal is final once `slots_to_ask` slots have given it."""
    spec = plan.spec
    config = PackedConfig.pack(plan, {}, code)
    failures: list[Failure] = []
    refusals, output, remind_at = 0, "", time.monotonic() + _BUSY_SECONDS
    while True:
        pace = Pace(spec.stall_seconds, stalls=sum(failure.kind == "stall" for failure in failures))
        for update in attempt(Preparation(config, spec.resources.device, pace)):
            output = (output + update.output)[-_KEPT_OUTPUT:]
            if update.outcome:
                break
            if time.monotonic() > remind_at:
                say("Still preparing. Data is downloaded and decoded once, and this needs a free slot.")
                remind_at = float("inf")
        match update.outcome:
            case Prepared(notes=notes):
                for line in notes:
                    say(line)
                return update.outcome, output
            case Refusal(problems):
                refusals += 1
                if refusals >= slots_to_ask:
                    raise BadInput(*problems).within(plan.source)
            case Failure(reason=reason):
                failures.append(update.outcome)
                if len(failures) >= TRIES:
                    raise RunFailed(f"The trainer could not prepare, in {TRIES} tries: {reason}\n{output[-2000:]}")
                say(f"The worker that prepares the data: {reason}. Trying again, in a fresh worker.")


def showing_progress(attempt: Attempt, say: Callable[[str], None]) -> Attempt:
    """Wrap `attempt`, so that it regularly shows the slot's latest line of output, such as a download's progress."""

    def shown(work: Preflight | Preparation) -> Iterator[Update]:
        latest, next_at = "", 0.0
        for update in attempt(work):
            if lines := update.output.strip().splitlines():
                latest = lines[-1]
            if latest and not update.outcome and time.monotonic() >= next_at:
                say(latest)
                latest, next_at = "", time.monotonic() + _BUSY_SECONDS
            yield update

    return shown
