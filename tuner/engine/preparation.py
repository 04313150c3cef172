"""Has a slot prepare the baseline's data, before any trial. So the driver needs neither the data nor a GPU."""

import time
from collections.abc import Callable, Iterator

from tuner.engine.messages import PackedConfig, Preparation, Prepared, Refusal, Update
from tuner.engine.session import Session
from tuner.errors import BadInput, RunFailed
from tuner.policy.decisions import Failure
from tuner.policy.failures import TRIES
from tuner.policy.stalls import Pace
from tuner.views import trial_logs

_BUSY_SECONDS = 20
_KEPT_OUTPUT = 2**20

# Begins the preparation on a slot, and yields its updates.
Attempt = Callable[[Preparation], Iterator[Update]]


def begin(session: Session, attempt: Attempt, say: Callable[[str], None], slots_to_ask: int = 1) -> None:
    """Prepares, and then opens the session. A refusal counts once `slots_to_ask` slots have given it."""
    spec = session.plan.spec
    config = PackedConfig.pack(session.plan, {}, session.code.sources)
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
            case Prepared():
                session.begin(update.outcome)
                trial_logs.append(session.folder, "prepare", output)
                return
            case Refusal(problems):
                refusals += 1
                if refusals >= slots_to_ask:
                    raise BadInput(*problems).within(session.plan.source)
            case Failure(reason=reason):
                failures.append(update.outcome)
                if len(failures) >= TRIES:
                    raise RunFailed(f"The trainer could not prepare, in {TRIES} tries: {reason}\n{output[-2000:]}")
                say(f"The worker that prepares the data: {reason}. Trying again, in a fresh worker.")
