"""Starts a real search with the trainer of `benchmarks.walk`."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import psutil

from tuner.record.folder import Folder

_ROOT = Path(__file__).parent.parent


def write_spec(scratch: Path, **keys: Any) -> Folder:
    """Returns the search's output folder."""
    search = {key: {"low": 0, "high": 1} for key in "xy"}
    spec = {"trainer": "benchmarks.walk:WalkConfig", "trainer_path": str(_ROOT), "search": search, "evaluate_every": 1}
    (scratch / "walk.yaml").write_text(json.dumps(spec | keys))
    return Folder(str(scratch / "output"))


def launch(scratch: Path, slots: int, stdout: int | None = None) -> psutil.Popen:
    """Ray is told of `slots` CPUs, whatever the machine has. The stores are the embedded ones."""
    elsewhere = ("MLFLOW_TRACKING_URI", "TUNER_STORAGE", "TUNER_CHECKPOINTS", "RAY_ADDRESS")
    environment = {key: value for key, value in os.environ.items() if key not in elsewhere}
    environment |= {"RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": slots}), "WALK_TROUBLE": str(scratch)}
    command = [sys.executable, "-m", "tuner.run", f"{scratch}/walk.yaml", f"--output={scratch}/output"]
    with (scratch / "log").open("a") as log:
        return psutil.Popen([*command, "--no-dashboard"], cwd=_ROOT, env=environment, stdout=stdout or log, stderr=log)


def await_success(driver: psutil.Popen, scratch: Path) -> None:
    if status := driver.wait():
        raise RuntimeError(f"the search ended with status {status}:\n{(scratch / 'log').read_text()[-3000:]}")
