"""Checks the GAN on a GPU against the CPU, then times it. Needs no Ray and no download.

python -m benchmarks.gpu [--data FOLDER_OF_CIFAR_10_IMAGES]

Exits with 1 if a check fails.
"""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Barrier

import torch

from benchmarks import step
from benchmarks import step_subjects as subjects
from benchmarks.gpu_checks import checks
from trainables import SettingError
from trainables.gan import GanConfig

_START_SECONDS = 180


def _one_trial(config: GanConfig, device: str, steps: int, together: Barrier) -> float:
    torch.set_num_threads(1)
    subject = subjects.ours(config, device)
    subject(min(steps, 5))
    together.wait(_START_SECONDS)
    return subjects.seconds(subject, steps)


def throughput(config: GanConfig, device: str, trials: int, steps: int) -> float:
    """Steps a second, summed over trials that share the device, each in its own process as in a search."""
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(trials, spawn) as pool:
        together = manager.Barrier(trials)
        runs = [pool.submit(_one_trial, config, device, steps, together) for _ in range(trials)]
        return trials * steps / max(run.result() for run in runs)


def curve(config: GanConfig, device: str, every: int, seconds: float) -> None:
    """The start of a full-length run."""
    objective, trainer, start = config.objective, config.build(device), time.monotonic()
    print(f"{objective.name} ({objective.protocol})")
    while trainer.step == 0 or time.monotonic() - start < seconds:
        trainer.train(every)
        print(f"  step {trainer.step:>6}  {trainer.evaluate()[objective.name]:.2f}", flush=True)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", metavar="FOLDER", help="images for the curve; without them, there is none")
    parser.add_argument("--inception", type=Path, metavar="FILE", help="weights for the curve (default: use pixels)")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    step.add_size_arguments(parser)
    parser.add_argument("--steps", type=int, default=50, help="steps in each timing; 10 times as many per evaluation")
    parser.add_argument("--trials", type=int, nargs="+", default=[1, 2, 4], help="how many share the device")
    parser.add_argument("--curve-seconds", type=float, default=120)
    arguments = parser.parse_args(argv)
    device, steps = arguments.device, arguments.steps
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("this machine has no GPU. For the CPU's figures, run python -m benchmarks.step")
    size = {"width": arguments.width, "batch_size": arguments.batch_size}
    features = {"features": "inception", "feature_weights": arguments.inception} if arguments.inception else {}
    real = subjects.resnet(arguments.data, **size, **features, fake_samples=100 * steps) if arguments.data else None
    try:
        if real:
            real.prepare()
    except SettingError as error:
        parser.error(error.cause)
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else 'CPU'}, torch {torch.__version__}")

    passed = True
    with subjects.noise_images() as data:
        small = {"width": min(arguments.width, 0.125), "batch_size": min(arguments.batch_size, 16), "fake_samples": 64}
        for settings in (subjects.DISTGAN, subjects.SSGAN, subjects.RPGAN):
            for name, figure, limit in checks(subjects.resnet(data, **settings, **small), device):
                passed &= figure <= limit
                print(f"{'ok' if figure <= limit else 'FAILED':<7}{settings['method']}: {name}: {figure:.2g}")
        step.compare(data, device, size, warm_up=min(steps, 5), steps=steps, rounds=3)
        print("Dist-GAN + MS, with trials sharing the device")
        for trials in arguments.trials:
            rate = throughput(subjects.resnet(data, **size), device, trials, 2 * steps)
            print(f"  {trials} at once  {rate:8.1f} steps/s in all", flush=True)
    if real:
        curve(real, device, 10 * steps, arguments.curve_seconds)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
