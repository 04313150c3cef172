"""What every actor that holds a slot shares. It does not import Tune, which takes a second to load."""

from functools import partial

import ray

from tuner.engine.group.workers import WorkerGroup
from tuner.engine.process import CRASHED, OUT_OF_MEMORY, WorkerProcess
from tuner.engine.ray import internals
from tuner.engine.ray.cards import kind_of
from tuner.engine.ray.groups import RayTeam
from tuner.engine.slot import Slot
from tuner.support.privacy import restore_home

POLL_SECONDS = 5  # how often a busy slot sends its output, and learns whether it should stop


def new_slot() -> Slot:
    """A slot with one worker process for each bundle of the actor's placement group."""
    restore_home()
    kind = kind_of(ray.get_runtime_context().get_node_labels())
    group = ray.util.get_current_placement_group()
    if group and group.bundle_count > 1:
        return Slot(partial(WorkerGroup, RayTeam(group)), kind, group.bundle_count)
    return Slot(partial(WorkerProcess, memory_is_short=internals.memory_is_short), kind)


def cause_of_loss(error: str) -> str:
    return OUT_OF_MEMORY if "OutOfMemoryError" in error else CRASHED
