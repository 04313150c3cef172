"""Runs a script, and ends all its descendants when the script ends, or when the process that started us does.

A process cannot clean up after its own SIGKILL, so this separate program does it. It imports only the standard library,
so that it starts in a few milliseconds.

The first line of standard input is the command. After that, any byte sends SIGTERM to the script, and the end of the
input sends SIGKILL.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

CANNOT_START = 127
GRACE_SECONDS = 2  # between SIGTERM and SIGKILL
_LINGER_SECONDS = 1  # for a child such as `tee` to write its last line
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def _children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):
            _state, parent, *_ = stat.read_bytes().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                found.append(int(stat.parent.name))
    return found


def _clear_up(stopping: threading.Event) -> None:
    """Waits for or kills the remaining descendants. As a subreaper, we are the parent of every orphan."""
    deadline = time.monotonic() + _LINGER_SECONDS
    with suppress(ChildProcessError):  # none is left
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            if stopping.is_set() or time.monotonic() > deadline:
                for child in _children():
                    with suppress(OSError):
                        os.kill(child, signal.SIGKILL)
            time.sleep(0.005)


def _await_stop(script: int, stopping: threading.Event) -> None:
    with suppress(OSError):
        if os.read(0, 1):
            stopping.set()
            os.killpg(script, signal.SIGTERM)
            time.sleep(GRACE_SECONDS)
    stopping.set()
    with suppress(OSError):
        os.killpg(script, signal.SIGKILL)


def main() -> int:
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # Ray's workers block some, which a child inherits
    with open(0, "rb", buffering=0, closefd=False) as orders:
        command = json.loads(orders.readline())
    try:
        script = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            process_group=0,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        return CANNOT_START
    signal.signal(signal.SIGTERM, lambda *_: os.kill(script.pid, signal.SIGKILL))
    stopping = threading.Event()
    threading.Thread(target=_await_stop, args=[script.pid, stopping], daemon=True).start()
    ended, wait_status = os.wait()
    while ended != script.pid:  # an orphan
        ended, wait_status = os.wait()
    _clear_up(stopping)
    status = os.waitstatus_to_exitcode(wait_status)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    os._exit(main())
