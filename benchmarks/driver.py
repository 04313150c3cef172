"""What the search costs beside training: in the quickstart, over many trials, and with many slots."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import replay_search
from benchmarks.launch import await_success, launch, write_spec
from benchmarks.tables import Table
from tuner.record.folder import Folder
from tuner.record.model import Trial
from tuner.spec.space import Range, Space

_SLOTS = 32


def check() -> None:
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "tuner.run", "quickstart", "--check"], check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
    print(f"--check: {median(seconds):.2f} s, the median of 5")


def _busy(trials: Sequence[Trial], start: float, end: float) -> float:
    """How many slots were training or evaluating, on average."""
    items = [item for trial in trials for item in trial.evaluations]
    overlaps = (min(item.time, end) - max(item.time - item.seconds, start) for item in items)
    return sum(max(0.0, seconds) for seconds in overlaps) / (end - start)


def overhead(folder: Folder) -> None:
    """The workers' time for building, loading, saving and waiting, until the last trial is created."""
    trials = folder.read().trials
    start, end = trials[0].evaluations[0].time, trials[-1].time
    first_result = min(trial.evaluations[0].time for trial in trials if trial.step)
    slots = sum(trial.time < first_result for trial in trials)
    print(f"worker time outside training and evaluation: {1 - _busy(trials, start, end) / slots:.1%}")


def decision() -> None:
    """How long a free slot waits for the policy, once a search has 2,000 trials in eight settings."""
    space: Space = {f"x{index}": Range(low=0.0, high=1.0) for index in range(8)}
    rng = np.random.default_rng(0)
    settings = [dict(zip(space, row.tolist(), strict=True)) for row in rng.random((3000, 8))]
    table = Table("random", space, settings, rng.random((3000, 1)) + 1 / np.arange(1, 25))
    simulation = replay_search.simulation(table, 0, 4, {"max_hours": 10**6}, [])
    intervals, seconds = simulation.intervals(), []
    record = simulation.record
    next(snapshot for snapshot in intervals if len(snapshot.trials) >= 60)
    stopped = [trial for trial in record.snapshot.trials if trial.ending and trial.number]
    for number in range(len(record.snapshot.trials), 2000):  # copies of those, in other places
        changes = {"number": number, "params": settings[number], "settings": settings[number]}
        copy = stopped[number % len(stopped)].model_copy(update=changes)
        record.snapshot = record.snapshot.model_copy(update={"trials": (*record.snapshot.trials, copy)})
    for _ in range(10):  # until each trial's identity has been worked out, as it is in a running search
        next(intervals)
    while len(record.snapshot.trials) < 2015:
        began = time.perf_counter()
        next(intervals)
        seconds.append(time.perf_counter() - began)
    print(
        f"all decisions after one interval, at 2,000 trials: median {median(seconds):.3f} s, most {max(seconds):.3f} s"
    )


def growth(scratch: Path) -> None:
    folder = write_spec(scratch, trials=500, steps=6, asha={"grace_steps": 1}, config={"sleep": 0.05})
    driver, memory = launch(scratch, slots=2), []
    while driver.poll() is None:
        checkpoints = len(list((folder.path / "checkpoints").glob("*")))
        memory.append((time.time(), driver.memory_info().rss, checkpoints))
        time.sleep(0.5)
    await_success(driver, scratch)
    trials = folder.read().trials
    for first, last in ((50, 99), (450, 499)):
        rss = next(rss for when, rss, _ in memory if when >= trials[last].time)
        pace = (trials[last].time - trials[first].time) / (last - first)
        print(f"trials {first}-{last}: one every {pace:.2f} s; driver memory {rss / 2**20:.0f} MB")
    print(f"most checkpoints on disk: {max(count for *_, count in memory)}")


def slots(scratch: Path, interval: float) -> None:
    """Measured from when every slot has delivered an evaluation until the last trial is created."""
    trials = _SLOTS * (6 if interval >= 10 else 10)
    folder = write_spec(scratch, trials=trials, steps=9, asha={"grace_steps": 1}, config={"sleep": interval})
    await_success(launch(scratch, _SLOTS), scratch)
    record = folder.read().trials
    start, end = max(trial.evaluations[0].time for trial in record[:_SLOTS]), record[-1].time
    items = [item for trial in record for item in trial.evaluations]
    rate = sum(start <= item.time <= end for item in items) / (end - start)
    busy = _busy(record, start, end) / _SLOTS
    print(
        f"{_SLOTS} slots, {interval:g} s intervals: {busy:.1%} busy over {end - start:.0f} s, "
        f"{rate:.1f} evaluations a second"
    )


def script(scratch: Path) -> None:
    """The search's overhead per trial (sampling, Ray, the record), on one slot, with a script that only prints."""
    (scratch / "quick.py").write_text("import sys\nprint('fid:', sys.argv[-1])\n")
    alone = []
    for _ in range(20):
        began = time.perf_counter()
        subprocess.run([sys.executable, "quick.py", "1"], cwd=scratch, check=True, capture_output=True)
        alone.append(time.perf_counter() - began)
    keys = {"config": {"command": "python quick.py", "args": {"x": 0.5}}, "search": {"args.x": {"low": 0, "high": 1}}}
    folder = write_spec(scratch, trainer="script", trainer_path=".", trials=60, steps=1, **keys)
    await_success(launch(scratch, slots=1), scratch)
    gaps = np.diff([trial.evaluations[0].time for trial in folder.read().trials]) - median(alone)
    print(f"the script alone: {median(alone):.3f} s")
    print(f"each trial beyond that: median {median(gaps):.3f} s, mean {gaps.mean():.3f} s, most {gaps.max():.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["check", "overhead", "growth", "slots", "decision", "script"])
    parser.add_argument("--folder", help="overhead: a finished search (default: run the quickstart)")
    parser.add_argument("--interval", type=float, default=10, help="slots: seconds between a trial's evaluations")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.measure == "check":
            check()
        elif arguments.measure == "decision":
            decision()
        elif arguments.measure == "growth":
            growth(Path(scratch))
        elif arguments.measure == "script":
            script(Path(scratch))
        elif arguments.measure == "slots":
            slots(Path(scratch), arguments.interval)
        else:
            if not arguments.folder:
                command = [sys.executable, "-m", "tuner.run", "quickstart", "--output", scratch]
                subprocess.run(command, check=True, capture_output=True)
            overhead(Folder(arguments.folder or scratch))


if __name__ == "__main__":
    main()
