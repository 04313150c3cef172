"""Slots on the cluster for the preparation, which comes before Tune."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ray

from tuner.engine.messages import Preparation, Refusal, Update
from tuner.engine.preparation import Attempt
from tuner.engine.ray.tune import POLL_SECONDS, cause_of_loss
from tuner.engine.slot import Slot
from tuner.policy.decisions import Failure
from tuner.spec.model import Spec
from tuner.support.privacy import restore_home


class Preparer:
    def __init__(self, work: Preparation) -> None:
        restore_home()
        self._slot = Slot()
        self._slot.begin(work)

    def poll(self) -> Update:
        update = self._slot.poll(POLL_SECONDS)
        if update.outcome:
            self._slot.close()
        return update


@contextmanager
def preparing_slots(spec: Spec, watch: Callable[[], None]) -> Iterator[Attempt]:
    """A slot that refuses is held until the block ends, so that the next attempt gets another."""
    held: list[Any] = []
    remote: Any = ray.remote(num_cpus=spec.resources.cpus, num_gpus=spec.resources.gpus)(Preparer)

    def poll(actor: Any) -> Update:
        future = actor.poll.options(name=f"{spec.name}: prepare").remote()
        while not ray.wait([future], timeout=0.2)[0]:
            watch()
        watch()
        try:
            update: Update = ray.get(future)
        except ray.exceptions.RayError as error:
            return Update("", Failure("crash", cause_of_loss(repr(error))))
        return update

    def attempt(work: Preparation) -> Iterator[Update]:
        actor = remote.remote(work)
        held.append(actor)
        while True:
            update = poll(actor)
            if update.outcome and not isinstance(update.outcome, Refusal):
                ray.kill(held.pop())
            yield update

    yield attempt
    for actor in held:  # after an error, they end with the connection
        ray.kill(actor)
