"""Distance against CPU time: photos_cpu's baseline beside Dist-GAN + MS, and that in bf16 beside fp32.

    python -m benchmarks.time_to_quality FOLDER_OF_CIFAR_10_IMAGES [--to FILE.csv]

Each run has one thread. Only the CPU time of training counts, not that of evaluating.
"""

import argparse
import csv
import math
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch

from trainables.gan import GanConfig
from trainables.precision import best_precision
from tuner.spec.load import load

OURS, RIVAL, RIVAL_FP32 = "photos_cpu", "Dist-GAN + MS", "Dist-GAN + MS in fp32"
MEASUREMENT = {"features": "timm/resnet18.a1_in1k", "feature_size": 64, "real_samples": 5000, "fake_samples": 1000}
DISTGAN = {"architecture": "resnet", "width": 0.125, "batch_size": 32, "lr": 2e-3, "ema": 0.05}


class Point(NamedTuple):
    step: int
    seconds: float
    distance: float


def curve(config: GanConfig, evaluations: int) -> list[Point]:
    torch.set_num_threads(1)
    trainer, metric = config.build("cpu"), config.objective.name
    trainer.train(0)  # loads the data
    points, seconds = [], 0.0
    for count in range(1, evaluations + 1):
        began = time.process_time()
        trainer.train(config.steps * count // evaluations - trainer.step)
        seconds += time.process_time() - began
        points.append(Point(trainer.step, seconds, trainer.evaluate()[metric]))
    return points


def seconds_to(goal: float, points: list[Point]) -> float:
    """When the curve first reaches the goal, on a straight line between evaluations; infinite if it never does."""
    if points[0].distance <= goal:
        return points[0].seconds
    for before, after in pairwise(points):
        if after.distance <= goal:
            share = (before.distance - goal) / (before.distance - after.distance)
            return before.seconds + share * (after.seconds - before.seconds)
    return math.inf


def report(curves: dict[str, list[list[Point]]], goal: float) -> None:
    for name, runs in curves.items():
        print(name)
        rows = {
            f"seconds to {goal:g}": [seconds_to(goal, points) for points in runs],
            "seconds in all": [points[-1].seconds for points in runs],
            "best distance": [min(point.distance for point in points) for points in runs],
        }
        for label, values in rows.items():
            print(f"  {label:<18}{''.join(f'{value:8.1f}' for value in values)}   mean {fmean(values):.1f}")
    ours = fmean(seconds_to(goal, points) for points in curves[OURS])
    # A rival's run that never arrives counts with the time that it had, which favours the rival.
    rival = fmean(min(seconds_to(goal, points), points[-1].seconds) for points in curves[RIVAL])
    bound = "at least " if any(seconds_to(goal, points) == math.inf for points in curves[RIVAL]) else ""
    if ours == math.inf:
        print(f"{OURS} never reaches {goal:g} on some seed")
    else:
        print(f"{OURS} is {bound}{rival / ours:.1f}× as fast")


def write(curves: dict[str, list[list[Point]]], path: Path) -> None:
    with path.open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["run", "seed", *Point._fields])
        for name, runs in curves.items():
            for seed, points in enumerate(runs):
                table.writerows([name, seed, step, f"{seconds:.1f}", f"{value:.1f}"] for step, seconds, value in points)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", metavar="FOLDER")
    parser.add_argument("--goal", type=float, default=105, help="the distance to reach (default: 105)")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=4000, help="of photos_cpu's baseline")
    parser.add_argument("--rival-steps", type=int, default=2000, help="of Dist-GAN, whose schedules scale with it")
    parser.add_argument("--evaluations", type=int, default=8, help="of each run")
    parser.add_argument("--features", default=MEASUREMENT["features"])
    parser.add_argument("--to", type=Path, metavar="FILE", help="write the curves as CSV")
    arguments = parser.parse_args(argv)
    common = MEASUREMENT | {"data": arguments.data, "features": arguments.features}
    subjects: dict[str, dict[str, Any]] = {
        OURS: load("photos_cpu").values({}) | {"steps": arguments.steps},
        RIVAL: DISTGAN | {"steps": arguments.rival_steps},
    }
    if best_precision("cpu") == "bf16":
        subjects[RIVAL_FP32] = subjects[RIVAL] | {"precision": "fp32"}
    configs = {
        name: [GanConfig.model_validate(values | common | {"seed": seed}) for seed in range(arguments.seeds)]
        for name, values in subjects.items()
    }
    configs[OURS][0].prepare()
    print(f"{configs[OURS][0].objective.protocol}; {best_precision('cpu')} unless named; one figure a seed", flush=True)
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")) as pool:
        # Seed by seed, so that a change in the machine's load reaches all of them.
        started = {
            (name, seed): pool.submit(curve, configs[name][seed], arguments.evaluations)
            for seed in range(arguments.seeds)
            for name in reversed(configs)
        }
        curves: dict[str, list[list[Point]]] = {name: [] for name in configs}
        for (name, seed), run in started.items():
            points = run.result()
            curves[name].append(points)
            print(f"{name}, seed {seed}:", *(f"{p.distance:.0f} at {p.seconds:.0f} s;" for p in points), flush=True)
    if arguments.to:
        write(curves, arguments.to)
    report(curves, arguments.goal)


if __name__ == "__main__":
    main()
