"""Turns whatever ends a call in a worker into an outcome."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trainables import Diverged
from tuner.engine.messages import BadCheckpoint, Divergence, Outage, Outcome
from tuner.errors import Unreadable, describe
from tuner.policy.decisions import Failure
from tuner.record.store import Damaged


class Interrupt(Exception):
    """Ends a call with an outcome that is already known."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def outcome_of[Reply](call: Callable[[], Reply]) -> Reply | Outcome:
    try:
        return call()
    except Interrupt as interrupt:
        return interrupt.outcome
    except Unreadable as error:
        return Outage(str(error))
    except Diverged as error:
        return Divergence(str(error) or "diverged")
    except (Exception, SystemExit) as error:
        return Failure("error", describe(error), traceback.format_exc())


@contextmanager
def using_store(what: str) -> Iterator[None]:
    try:
        yield
    except Interrupt:
        raise
    except Damaged as error:
        raise Interrupt(BadCheckpoint(str(error))) from error
    except Exception as error:
        raise Interrupt(Outage(f"cannot {what}: {describe(error)}")) from error
