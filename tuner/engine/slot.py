"""A slot is one trial's share of the hardware. It runs assignments in a worker, and replaces a worker that fails."""

import os
import socket
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any

from tuner.engine.group.workers import WorkerGroup
from tuner.engine.messages import (
    SLOT_CHECK,
    Assignment,
    Divergence,
    Outage,
    Outcome,
    PackedConfig,
    Passed,
    Preflight,
    Preparation,
    Refusal,
    SlotBroken,
    SlotHealthy,
    Started,
    Unfit,
    Update,
)
from tuner.engine.process import WorkerProcess
from tuner.engine.watchdog import Watchdog
from tuner.policy.decisions import Failure
from tuner.policy.stalls import Limits
from tuner.record.model import Evaluation
from tuner.support.lines import LineBuffer
from tuner.support.redact import hide

RECHECK_SECONDS = 300
_TICK_SECONDS = 0.2
_LEAK_BYTES = 256 * 2**20
_RELEASE = Limits(total=60)

# The work below is written as generators. They yield None while they wait, so that `poll` can return meanwhile.
Waiting = Generator[None, None, Any]
NewWorker = Callable[[dict[str, bytes]], WorkerProcess | WorkerGroup]


def _as_failure(reply: Divergence | Failure) -> Failure:
    return Failure("error", f"it diverged: {reply.reason}") if isinstance(reply, Divergence) else reply


class Slot:
    def __init__(self, new_worker: NewWorker = WorkerProcess, kind: str = "", processes: int = 1) -> None:
        """`kind` is the kind of the slot's node: see `ray.cards.kind_of`."""
        self._new_worker, self._kind, self._processes = new_worker, kind, processes
        self._worker: WorkerProcess | WorkerGroup | None = None
        self._busy = self._checking = False
        self._first_memory: int | None = None
        self._output = LineBuffer()
        self._outcomes: Iterator[Outcome | None] = iter(())
        self._name = "a slot"

    def begin(self, work: Assignment | Preflight | Preparation) -> None:
        """Start new work, and drop any that is unfinished."""
        if self._busy:
            self.close()
        hide(work.config.hidden)
        self._name = f"{self._hardware(work.device)} on {socket.gethostname()}"
        self._output, self._checking = LineBuffer(), False
        self._outcomes = self._run(work) if isinstance(work, Assignment) else self._prepare(work)

    def poll(self, seconds: float) -> Update:
        """Works until there is an outcome, or for about `seconds`."""
        deadline = time.monotonic() + seconds
        outcome = next(self._outcomes)
        while outcome is None and time.monotonic() < deadline and not self._output.is_full:
            outcome = next(self._outcomes)
        checking = self._checking
        self._checking = checking and not isinstance(outcome, SlotHealthy)
        return Update(self._name, outcome, self._output.take(whole=outcome is not None), checking)

    def drop(self, assignment: Assignment) -> None:
        """Stop the script of an assignment that is over. Other trainers only run when they are called."""
        if not assignment.config.is_script or not self._worker:
            return
        if self._busy:
            self.close()
        else:
            for _ in self._call(assignment.config, _RELEASE, "release"):
                pass

    def close(self) -> None:
        if self._worker:
            self._worker.end()
        self._worker, self._busy, self._first_memory = None, False, None

    def _hardware(self, device: str) -> str:
        if self._processes > 1:
            return f"the group of {self._processes} processes that begins"
        card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0] if device == "cuda" else None
        return f"GPU {card}" if card else "a slot"

    def _prepare(self, work: Preflight | Preparation) -> Iterator[Outcome | None]:
        if isinstance(work, Preflight):
            yield (yield from self._preflight(work))
        else:
            yield (yield from self._call(work.config, work.pace.for_start(), "prepare", work.config, work.device))

    def _preflight(self, work: Preflight) -> Generator[None, None, Passed | Unfit | Refusal]:
        """Uses a worker of its own, because a failed test may leave the process unable to use the GPU."""
        self.close()
        config, limits = work.config, work.pace.for_preflight()
        reply: Passed | Unfit | Refusal | Failure = yield from self._call(
            config, limits, "preflight", config, work.device
        )
        if isinstance(reply, Passed):
            found = yield from self._call(config, limits, "speed_settings", config, work.device)
            reply = Passed(self._kind, found) if isinstance(found, dict) else Passed(self._kind, {}, _as_failure(found))
        self.close()
        return Unfit(reply.reason) if isinstance(reply, Failure) else reply

    def _admit(self, assignment: Assignment) -> Generator[Outcome | None, None, Assignment | SlotBroken]:
        """The assignment with this node's speed settings. A kind of node that has joined late gets its preflight."""
        settings = assignment.speed_settings.get(self._kind)
        if settings is None and assignment.device != "cpu" and not assignment.config.is_script:
            reply = yield from self._preflight(Preflight(assignment.known_good, assignment.device, assignment.pace))
            if not isinstance(reply, Passed):
                reason = " ".join(reply.problems) if isinstance(reply, Refusal) else reply.reason
                return SlotBroken(Failure("error", reason))
            yield reply
            settings = reply.speed_settings
        return replace(assignment, config=assignment.config.resolving(settings or {}))

    def _run(self, assignment: Assignment) -> Iterator[Outcome | None]:
        yield from self._clear(assignment)
        outcome: Outcome | None = None
        admitted = yield from self._admit(assignment)
        if isinstance(admitted, SlotBroken):
            outcome = admitted
        elif assignment.check_slot:
            outcome = yield from self._check(assignment)
        if isinstance(outcome, SlotHealthy):
            yield outcome
        if isinstance(admitted, Assignment) and not isinstance(outcome, SlotBroken | Outage):
            outcome = yield from self._work(admitted)
        yield outcome
        while isinstance(outcome, SlotBroken):  # a card that was full may be free again later
            self.close()
            until = time.monotonic() + RECHECK_SECONDS
            while time.monotonic() < until:
                time.sleep(_TICK_SECONDS)
                yield None
            outcome = yield from self._check(assignment)
            yield outcome

    def _clear(self, assignment: Assignment) -> Waiting:
        """Free the previous trainer. The worker is reused for its caches, except for a retry or after a memory leak."""
        if assignment.is_retry:
            self.close()
        if not self._worker:
            return
        memory = yield from self._call(assignment.config, _RELEASE, "release")
        if not isinstance(memory, Failure):
            self._first_memory = self._first_memory or memory
            growth = memory - self._first_memory
            if growth > max(_LEAK_BYTES, self._first_memory / 2):
                self.close()

    def _check(self, assignment: Assignment) -> Waiting:
        """Runs the first interval of a setting that has worked before."""
        self._checking = True
        check = replace(assignment, trial_key=SLOT_CHECK, score=None, config=assignment.known_good, start=None)
        pace = check.pace.as_known_good()
        reply = yield from self._start(check, pace.for_start())
        if isinstance(reply, Started):
            reply = yield from self._call(check.config, pace.for_interval(), "advance")
        if isinstance(reply, Evaluation):
            yield from self._call(check.config, _RELEASE, "release")
            return SlotHealthy()
        return SlotBroken(_as_failure(reply)) if isinstance(reply, Divergence | Failure) else reply

    def _work(self, assignment: Assignment) -> Generator[Outcome | None, None, Outcome]:
        """Yields each evaluation, and returns the outcome that ends the assignment."""
        pace = assignment.pace
        reply: Outcome | Started = yield from self._start(assignment, pace.for_start())
        while isinstance(reply, Started | Evaluation):
            if isinstance(reply, Evaluation):
                pace = pace.after(reply)
                yield reply
            limits = pace.for_unknown_work() if assignment.score else pace.for_interval()
            reply = yield from self._call(assignment.config, limits, "advance")
        return reply

    def _start(self, assignment: Assignment, limits: Limits) -> Waiting:
        reply = yield from self._call(assignment.config, limits, "start", assignment)
        if isinstance(reply, Started):
            reply = yield from self._call(assignment.config, limits, "build")
        return reply

    def _call(self, config: PackedConfig, limits: Limits, method: str, *arguments: object) -> Waiting:
        """Returns the worker's reply. A worker that fails is ended: a process cannot recover from a CUDA error."""
        worker = self._worker = self._worker or self._new_worker(config.code.sources)
        watchdog, self._busy = Watchdog(limits, worker.usage), True
        worker.call(method, *arguments)
        while True:
            began = time.monotonic()
            reply = worker.reply(_TICK_SECONDS)
            if reply is None and (stall := watchdog.tick(time.monotonic() - began)):
                if not config.is_script:  # a script's worker only waits, so its stack shows nothing
                    worker.show_stack()
                phase = "an interval" if method == "advance" else "preparing"
                reply = Failure("stall", f"stalled in {phase}: {stall}")
            self._output.add(worker.take_output())
            if reply is not None:
                break
            yield None
        self._busy = False
        if isinstance(reply, Failure) or worker.has_ended:
            self.close()
        return reply
