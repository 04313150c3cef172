"""A running script. What it prints is passed on to our own output."""

import codecs
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from trainables.script import guardian
from trainables.script.readings import Reading, Readings

_CHUNK = 2**16


class ScriptProcess:
    """`on_value` and then `on_exit` are called from a thread. After a signal, the status is 128 plus its number."""

    def __init__(
        self,
        words: list[str],
        folder: Path,
        environment: Mapping[str, str],
        readings: Readings,
        on_value: Callable[[Reading], None],
        on_exit: Callable[[int], None],
    ) -> None:
        self._readings, self._on_value, self._on_exit = readings, on_value, on_exit
        self._orders, theirs = socket.socketpair()
        with theirs:
            self._guardian = psutil.Popen(
                [sys.executable, "-I", "-S", guardian.__file__],
                cwd=folder,
                env=environment,
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,  # two pipes, or a progress bar could land in the middle of a number
                stderr=subprocess.PIPE,
                start_new_session=True,  # so that it survives the end of our process group
            )
        self._orders.sendall(json.dumps(words).encode() + b"\n")
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def memory(self) -> int:
        """In bytes, of all its processes."""
        total = 0
        with suppress(psutil.Error):
            for process in self._guardian.children(recursive=True):
                with suppress(psutil.Error):
                    total += process.memory_full_info().pss
        return total

    def end(self) -> None:
        """Returns once the script and all its children are gone."""
        with suppress(OSError):  # it has ended already
            self._orders.send(b".")
        self._thread.join(guardian.GRACE_SECONDS + 5)  # a process that hangs in a device driver may survive SIGKILL

    def _follow(self) -> None:
        with self._guardian, self._orders:
            try:
                self._read_to_the_end()
            finally:
                self._orders.close()
                status = self._guardian.wait() or 0
                if status < 0:
                    self._kill_orphans()
                self._on_exit(status if status >= 0 else 128 - status)

    def _kill_orphans(self) -> None:
        """Ends the processes in the guardian's session, after the guardian itself was killed."""
        for pid in psutil.pids():
            with suppress(OSError):
                if os.getsid(pid) == self._guardian.pid:
                    os.kill(pid, signal.SIGKILL)

    def _read_to_the_end(self) -> None:
        pipes = [self._guardian.stdout.fileno(), self._guardian.stderr.fileno()]
        decoders = {pipe: codecs.getincrementaldecoder("utf-8")("replace") for pipe in pipes}
        while pipes:
            ready = select.select([*pipes, self._orders.fileno()], [], [])[0]
            if ready == [self._orders.fileno()] and not select.select(pipes, [], [], 0)[0]:
                break  # the guardian was killed, and some orphan holds the pipes open
            for pipe in [pipe for pipe in pipes if pipe in ready]:
                if data := os.read(pipe, _CHUNK):
                    self._pass_on(*self._readings.feed(pipe, decoders[pipe].decode(data)))
                else:
                    pipes.remove(pipe)
        for pipe in decoders:
            self._pass_on(*self._readings.flush(pipe))

    def _pass_on(self, text: str, readings: list[Reading]) -> None:
        for reading in readings:  # first, since writing may have to wait
            self._on_value(reading)
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
