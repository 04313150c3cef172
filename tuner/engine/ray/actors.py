"""What every actor that holds a slot shares. It does not import Tune, which takes a second to load."""

import ray

from tuner.engine.process import CRASHED
from tuner.engine.ray import internals
from tuner.engine.ray.cards import kind_of
from tuner.engine.slot import OUT_OF_MEMORY, Slot
from tuner.support.privacy import restore_home

POLL_SECONDS = 5  # how often a busy slot hands in its output, and hears of a stop from outside


def new_slot() -> Slot:
    restore_home()
    return Slot(memory_is_short=internals.memory_is_short, kind=kind_of(ray.get_runtime_context().get_node_labels()))


def cause_of_loss(error: str) -> str:
    return OUT_OF_MEMORY if "OutOfMemoryError" in error else CRASHED
