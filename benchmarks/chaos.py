"""Kills a search again and again at random moments, then checks that nothing was lost, doubled or changed."""

import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import optuna
import psutil

from benchmarks.launch import await_success, launch, write_spec
from benchmarks.walk import WalkConfig
from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.record.model import Snapshot, Trial
from tuner.record.study import sqlite_uri
from tuner.views.mlflow import tracking

_SLOTS = 2
_ORPHAN_SECONDS = 10


def _await_checkpoint(driver: psutil.Popen, folder: Folder) -> None:
    checkpoints = folder.path / "checkpoints"
    before = set(checkpoints.glob("*"))
    while driver.poll() is None and not set(checkpoints.glob("*")) - before:
        time.sleep(0.05)


def _victims(driver: psutil.Popen, target: str, rng: random.Random) -> list[psutil.Process]:
    family = driver.children(recursive=True)
    if target != "worker":
        return [driver, *family] if target == "everything" else [driver]
    workers = []
    for process in family:
        with suppress(psutil.Error):
            workers += [process] if "".join(process.cmdline()[:1]).startswith(("ray::walk", "ray::Trainer")) else []
    return rng.sample(workers, min(1, len(workers)))


def _ray_folders(family: list[psutil.Process]) -> set[str]:
    folders = set()
    for process in family:
        with suppress(psutil.Error):
            folders |= {word.partition("=")[2] for word in process.cmdline() if word.startswith("--temp_dir=")}
    return folders


def _undisturbed(trial: Trial) -> list[tuple[int, float]]:
    walk, curve = WalkConfig(**trial.settings | {"sleep": 0}).build("cpu"), []
    for step in range(1, trial.step + 1):
        walk.train(1)
        curve.append((step, walk.evaluate()["distance"]))
    return curve


def disagreements(folder: Folder, earlier: list[Snapshot]) -> Iterator[str]:
    final, client = folder.read(), tracking.connect(folder)
    listed = json.loads(folder.result.read_text())["trials"]
    for name, trials in (("walk", final.trials), ("walk-confirmation", final.runs)):
        study = optuna.load_study(study_name=name, storage=sqlite_uri(folder.path / "study.db")).trials
        experiment = client.get_experiment_by_name(name)
        runs = client.search_runs([experiment.experiment_id], max_results=50_000) if experiment else []
        run_of = {run.data.tags["tuner.uid"]: run for run in runs}
        if not len(trials) == len(study) == len(runs):
            yield f"{name}: {len(study)} trials in the study, but {len(runs)} runs in MLflow"
            continue
        for trial, frozen in zip(trials, study, strict=True):
            run = run_of[trial.uid]
            curves = {
                "the study": sorted(frozen.intermediate_values.items()),
                "MLflow": sorted((m.step, m.value) for m in client.get_metric_history(run.info.run_id, "distance")),
            }
            states = {trial.state, run.data.tags["state"]}
            if name == "walk":
                curves["result.json"] = [tuple(item) for item in listed[trial.number]["history"]]
                states.add(listed[trial.number]["state"])
            yield from (
                f"{trial.label}: differs in {at}" for at, curve in curves.items() if curve != _undisturbed(trial)
            )
            if states not in ({"completed"}, {"stopped"}) or (trial.state == "completed") != (
                trial.step == final.spec.steps
            ):
                yield f"{trial.label}: is {states} at step {trial.step}"
    for trial in (trial for snapshot in earlier for trial in snapshot.everything):
        now = final.latest(trial)
        kept = (now.uid, now.params, now.evaluations[: len(trial.evaluations)], trial.ending and now.ending)
        if kept != (trial.uid, trial.params, trial.evaluations, trial.ending):
            yield f"{trial.label}: something recorded before a kill has changed"


def torment(scratch: Path, kills: int, seed: int) -> list[str]:
    rng, problems, earlier = random.Random(seed), [], []
    trials = 10 + 4 * kills
    folder = write_spec(scratch, trials=trials, steps=12, config={"sleep": 0.15}, asha={"grace_steps": 2}, confirm={})
    dealt: Counter[str] = Counter()
    driver, start_up = launch(scratch, _SLOTS), 0.0
    while dealt.total() < kills:
        target, began = ["driver", "worker", "everything"][dealt.total() % 3], time.monotonic()
        if start_up and target == "driver" and rng.random() < 0.5:  # this driver has just been started
            time.sleep(rng.uniform(0, start_up))
        else:
            _await_checkpoint(driver, folder)
            start_up = start_up or time.monotonic() - began
            time.sleep(rng.uniform(0, 3))
        if driver.poll() is not None:
            return [f"the search ended with status {driver.returncode} after only {dealt.total()} kills"]
        family, victims = driver.children(recursive=True), _victims(driver, target, rng)
        ray_folders = _ray_folders(family)
        for process in victims:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        dealt[target] += bool(victims)
        if target != "worker":
            driver.wait()
            left = psutil.wait_procs(family, _ORPHAN_SECONDS)[1]
            problems += [
                f"{process} outlived its driver" for process in left if process.status() != psutil.STATUS_ZOMBIE
            ]
            for path in ray_folders:
                shutil.rmtree(path, ignore_errors=True)
            with suppress(BadInput):  # nothing is recorded yet
                earlier.append(folder.read())
            driver = launch(scratch, _SLOTS)
    await_success(driver, scratch)
    problems += disagreements(folder, earlier)
    final = folder.read()
    if len(final.trials) != trials:
        problems.append(f"{len(final.trials)} trials ran, not {trials}")
    evaluations = sum(len(trial.evaluations) for trial in final.everything)
    print(f"kills: {dict(dealt)}")
    print(f"{len(final.trials)} trials, {len(final.runs)} confirmation runs, {evaluations} evaluations")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        problems = torment(Path(scratch), arguments.kills, arguments.seed)
    print(*problems, f"{len(problems)} problems", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
