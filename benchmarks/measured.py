"""A whole command's time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

_ROOT = Path(__file__).parent.parent


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # the most that its first process had resident
    output: str


def measure(arguments: list[str], **variables: str) -> Measured:
    """Runs Python with these arguments. `ru_maxrss` would include this process's own memory."""
    environment = os.environ | {"PYTHONPATH": str(_ROOT)} | variables
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, peak = time.perf_counter(), 0
        process = subprocess.Popen([sys.executable, *arguments], env=environment, stdout=output, stderr=errors)
        while process.poll() is None:
            peak = max(peak, _peak_bytes(process.pid))
            time.sleep(0.01)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{arguments} ended with status {process.returncode}:\n{errors.read()[-3000:]}")
        return Measured(seconds, peak / 1e6, output.read())


def _peak_bytes(process: int) -> int:
    fields = Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()
    return int(fields[0]) * 1024 if fields else 0
