"""Whether each sampler learns to keep out of a region in which every trial diverges."""

import argparse
import math
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks.launch import write_spec
from benchmarks.simulate import Simulation
from tuner.record.model import Trial
from tuner.spec.load import load
from tuner.spec.model import Params

OPTIMUM, DIVERGES_ABOVE, SUGGESTIONS = (0.2, 0.3), 0.6, 60


def _distance(params: Params) -> float:
    return math.dist((params["x"], params["y"]), OPTIMUM)


def _curve(trial: Trial, step: int) -> float | None:
    return None if trial.params["x"] > DIVERGES_ABOVE else _distance(trial.params) ** 2 + 1 / step


def measure(sampler: str, seeds: int) -> tuple[float, float]:
    """Over the second half of the suggestions: the share that diverges, and the mean distance from the optimum."""
    late: list[Trial] = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(seeds):
            keys = {"trials": 1 + SUGGESTIONS, "steps": 18, "asha": {"grace_steps": 2}, "config": {"y": 0.8}}
            write_spec(Path(scratch), sampler=sampler, seed=seed, **keys)
            snapshot = Simulation(load(f"{scratch}/walk.yaml"), _curve).run()
            late += snapshot.trials[-SUGGESTIONS // 2 :]
    return fmean(trial.state == "diverged" for trial in late), fmean(_distance(trial.params) for trial in late)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    for sampler in ("random", "curves", "tpe", "cmaes", "gp"):
        share, distance = measure(sampler, seeds)
        print(f"{sampler:7} {share:6.1%} diverge, mean distance from the optimum {distance:.3f}", flush=True)


if __name__ == "__main__":
    main()
