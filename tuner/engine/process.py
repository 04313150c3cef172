"""A `Worker` in a process of its own, which can be watched, ended and replaced while its slot is kept."""

import codecs
import ctypes
import faulthandler
import locale
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NamedTuple

import psutil

from tuner.engine.group.rank import GROUP, Alone, Rank
from tuner.engine.worker import Worker
from tuner.policy.decisions import Failure
from tuner.spec.code import pin
from tuner.support import python_path

CRASHED = "it crashed, or was killed"
OUT_OF_MEMORY = "its machine ran out of memory"
_PR_SET_PDEATHSIG = 1
_PIPE_BYTES = 2**16
_EXIT_SECONDS = 5  # a process that hangs in a driver or on a network drive may not even die
_SHOW_STACK = signal.SIGUSR1


class Usage(NamedTuple):
    """The resources that a worker and its children have used."""

    cpu_seconds: float
    io_bytes: int  # read, written or printed
    memory: int


def _usage(worker: psutil.Process) -> Usage:
    cpu_seconds, io_bytes, memory = 0.0, 0, 0
    with suppress(psutil.Error):
        for process in [worker, *worker.children(recursive=True)]:
            with suppress(psutil.Error):
                times = process.cpu_times()
                cpu_seconds += times.user + times.system + times.children_user + times.children_system
                counters = process.io_counters()
                io_bytes += counters.read_chars + counters.write_chars
                memory += process.memory_info().rss
    return Usage(cpu_seconds, io_bytes, memory)


class WorkerProcess:
    has_ended = False  # only a `WorkerGroup` can end by itself without a failure

    def __init__(
        self,
        sources: dict[str, bytes],
        memory_is_short: Callable[[], bool] = lambda: False,
        variables: Mapping[str, str] | None = None,
        files: Sequence[int] = (),
    ) -> None:
        self._memory_is_short = memory_is_short
        self._connection, theirs = Pipe()
        # We hold the writing end too, or a trainer that redirects its output would leave a pipe that is always ready.
        self._pipe, self._writing_end = os.pipe()
        os.set_blocking(self._pipe, False)
        self._process = psutil.Popen(
            [sys.executable, "-P", "-u", "-m", __name__, str(theirs.fileno())],
            env={**os.environ, **(variables or {}), "PYTHONPATH": os.pathsep.join(sys.path)},
            stdout=self._writing_end,
            stderr=self._writing_end,
            pass_fds=[theirs.fileno(), *files],
            start_new_session=True,  # Ctrl-C is for the driver alone, and the whole group can be ended
        )
        theirs.close()
        self._decoder = codecs.getincrementaldecoder(locale.getpreferredencoding())("replace")
        self._output = ""
        self._send((sources, python_path.users()))

    def _send(self, message: object) -> None:
        with suppress(OSError):  # it has died, as `reply` will find
            self._connection.send(message)

    def call(self, method: str, *arguments: object) -> None:
        self._send((method, arguments, os.getcwd()))  # noqa: PTH109

    def reply(self, seconds: float) -> Any:
        """The reply, or None if there is none yet. A `Failure` if the process has died, or uses too much memory."""
        wait([self._connection, self._pipe], seconds)
        has_died = self._process.poll() is not None
        answered = self._connection.poll()
        self._read_output()  # last, so that it holds all that came before the reply
        if answered:
            with suppress(EOFError, OSError):
                return self._connection.recv()
        # A child of the trainer may hold the connection open, so a closed connection is not the only sign of death.
        if answered or has_died:
            return Failure("crash", CRASHED)
        return Failure("crash", OUT_OF_MEMORY) if self._memory_is_short() and self._is_largest() else None

    def _read_output(self) -> None:
        with suppress(BlockingIOError):
            self._output += self._decoder.decode(os.read(self._pipe, _PIPE_BYTES))

    def take_output(self) -> str:
        output, self._output = self._output, ""
        return output

    def usage(self) -> Usage:
        return _usage(self._process)

    def _is_largest(self) -> bool:
        """Whether this worker, with its children, uses the most memory of all workers on this machine."""
        workers = [item for item in psutil.process_iter(["cmdline"]) if __name__ in (item.info["cmdline"] or ())]
        return bool(workers) and max(workers, key=lambda worker: _usage(worker).memory).pid == self._process.pid

    def show_stack(self) -> None:
        """Add each thread's stack trace to the output."""
        with suppress(psutil.Error):
            self._process.send_signal(_SHOW_STACK)
        time.sleep(0.2)
        self._read_output()

    def end(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(psutil.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._connection.close()
        os.close(self._pipe)
        os.close(self._writing_end)


def _fork_by_default() -> None:
    """Only a fork gives a trainer's data loaders the pinned code, and what cannot be pickled.

    `set_start_method` may be called only once, which is left to the trainer.
    """
    vars(multiprocessing.context._default_context)["_default_context"] = multiprocessing.get_context("fork")


def _serve(connection: Connection) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    faulthandler.enable()
    faulthandler.register(_SHOW_STACK)
    _fork_by_default()
    worker = Worker(Rank() if GROUP in os.environ else Alone())
    with suppress(EOFError):
        sources, users_path = connection.recv()
        os.environ["PYTHONPATH"] = users_path  # ours could break another Python that the trainer starts
        pin(sources)
        while True:
            method, arguments, folder = connection.recv()
            os.chdir(folder)
            connection.send(getattr(worker, method)(*arguments))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv.pop())))
