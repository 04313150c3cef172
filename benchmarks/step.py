"""Times a step of the ResNet at 32 pixels: SSGAN beside torch-mimicry's, Dist-GAN + MS beside its plain form.

python -m benchmarks.step
"""

import argparse
from collections.abc import Mapping
from typing import Any

import torch

from benchmarks import step_subjects as subjects
from trainables.precision import use_bf16


def compare(data: str, device: str, size: Mapping[str, Any], warm_up: int, steps: int, rounds: int) -> None:
    """Prints each form's step time, and how many times as fast as the baseline it is."""
    forms: dict[str, dict[str, Any]] = {"fp32": {"precision": "fp32"}}
    has_bf16 = use_bf16("auto", torch.device(device))
    if has_bf16:
        forms["bf16"] = {"precision": "bf16"}
    if device == "cuda":
        forms["CUDA graph"] = {"cuda_graph": True}
    for job, settings, baseline, build in (
        ("SSGAN", subjects.SSGAN, "torch-mimicry", subjects.peer),
        ("Dist-GAN + MS", subjects.DISTGAN, "its plain form", subjects.plain),
    ):
        other = build(subjects.resnet(data, **settings, **size), device)
        timed = {baseline: other} if other else {}
        for form, choice in forms.items():
            timed[form] = subjects.ours(subjects.resnet(data, **settings, **size, **choice), device)
        times = subjects.step_times(timed, warm_up, steps, rounds)
        print(f"{job} step against {baseline}")
        for name, time in times.items():
            ratio = f"  {times[baseline] / time:.2f}× as fast" if other and name != baseline else ""
            print(f"  {name:<15}{time * 1000:>10.1f} ms{ratio}")
        if not other:
            print(f"  {baseline:<15}not measured: {subjects.INSTALL_PEER}")
        if not has_bf16:
            print(f"  {'bf16':<15}not measured: this hardware has no bf16 instructions", flush=True)


def add_size_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--width", type=float, default=1.0, help="default: 1, the paper's")
    parser.add_argument("--batch-size", type=int, default=64, help="default: 64, the paper's")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_size_arguments(parser)
    parser.add_argument("--rounds", type=int, default=2, help="timed steps of each form, after one to warm up")
    arguments = parser.parse_args(argv)
    size = {"width": arguments.width, "batch_size": arguments.batch_size}
    cpu = f"{torch.backends.cpu.get_cpu_capability()} CPU, {torch.get_num_threads()} thread(s)"
    print(f"{cpu}, torch {torch.__version__}, width {arguments.width:g}, batch {arguments.batch_size}", flush=True)
    with subjects.noise_images() as data:
        compare(data, "cpu", size, warm_up=1, steps=1, rounds=arguments.rounds)
    print("On a GPU: not measured here; run python -m benchmarks.gpu")


if __name__ == "__main__":
    main()
