"""`tuner.run --estimate`: what a search would cost on this machine. It starts no Ray, and writes no output folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from tuner.engine import local, preparation
from tuner.engine.group.workers import WorkerGroup
from tuner.engine.messages import Divergence, PackedConfig, Preflight, Preparation, Update
from tuner.engine.process import WorkerProcess
from tuner.engine.rehearsal import Timing
from tuner.engine.session import read_and_trust
from tuner.engine.slot import Slot
from tuner.errors import BadInput, RunFailed
from tuner.policy.cost import Cost, cost
from tuner.policy.decisions import Failure
from tuner.policy.durations import STARTING_SECONDS, Durations
from tuner.spec.code import Code
from tuner.spec.plan import Plan
from tuner.support import privacy
from tuner.support.redact import redact
from tuner.views import words
from tuner.views.terminal import Terminal

_MOST_WORKERS = 4
_POLL_SECONDS = 5
# Measured with the quickstart, on two cores.
_HANDOVER_SECONDS = 0.15  # for each change of trial
_SERVICES_MEMORY, _SLOT_MEMORY = 1.1e9, 0.1e9  # Ray with its dashboard, the driver and MLflow; a slot beside its worker
_FIXED_DISK, _EVALUATION_DISK = 7e6, 1e4  # the report and the databases


def _ask(workers: list[WorkerProcess | WorkerGroup], method: str, *arguments: object) -> list[Any]:
    """Call all workers at the same time, because trials that share a machine slow each other down."""
    for worker in workers:
        worker.call(method, *arguments)
    replies: dict[WorkerProcess | WorkerGroup, Any] = {}
    while len(replies) < len(workers):
        for worker in workers:
            if worker not in replies and (reply := worker.reply(0.05)) is not None:
                replies[worker] = reply
    for worker, reply in replies.items():
        if isinstance(reply, Divergence):
            raise RunFailed(redact(f"The baseline could not be timed, since it diverged: {reply.reason}"))
        if isinstance(reply, Failure):
            output = worker.take_output()[-2000:]
            raise RunFailed(redact(f"The baseline could not be timed: {reply.reason}\n{reply.traceback or output}"))
    return list(replies.values())


def _get_ready(plan: Plan, code: Code, say: Callable[[str], None]) -> PackedConfig:
    """Run the preflight and prepare the data, as a search does. Returns the baseline's config for this machine."""
    with closing(Slot()) as slot:

        def updates(work: Preflight | Preparation) -> Iterator[Update]:
            slot.begin(work)
            while True:
                yield slot.poll(_POLL_SECONDS)

        speed_settings = preparation.check_cards(plan, code, updates, say)
        preparation.prepare(plan, code, preparation.showing_progress(updates, say), say)
    return PackedConfig.pack(plan, {}, code).resolving(speed_settings.get("", {}))


def _time(plan: Plan, count: int, say: Callable[[str], None]) -> tuple[Timing, float]:
    """The slowest worker's timing, and the seconds in which they warmed up."""
    code, resources = read_and_trust(plan), plan.spec.resources
    new_worker = local.take_resources(plan.spec)
    config = _get_ready(plan, code, say)
    with ExitStack() as stack:
        workers = [new_worker(code.sources) for _ in range(count)]
        for worker in workers:
            stack.callback(worker.end)
        began = time.monotonic()
        _ask(workers, "rehearse", config, resources.device)
        warming_up = time.monotonic() - began
        return max(_ask(workers, "measure"), key=lambda timing: timing.step), warming_up


def _lines(plan: Plan, timing: Timing, expected: Cost, slots: int) -> list[str]:
    spec = plan.spec
    memory = _SERVICES_MEMORY + slots * spec.workers * (timing.memory + _SLOT_MEMORY)
    each = "process" if spec.workers > 1 else "trial"
    card = f", and {words.size(timing.gpu_memory)} of GPU memory for each {each}" if timing.gpu_memory else ""
    # best/ and MLflow each hold the winner's checkpoint once more, and MLflow every picture.
    disk = _FIXED_DISK + (expected.checkpoints + 2) * timing.checkpoint_bytes
    disk += expected.steps / spec.evaluate_every * (timing.picture_bytes * 2 + _EVALUATION_DISK)
    evaluation = "" if spec.is_script else f", an evaluation {timing.evaluation:.3g} s"
    work = words.counted(expected.trials, "trial")
    if expected.runs:
        work += f" and {words.counted(expected.runs, 'confirmation run')}"
    return [
        f"A step of the baseline takes {timing.step:.3g} s{evaluation}, and a checkpoint "
        f"{words.size(timing.checkpoint_bytes)}. If other settings are as fast, expect about:",
        f"Time:    {expected.seconds / 3600:.3g} hours ({words.duration(expected.seconds)}), for {expected.steps:,.0f} "
        f"steps in {work}",
        f"Memory:  {words.size(memory)}{card}",
        f"Disk:    {words.size(disk)}",
    ]


def estimate(plan: Plan) -> None:
    privacy.keep_local()
    from tuner.engine.ray.capacity import local_slots

    spec, terminal = plan.spec, Terminal()
    slots, sharing = local_slots(plan)
    terminal.say(f"{spec.name}: timing a few steps. This machine holds {words.counted(slots, 'trial')} at once.")
    timing, warming_up = _time(plan, min(sharing, _MOST_WORKERS), terminal.say)
    each_interval = timing.evaluation + timing.saving
    durations = Durations(
        step=timing.step + each_interval / spec.evaluate_every,
        start=timing.build + _HANDOVER_SECONDS,
        evaluation=timing.evaluation,
    )
    expected = cost(plan, durations, slots, STARTING_SECONDS + warming_up)
    for line in _lines(plan, timing, expected, slots):
        terminal.say(line)
    if expected.hours_needed:
        raise BadInput(words.too_few_hours(spec, expected.hours_needed)).within(plan.source)
