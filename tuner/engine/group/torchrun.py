"""`tuner.train` under torchrun. Its rank 0 is the driver, and each of its processes is the member of one worker."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from tuner.engine.group.member import Member
from tuner.engine.group.placement import Place
from tuner.engine.group.team import MemberLost, Team
from tuner.errors import BadInput
from tuner.spec.plan import Plan
from tuner.support.network import ON_LOOPBACK

_TIMEOUT = timedelta(minutes=10)
_STARTS = "tuner-starts"  # in torchrun's store: how often all processes have met


def _number(name: str) -> int:
    """Its value under torchrun, else 0. Other launchers set these variables too, even for a single process."""
    return int(os.environ[name]) if "TORCHELASTIC_RUN_ID" in os.environ else 0


def rank() -> int:
    return _number("RANK")


def size() -> int:
    return _number("WORLD_SIZE")


def local_size() -> int:
    return _number("LOCAL_WORLD_SIZE")


def overrides(plan: Plan) -> tuple[str, ...]:
    """torchrun decides the number of processes, whatever the spec says."""
    if plan.spec.is_script:
        cause = "a script starts its own processes. Put torchrun into config.command, and run this command without it."
        raise BadInput(f"trainer: {cause}").within(plan.source)
    return f"resources.processes={size()}", f"resources.gpus={size() if plan.spec.resources.gpus else 0}"


@contextmanager
def _communicating() -> Iterator[Any]:
    from torch import distributed

    try:
        yield distributed
    except RuntimeError:
        raise MemberLost("Another of torchrun's processes has ended. The same command continues.") from None


def _join() -> None:
    if local_size() == size():
        os.environ.update(ON_LOOPBACK)
    import torch

    distributed: Any = torch.distributed  # which does not declare its stores
    store, *_ = next(distributed.rendezvous("env://", timeout=_TIMEOUT))
    # torchrun keeps its store when it restarts us, and with it the addresses of the processes that have ended.
    fresh = distributed.PrefixStore(f"{_STARTS}-{store.add(_STARTS, 0)}", store)
    distributed.init_process_group("gloo", store=fresh, rank=rank(), world_size=size(), timeout=_TIMEOUT)
    if rank() == 0:
        store.add(_STARTS, 1)


def _broadcast(call: Any = None) -> Any:
    """Send rank 0's call to all processes, and return it."""
    calls = [call]
    with _communicating() as distributed:
        distributed.broadcast_object_list(calls, src=0)
    return calls[0]


def _gather(answer: Any, answers: list[Any] | None = None) -> None:
    with _communicating() as distributed:
        distributed.gather_object(answer, answers, dst=0)


class TorchrunTeam(Team):
    def __init__(self, variables: dict[str, str]) -> None:
        """`variables` are for the workers, since only rank 0 reads the spec."""
        super().__init__(Member(0, Place()), size())
        self._variables = variables

    def ask(self, method: str, *arguments: object) -> list[Any]:
        _broadcast((method, arguments))
        answers = [None] * self.size
        _gather(getattr(self.first, method)(*arguments), answers)
        return answers

    def rendezvous(self, places: list[Place]) -> list[dict[str, str]]:
        """The workers inherit torchrun's variables, and use its store."""
        return [self._variables] * self.size


@contextmanager
def leading() -> Iterator[None]:
    """Within the block, torchrun's other processes follow a `TorchrunTeam`."""
    _join()
    try:
        yield
    finally:
        with suppress(MemberLost):
            _broadcast(None)


def follow() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for the next call
    _join()
    member = Member(rank(), Place())
    while call := _broadcast():
        method, arguments = call
        _gather(getattr(member, method)(*arguments))
