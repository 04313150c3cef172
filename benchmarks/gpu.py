"""Checks the trainers on a GPU against the CPU, then times the GAN. Needs no Ray and no download.

python -m benchmarks.gpu [--data FOLDER_OF_CIFAR_10_IMAGES]

Exits with 1 if a check fails.
"""

import argparse
import json
import multiprocessing
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Barrier
from typing import Any

import torch
from PIL import Image

from benchmarks import step
from benchmarks import step_subjects as subjects
from benchmarks.gpu_checks import Check, gan_mae_checks, preflight_checks, sampling_checks, training_checks
from benchmarks.gpu_group import group_checks
from trainables import SettingError
from trainables.gan import GanConfig

PARTS = ("checks", "steps", "sharing", "curves")
# The searches whose baselines get a curve, and the steps between their evaluations in units of --steps.
CURVES = {"resnet_cifar": 20, "resnet_cifar_release": 20, "photos": 200}
_START_SECONDS = 180

Figures = dict[str, Any]


def _all_checks(data: str, device: str, size: Mapping[str, Any]) -> Iterator[Check]:
    small = {"width": min(size["width"], 0.125), "batch_size": min(size["batch_size"], 16), "fake_samples": 64}
    for settings in (subjects.DISTGAN, subjects.SSGAN, subjects.RPGAN):
        for check in training_checks(subjects.resnet(data, **settings, **small), device):
            yield check._replace(name=f"{settings['method']}: {check.name}")
    yield from sampling_checks(subjects.resnet(data, **size), device)
    yield from preflight_checks(subjects.resnet(data, **size), device)
    for check in gan_mae_checks(device):
        yield check._replace(name=f"GAN-MAE: {check.name}")
    for check in group_checks(device):
        yield check._replace(name=f"GAN-MAE in two processes: {check.name}")


def run_checks(data: str, device: str, size: Mapping[str, Any]) -> list[Figures]:
    figures = []
    for check in _all_checks(data, device, size):
        print(f"{'ok' if check.passed else 'FAILED':<7}{check.name}: {check.figure:.2g}", flush=True)
        figures.append(check._asdict() | {"passed": check.passed})
    return figures


def time_steps(data: str, device: str, size: Mapping[str, Any], photos: GanConfig, steps: int) -> Figures:
    """Seconds a step."""
    figures = step.compare(data, device, size, warm_up=min(steps, 5), steps=steps, rounds=3)
    forms = step.forms(device)
    timed = {name: subjects.ours(photos.model_copy(update=choice), device) for name, choice in forms.items()}
    # Whole rounds of the penalties, of which the fourth captures their graph.
    cycle = photos.penalty_every
    figures["photos"] = subjects.step_times(timed, warm_up=min(steps, 5) * cycle, steps=steps * cycle // 2, rounds=3)
    print("The step of photos' baseline")
    for name, seconds in figures["photos"].items():
        print(f"  {name:<15}{seconds * 1000:>10.2f} ms", flush=True)
    return figures


def _one_trial(config: GanConfig, device: str, steps: int, together: Barrier) -> float:
    torch.set_num_threads(1)
    subject = subjects.ours(config, device)
    subject(min(steps, 5))
    together.wait(_START_SECONDS)
    return subjects.seconds(subject, steps)


def throughput(config: GanConfig, device: str, counts: Sequence[int], steps: int) -> Figures:
    """Steps a second, summed over trials that share the device, each in its own process as in a search."""
    print("Dist-GAN + MS, with trials sharing the device")
    forms = {"eager": False, "CUDA graph": True} if device == "cuda" else {"eager": False}
    figures: Figures = {name: {} for name in forms}
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(max(counts), spawn) as pool:
        for name, graph in forms.items():
            form = config.model_copy(update={"cuda_graph": graph})
            for trials in counts:
                together = manager.Barrier(trials)
                runs = [pool.submit(_one_trial, form, device, steps, together) for _ in range(trials)]
                figures[name][trials] = rate = trials * steps / max(run.result() for run in runs)
                print(f"  {name:<12}{trials} at once  {rate:8.1f} steps/s in all", flush=True)
    return figures


def curve(config: GanConfig, device: str, every: int, seconds: float, picture: Path) -> Figures:
    """As much of a full-length run as fits into `seconds`, but at least one interval, and a picture of its samples."""
    objective, trainer = config.objective, config.build(device)
    print(f"{picture.stem}: {objective.name} ({objective.protocol})")
    points: list[Figures] = []
    trained, interval, deadline = 0.0, 0.0, time.perf_counter() + seconds
    while not points or (time.perf_counter() + interval < deadline and trainer.step < config.steps):
        began = time.perf_counter()
        trained += subjects.seconds(trainer.train, min(every, config.steps - trainer.step))
        start = time.perf_counter()
        metrics = trainer.evaluate()
        evaluated, interval = time.perf_counter() - start, time.perf_counter() - began
        points.append({"step": trainer.step, "training_seconds": trained, "evaluation_seconds": evaluated, **metrics})
        timing = f"after {trained:.0f} s, evaluated in {evaluated:.1f} s"
        print(f"  step {trainer.step:>6}  {metrics[objective.name]:.2f}  {timing}", flush=True)
    Image.fromarray(trainer.pictures()["samples"].squeeze()).save(picture)
    return {"objective": objective.name, "protocol": objective.protocol, "points": points}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", metavar="FOLDER", help="images for the curves; without them, there are none")
    parser.add_argument("--out", type=Path, default="runs/gpu", metavar="FOLDER", help="for gpu.json and the samples")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS, help="the parts to run")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    step.add_size_arguments(parser)
    parser.add_argument("--steps", type=int, default=50, help="steps in each timing, and the curves' unit")
    parser.add_argument("--trials", type=int, nargs="+", default=[1, 2, 4], help="how many share the device")
    curves = parser.add_argument_group("curves")
    curves.add_argument("--minutes", type=float, default=9, help="in all; the curves share what the other parts leave")
    curves.add_argument("--features", default="pixels", help="pixels, inception or timm/<model>")
    curves.add_argument("--feature-weights", type=Path, metavar="FILE", help="without it, a network is downloaded")
    curves.add_argument("--feature-size", type=int, help="the side that a timm model sees")
    curves.add_argument("--fake-samples", type=int, default=5000)
    return parser


def _baseline(space: str, data: str, arguments: argparse.Namespace, **settings: Any) -> GanConfig:
    """No larger than --width and --batch-size."""
    config = subjects.baseline(space, data, **settings)
    size = {"width": min(config.width, arguments.width), "batch_size": min(config.batch_size, arguments.batch_size)}
    return config.model_copy(update=size)


def _curve_configs(arguments: argparse.Namespace) -> dict[str, GanConfig]:
    if not arguments.data or "curves" not in arguments.only:
        return {}
    keys = ("features", "feature_weights", "feature_size", "fake_samples")
    settings = {key: getattr(arguments, key) for key in keys}
    configs = {space: _baseline(space, arguments.data, arguments, **settings, cuda_graph=True) for space in CURVES}
    for config in configs.values():
        config.prepare()
    return configs


def _measure(arguments: argparse.Namespace, curves: Mapping[str, GanConfig], began: float) -> Iterator[tuple[str, Any]]:
    device, steps = arguments.device, arguments.steps
    size = {"width": arguments.width, "batch_size": arguments.batch_size}
    with subjects.noise_images() as data:
        if "checks" in arguments.only:
            yield "checks", run_checks(data, device, size)
        if "steps" in arguments.only:
            yield "seconds_a_step", time_steps(data, device, size, _baseline("photos", data, arguments), steps)
        if "sharing" in arguments.only:
            yield "steps_a_second", throughput(subjects.resnet(data, **size), device, arguments.trials, 2 * steps)
    for done, (space, config) in enumerate(curves.items()):
        share = (began + arguments.minutes * 60 - time.perf_counter()) / (len(curves) - done)
        picture = arguments.out / f"{space}.png"
        yield f"{space}_curve", curve(config, device, CURVES[space] * steps, share, picture)


def main(argv: list[str] | None = None) -> int:
    began = time.perf_counter()
    parser = _parser()
    arguments = parser.parse_args(argv)
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("this machine has no GPU. For the CPU's figures, run python -m benchmarks.step")
    try:
        curves = _curve_configs(arguments)
        arguments.out.mkdir(parents=True, exist_ok=True)
    except SettingError as error:
        parser.error(error.cause)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    hardware = torch.cuda.get_device_name() if arguments.device == "cuda" else "CPU"
    print(f"{hardware}, torch {torch.__version__}")

    figures: Figures = {"hardware": hardware, "torch": torch.__version__}
    figures |= {"width": arguments.width, "batch_size": arguments.batch_size, "steps": arguments.steps}
    path = arguments.out / "gpu.json"
    for name, part in _measure(arguments, curves, began):
        figures[name] = part
        path.write_text(json.dumps(figures, indent=1) + "\n")  # after each part, so that a crash loses only its own
    print(f"The figures are in {path}")
    return 0 if all(check["passed"] for check in figures.get("checks", [])) else 1


if __name__ == "__main__":
    sys.exit(main())
