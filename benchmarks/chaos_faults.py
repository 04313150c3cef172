"""The search that `benchmarks.chaos` disturbs, and the faults that it injects."""

import os
import random
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import optuna
import psutil

from benchmarks import walk, walk_script
from benchmarks.launch import launch, write_spec
from tuner.analysis.result import winner
from tuner.errors import BadInput
from tuner.record.model import Snapshot
from tuner.record.study import sqlite_uri

_SLOTS = 2
_ORPHAN_SECONDS = 10
_PATIENCE_SECONDS = 180
_AS_SCRIPT = {
    "trainer": "script",
    "config": {
        "command": "python walk_script.py --steps {steps} --seed {seed} --out {output}",
        "args": {"x": 0.5, "y": 0.5, "sleep": 0.15, "resumes": True},
        "metric": "distance",
    },
    "search": {"args.x": {"low": 0, "high": 1}, "args.y": {"low": 0, "high": 1}, "args.resumes": [True, False]},
}


def _command(process: psutil.Process) -> list[str]:
    try:
        return process.cmdline()
    except psutil.Error:
        return []


class Target:
    """The search under test. It has more trials than it can finish, until `set_trials` lowers the number."""

    def __init__(self, scratch: Path, seed: int, is_script: bool = False) -> None:
        self.scratch, self.rng, self.is_script = scratch, random.Random(seed), is_script
        self.code = Path(shutil.copy(walk.__file__, scratch))  # a copy, to be edited
        if is_script:
            script = Path(walk_script.__file__).read_text()
            (scratch / "walk_script.py").write_text(script.replace("benchmarks.walk", "walk"))
        self.set_trials(100_000)
        self.driver: psutil.Popen | None = None
        self.start_up_seconds = 0.0
        self.problems: list[str] = []
        self.earlier: list[Snapshot] = []  # the record, each time that the search was down

    def set_trials(self, trials: int) -> None:
        keys = {"steps": 12, "config": {"sleep": 0.15}, "asha": {"grace_steps": 2}, "confirm": {}, "stall_seconds": 4}
        keys |= _AS_SCRIPT if self.is_script else {"trainer": "walk:WalkConfig"}
        self.folder = write_spec(self.scratch, trainer_path=".", trials=trials, **keys)

    def start(self, stdout: int | None = None) -> psutil.Popen:
        if self.driver is None:
            self.driver = launch(self.scratch, _SLOTS, stdout)
        return self.driver

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        driver, deadline = self.start(), time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            if driver.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"waited in vain for {what}:\n{(self.scratch / 'log').read_text()[-3000:]}")
            time.sleep(0.05)

    def await_progress(self) -> None:
        checkpoints, began = self.folder.path / "checkpoints", time.monotonic()
        pattern = "*/1" if self.is_script else "*"  # a script's folder is there before its first value
        before = set(checkpoints.glob(pattern))
        self.wait_for(lambda: set(checkpoints.glob(pattern)) - before, "a new checkpoint")
        self.start_up_seconds = self.start_up_seconds or time.monotonic() - began

    def end(self, status: int, cause: Callable[[psutil.Popen], object]) -> None:
        """Calls `cause`, and checks that the search ends with this status and leaves no process behind."""
        driver = self.start()
        family = driver.children(recursive=True)
        words = [word for process in family for word in _command(process)]
        cause(driver)
        if driver.wait(_PATIENCE_SECONDS) != status:
            self.problems.append(f"the search ended with status {driver.returncode}, not {status}")
        left = psutil.wait_procs(family, _ORPHAN_SECONDS)[1]
        self.problems += [f"{item} outlived its driver" for item in left if item.status() != psutil.STATUS_ZOMBIE]
        self.check_daemons()
        for path in {word.partition("=")[2] for word in words if word.startswith("--temp_dir=")}:
            shutil.rmtree(path, ignore_errors=True)
        with suppress(BadInput):  # nothing is recorded yet
            self.earlier.append(self.folder.read())
        self.driver = None

    def check_daemons(self) -> None:
        """Checks that no daemon of a script survives. Their command lines contain the script's output folder."""
        output = str(self.folder.path / "checkpoints")
        daemons = [item for item in psutil.process_iter() if any(output in word for word in _command(item))]
        left = psutil.wait_procs(daemons, _ORPHAN_SECONDS)[1]
        self.problems += [f"{item} outlived its search" for item in left if _command(item)]

    def study(self) -> optuna.Study:
        return optuna.load_study(study_name="walk", storage=sqlite_uri(self.folder.path / "study.db"))


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _await_any_moment(target: Target) -> None:
    target.await_progress()
    time.sleep(target.rng.uniform(0, 3))


def kill_driver(target: Target) -> None:
    if target.driver is None and target.start_up_seconds and target.rng.random() < 0.5:
        target.start()
        time.sleep(target.rng.uniform(0, target.start_up_seconds))
    else:
        _await_any_moment(target)
    target.end(-signal.SIGKILL, lambda driver: driver.kill())


def kill_worker(target: Target) -> None:
    """The trainer's process, Ray's around it, or any of a script's."""
    _await_any_moment(target)

    def workers() -> list[psutil.Process]:
        return [item for item in target.start().children(recursive=True) if "tuner.engine.process" in _command(item)]

    target.wait_for(workers, "a worker")
    worker = target.rng.choice(workers())
    with suppress(psutil.NoSuchProcess):
        related = [worker, worker.parent() or worker, *worker.children(recursive=True)[:2]]
        _kill([target.rng.choice(related)])


def kill_everything(target: Target) -> None:
    _await_any_moment(target)
    target.end(-signal.SIGKILL, lambda driver: _kill([driver, *driver.children(recursive=True)]))


def _strike(target: Target, place: str, trouble: str) -> psutil.Process:
    """Makes the trainer's method `place` fail once with `trouble`, and returns the worker in which it fails."""
    for old in target.scratch.glob("met-*"):
        old.unlink()
    (target.scratch / "draft").write_text(trouble)
    (target.scratch / "draft").rename(target.scratch / place)
    target.wait_for(lambda: list(target.scratch.glob("met-*")), f"a call of {place}")
    return psutil.Process(int(next(target.scratch.glob("met-*")).name.removeprefix("met-")))


def _costs_a_worker(target: Target, place: str, trouble: str) -> None:
    target.await_progress()
    with suppress(psutil.NoSuchProcess):
        worker = _strike(target, place, trouble)
        target.wait_for(lambda: not worker.is_running(), f"a worker to be replaced after `{trouble}` in {place}")


def _break_machine(target: Target) -> None:
    _await_any_moment(target)
    target.end(1, lambda _: (target.scratch / "broken").touch())
    (target.scratch / "broken").unlink()


def _hang_up(target: Target) -> None:
    _await_any_moment(target)
    target.end(129, lambda driver: driver.send_signal(signal.SIGHUP))


def _stop(target: Target) -> Snapshot:
    if target.driver:
        _hang_up(target)
    return target.folder.read()


def _damage(target: Target, checkpoint: str) -> None:
    folder = target.folder.path / "checkpoints" / checkpoint
    if target.rng.random() < 0.5:
        shutil.rmtree(folder, ignore_errors=True)
    elif (file := folder / ("latest.json" if target.is_script else "gap.json")).exists():
        os.truncate(file, 4)  # gap.json still loads, as another number


def _damage_unfinished(target: Target) -> None:
    while not (running := [trial for trial in _stop(target).trials if trial.evaluations and not trial.ending]):
        target.await_progress()
    for trial in running:
        _damage(target, trial.evaluations[-1].checkpoint)


def _damage_winner(target: Target) -> None:
    won = winner(_stop(target))
    assert won
    _damage(target, won.evaluation.checkpoint)


def _edit_code(target: Target) -> None:
    target.await_progress()
    edited = target.code.read_text().replace("uniform(0.5", "uniform(0.6")
    if target.is_script:
        target.end(1, lambda _: target.code.write_text(edited))
    else:
        target.code.write_text(edited)
        _costs_a_worker(target, "train", "raise")  # so that a worker starts after the edit
        _hang_up(target)
    target.end(2, lambda _: None)
    shutil.copy(walk.__file__, target.code)


def _interrupt_prepare(target: Target) -> None:
    _stop(target)
    _strike(target, "prepare", "hang")
    target.end(130, lambda driver: driver.send_signal(signal.SIGINT))


def _close_output(target: Target) -> None:
    _stop(target)
    target.start(stdout=subprocess.PIPE).stdout.close()
    _await_any_moment(target)


def _enqueue(target: Target) -> None:
    target.await_progress()
    point = {"x": target.rng.random(), "y": target.rng.random()}
    if target.is_script:
        point = {f"args.{key}": value for key, value in point.items()} | {"args.resumes": True}
    target.study().enqueue_trial(point)
    target.wait_for(lambda: any(t.params == point and t.step for t in target.folder.read().trials), "an enqueued point")


def _prune(target: Target) -> None:
    study = target.study()
    while True:
        target.await_progress()
        latest = target.folder.read().trials[-1]
        with suppress(ValueError, optuna.exceptions.UpdateFinishedTrialError):  # it has just ended by itself
            if not latest.reached:
                study.tell(latest.number, state=optuna.trial.TrialState.PRUNED)
                return


Disturbance = Callable[[Target], None]
KILLS: dict[str, Disturbance] = {"driver": kill_driver, "worker": kill_worker, "everything": kill_everything}
FAULTS: dict[str, Disturbance] = {
    "damaged checkpoint": _damage_unfinished,
    "exception": partial(_costs_a_worker, place="train", trouble="raise"),
    "damaged winner": _damage_winner,
    "broken machine": _break_machine,
    "hang in train": partial(_costs_a_worker, place="train", trouble="hang"),
    "Ctrl-C in prepare": _interrupt_prepare,
    "closed output": _close_output,
    "hang in save": partial(_costs_a_worker, place="save", trouble="hang"),
    "enqueue": _enqueue,
    "leak": partial(_costs_a_worker, place="train", trouble="leak"),
    "hang in prepare": partial(_costs_a_worker, place="prepare", trouble="hang"),
    "prune": _prune,
    "edited code": _edit_code,
    "SIGHUP": _hang_up,
}
