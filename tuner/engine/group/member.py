"""A member manages one worker process of a group, on that worker's machine. None of its calls blocks for long."""

import os
import socket
import tempfile
from collections.abc import Callable
from typing import IO, Any

from tuner.engine.group.placement import Place, is_one_machine
from tuner.engine.group.rank import LISTENER, STORE_FILE, node_scratch
from tuner.engine.process import Usage, WorkerProcess
from tuner.support.files import remove
from tuner.support.network import LOOPBACK

_FOR_THE_FIRST_ALONE = ("prepare", "speed_settings")


class Member:
    _worker: WorkerProcess

    def __init__(self, rank: int, place: Place, memory_is_short: Callable[[], bool] = lambda: False) -> None:
        self._rank, self._place, self._memory_is_short = rank, place, memory_is_short
        self._file: IO[bytes] | None = None
        self._listener: socket.socket | None = None
        self._is_running = self._is_busy = False

    def place(self) -> Place:
        return self._place

    def open_store(self, places: list[Place]) -> dict[str, str]:
        """Open the store in which the next workers find each other. Returns the variables that point to it."""
        if len({place.node for place in places}) == 1:
            # Any user of the machine could write to a port. This file is ours alone, and never left behind.
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            return {STORE_FILE: f"/proc/{os.getpid()}/fd/{self._file.fileno()}"}
        address = LOOPBACK if is_one_machine(places) else self._place.address
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._listener = socket.create_server((address, 0), family=family, backlog=socket.SOMAXCONN)
        return {"MASTER_ADDR": address, "MASTER_PORT": str(self._listener.getsockname()[1])}

    def start(self, sources: dict[str, bytes], variables_by_rank: list[dict[str, str]]) -> None:
        variables, files = variables_by_rank[self._rank], []
        if self._listener:
            files = [self._listener.fileno()]
            variables = variables | {LISTENER: str(self._listener.fileno())}
        self._worker = WorkerProcess(sources, self._memory_is_short, variables, files)
        self._scratch = node_scratch(os.environ | variables)
        self._is_running, self._is_busy = True, False

    def call(self, method: str, arguments: tuple[object, ...]) -> bool:
        """Pass a call to the worker, unless only rank 0 needs it. Returns whether a reply will come."""
        self._is_busy = self._rank == 0 or method not in _FOR_THE_FIRST_ALONE
        if self._is_busy:
            self._worker.call(method, *arguments)
        return self._is_busy

    def poll(self, seconds: float) -> tuple[Any, str]:
        """The reply, if it has just come, and the output."""
        reply = self._worker.reply(seconds) if self._is_busy else None
        if reply is not None:
            self._is_busy = False
        return reply, self._worker.take_output()

    def usage(self) -> Usage:
        """Zero once the worker has replied: the idle threads of many workers could hide that another has stalled."""
        return self._worker.usage() if self._is_busy else Usage(0, 0, 0)

    def show_stack(self) -> None:
        self._worker.show_stack()

    def end(self) -> None:
        if self._is_running:
            self._worker.end()
            remove(self._scratch)
        for store in (self._file, self._listener):
            if store:
                store.close()
        self._is_running, self._file, self._listener = False, None, None
