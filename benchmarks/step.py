"""Times a step of the ResNet at 32 pixels: SSGAN beside torch-mimicry's, Dist-GAN + MS beside its plain form.

python -m benchmarks.step
"""

import argparse
from collections.abc import Mapping
from typing import Any

import torch

from benchmarks import step_subjects as subjects
from trainables.precision import use_bf16


def forms(device: str) -> dict[str, dict[str, Any]]:
    """The settings of each way in which this device can take a step."""
    found: dict[str, dict[str, Any]] = {"fp32": {"precision": "fp32", "cudnn_benchmark": False}}
    if use_bf16("auto", torch.device(device)):
        found["bf16"] = {"precision": "bf16"}
    if device == "cuda":
        found["CUDA graph"] = {"cuda_graph": True}
    return found


def compare(
    data: str, device: str, size: Mapping[str, Any], warm_up: int, steps: int, rounds: int
) -> dict[str, dict[str, float]]:
    """Prints each form's step time, and how many times as fast as the baseline it is. Returns the seconds."""
    ours = forms(device)
    figures = {}
    for job, settings, baseline, build in (
        ("SSGAN", subjects.SSGAN, "torch-mimicry", subjects.peer),
        ("Dist-GAN + MS", subjects.DISTGAN, "its plain form", subjects.plain),
    ):
        config = subjects.resnet(data, **settings, **size)
        other = build(config, device)
        timed = {baseline: other} if other else {}
        if build is subjects.peer and device == "cuda" and "bf16" in ours:
            in_bf16 = subjects.peer(config, device, bf16=True)
            timed |= {"the same, bf16": in_bf16} if in_bf16 else {}
        for form, choice in ours.items():
            timed[form] = subjects.ours(config.model_copy(update=choice), device)
        figures[job] = times = subjects.step_times(timed, warm_up, steps, rounds)
        print(f"{job} step against {baseline}")
        for name, time in times.items():
            ratio = f"  {times[baseline] / time:.2f}× as fast" if other and name != baseline else ""
            print(f"  {name:<15}{time * 1000:>10.1f} ms{ratio}")
        if not other:
            print(f"  {baseline:<15}not measured: {subjects.INSTALL_PEER}")
        if "bf16" not in ours:
            print(f"  {'bf16':<15}not measured: this hardware has no bf16 instructions", flush=True)
    return figures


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
