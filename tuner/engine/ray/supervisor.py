"""Runs a local Ray for as long as the driver lives, then removes every trace of it.

The driver holds this process's standard input, so it closes even if the driver is killed. Without this, Ray's
workers would outlive a killed driver by seconds, and its agents by a minute.
"""

import ctypes
import json
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from tuner.support.limits import usable_cpus
from tuner.support.privacy import hide_home

_PR_SET_CHILD_SUBREAPER = 36
_OBJECT_STORE_BYTES = 128 * 2**20  # only metrics pass through it


@contextmanager
def contained() -> Iterator[Path]:
    """A short, private scratch folder and a hidden HOME for Ray's services, which all end with the block."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans stay our descendants, so they can be found
    # Ray's sockets lie below it, and their paths are limited to about 100 characters.
    private = Path(tempfile.mkdtemp(prefix="tuner-", dir=None if len(tempfile.gettempdir()) < 18 else "/tmp"))
    try:
        hide_home(private)
        os.environ.setdefault("RAY_memory_usage_threshold", "0.98")  # so that our slots act first, at 0.95
        yield private / "r"  # Ray opens the folder that it is given to all users, but not the one above
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for _ in range(5):
            descendants = psutil.Process().children(recursive=True)
            for process in descendants:
                with suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(descendants, timeout=1)
        shutil.rmtree(private, ignore_errors=True)


def _serve(scratch: Path, ended: threading.Event, channel: int) -> None:
    try:
        import ray

        from tuner.engine.ray.internals import core_service_died

        context: Any = ray.init(
            address="local",
            num_cpus=usable_cpus(),
            include_dashboard=None if "dashboard" in sys.argv else False,  # None: go on if it cannot start
            dashboard_host="127.0.0.1",
            object_store_memory=_OBJECT_STORE_BYTES,
            log_to_driver=False,
            _temp_dir=str(scratch),
        )
        found = {"address": context.address_info["gcs_address"], "dashboard": context.dashboard_url}
        os.write(channel, json.dumps(found).encode() + b"\n")
        while not core_service_died():
            ended.wait(0.5)
    except Exception as error:
        os.write(channel, json.dumps({"error": str(error)}).encode() + b"\n")
    finally:
        # This tells the driver, which then ends us. A driver that lost Ray's GCS mid-call would hang, and Ray abort it.
        os.close(channel)


def _await_driver(ended: threading.Event) -> None:
    os.read(0, 1)
    ended.set()


def main() -> None:
    ended = threading.Event()
    channel = os.dup(1)
    os.dup2(2, 1)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with contained() as scratch:
            threading.Thread(target=_await_driver, args=[ended], daemon=True).start()
            threading.Thread(target=_serve, args=[scratch, ended, channel], daemon=True).start()
            ended.wait()
    finally:
        os._exit(0)  # Ray's own exit hooks would wait for the services that have just been ended


if __name__ == "__main__":
    main()
