"""How the report, `tuner.status` and MLflow's catch-up grow from 32 trials to 320, of 300 evaluations each."""

import math
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import optuna
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.replay_search import plan
from trainables import Objective
from tuner.record.folder import Folder
from tuner.record.model import Counts, Ending, Evaluation, Header, Snapshot, Trial
from tuner.record.store import FolderStore
from tuner.record.study import sqlite_uri
from tuner.spec.space import Range, Space
from tuner.support.privacy import keep_local
from tuner.views.mlflow import tracking

_REPEATS = 3
_METRICS = ["loss_d", "loss_g", "reconstruction", "penalty", "rotation_d", "rotation_g", "kid", "precision", "recall"]


def _trial(number: int, keys: list[str], evaluations: int) -> Trial:
    rng = random.Random(number)
    params = {key: rng.random() for key in keys}
    items = []
    for step in range(1, evaluations + 1):
        value = (params["x0"] - 0.2) ** 2 + rng.uniform(1, 1.2) / math.sqrt(step)
        metrics = {name: rng.random() for name in _METRICS} | {"value": value}
        times = {"time": 1e9 + number * evaluations + step, "seconds": 1}
        checkpoint = f"trial-{number}_step-{step}_0"
        items.append(Evaluation(step=step, value=value, metrics=metrics, checkpoint=checkpoint, pictures={}, **times))
    settings, ending = params | {"seed": 0}, Ending(state="completed", time=items[-1].time)
    description = {"number": number, "uid": str(number), "params": params, "settings": settings, "time": 1e9}
    return Trial.model_validate(description | {"evaluations": items, "ending": ending})


def made_up(trials: int, evaluations: int) -> Snapshot:
    """In six settings, with every trial run to its end."""
    space: Space = {f"x{index}": Range(low=0.0, high=1.0) for index in range(6)}
    keys = {"config": dict.fromkeys(space, 0.5), "trials": trials, "asha": False}
    spec, objective = plan("views", space, evaluations, keys).resolved(), Objective("value", "min")
    header = Header(id="0", spec=spec, objective=objective, checkpoints=None, versions={}, first_release=Counts())
    return Snapshot(header=header, trials=tuple(_trial(n, list(space), evaluations) for n in range(trials)), closed="1")


def _store(snapshot: Snapshot, folder: Folder) -> None:
    """A whole trial at once. The record's own two transactions for each evaluation would take many minutes."""
    name = snapshot.spec.name
    with folder.locked():
        folder.claim("run", name, snapshot.header.id)
        folder.record("run", name).begin(snapshot.header, None)
    study = optuna.load_study(study_name=name, storage=sqlite_uri(folder.path / "study.db"))
    study.set_user_attr("closed", snapshot.closed)
    for trial in snapshot.trials:
        data = trial.model_dump()
        notes = {f"evaluation/{item['step']}": item for item in data.pop("evaluations")}
        notes |= {"ending": data.pop("ending"), "trial": data}
        values = {item.step: item.value for item in trial.evaluations}
        study.add_trial(optuna.create_trial(value=min(values.values()), user_attrs=notes, intermediate_values=values))


def _command(name: str, folder: Folder) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", f"tuner.{name}", folder.path], check=True, capture_output=True)
    return time.perf_counter() - began


def _open(page: Path) -> tuple[float, float]:
    """The seconds until it is drawn, and the megabytes of the process that draws it."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        tab.goto(page.as_uri(), timeout=600_000)
        tab.wait_for_function("() => [...document.querySelectorAll('.chart')].every(c => c.querySelector('.trace'))")
        tab.screenshot(timeout=600_000)
        seconds = time.perf_counter() - began
        renderers = [item for item in psutil.Process().children(True) if "--type=renderer" in " ".join(item.cmdline())]
        return seconds, max(item.memory_info().rss for item in renderers) / 1e6


def _measure(scratch: Path, trials: int) -> dict[str, float]:
    folder = Folder(str(scratch / str(trials)))
    _store(made_up(trials, 300), folder)
    found = {
        f"tuner.{name}, s": median(_command(name, folder) for _ in range(_REPEATS)) for name in ("report", "status")
    }
    seconds, megabytes = zip(*(_open(folder.report) for _ in range(_REPEATS)), strict=True)
    sizes = {"its memory, MB": median(megabytes), "its file, MB": folder.report.stat().st_size / 1e6}
    return found | {"opening the report, s": median(seconds)} | sizes


def _catch_up(scratch: Path, trials: int, evaluations: int) -> float:
    """Milliseconds a run, into the embedded database."""
    folder, snapshot = Folder(tempfile.mkdtemp(dir=scratch)), made_up(trials, evaluations)
    client = tracking.connect(folder)
    from tuner.views.mlflow.experiment import Experiment

    experiment = Experiment(client, FolderStore(folder.path), snapshot, "trial", folder)
    began = time.perf_counter()
    for trial in snapshot.trials:
        experiment.mirror(snapshot, trial, interrupted=False)
    experiment.commit(snapshot)
    return 1000 * (time.perf_counter() - began) / trials


def main() -> None:
    keep_local()
    with tempfile.TemporaryDirectory() as scratch:
        for trials, evaluations in ((320, 3), (32, 300)):
            milliseconds = _catch_up(Path(scratch), trials, evaluations)
            print(f"MLflow's catch-up, {trials} runs of {evaluations} evaluations: {milliseconds:.0f} ms a run")
        small, large = (_measure(Path(scratch), trials) for trials in (32, 320))
    for name in small:
        print(f"{name}: {small[name]:.3g} and {large[name]:.3g}, {large[name] / small[name]:.2f} times")


if __name__ == "__main__":
    main()
