"""Times a step of the ResNet at 32 pixels: SSGAN beside torch-mimicry's, Dist-GAN + MS beside its plain form.

python -m benchmarks.step
"""

import argparse
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from benchmarks import step_subjects as subjects
from trainables.gan import GanConfig
from trainables.precision import use_bf16

Baselines = dict[str, dict[str, subjects.Steps]]  # by precision, then by name


def forms(device: str) -> dict[str, dict[str, Any]]:
    """The settings of each way in which this device can take a step."""
    found: dict[str, dict[str, Any]] = {"fp32": {"precision": "fp32", "cudnn_benchmark": False}}
    if use_bf16("auto", torch.device(device)):
        found["bf16"] = {"precision": "bf16"}
    if device == "cuda":
        found["CUDA graph"] = {"cuda_graph": True}
    return found


def _peer_forms(config: GanConfig, device: str) -> Baselines:
    """torch-mimicry as it is shipped, and with the formats that we use."""
    if not subjects.has_peer():
        print(f"torch-mimicry is not measured: {subjects.INSTALL_PEER}")
        return {}
    found = {
        "fp32": {
            "torch-mimicry": subjects.peer(config, device),
            "torch-mimicry, channels-last": subjects.peer(config, device, channels_last=True),
        }
    }
    if "bf16" in forms(device):
        in_bf16 = subjects.peer(config, device, bf16=True, channels_last=True)
        found["bf16"] = {"torch-mimicry, bf16, channels-last": in_bf16}
    return found


def _plain_form(config: GanConfig, device: str) -> Baselines:
    return {"fp32": {"its plain form": subjects.plain(config, device)}}


def _print_times(times: Mapping[str, float], ours: Iterable[str], baselines: Baselines, device: str) -> None:
    """Each of our forms is compared with the fastest baseline of the same precision."""
    default_precision = "bf16" if "bf16" in forms(device) else "fp32"
    for name, time in times.items():
        line = f"  {name:<36}{time * 1000:>10.1f} ms"
        rivals = baselines.get("fp32" if name == "fp32" else default_precision)
        if name in ours and rivals:
            fastest = min(rivals, key=lambda rival: times[rival])
            line += f"  {times[fastest] / time:.2f}× as fast as {fastest}"
        print(line, flush=True)


def compare(
    data: str, device: str, size: Mapping[str, Any], warm_up: int, steps: int, rounds: int
) -> dict[str, dict[str, float]]:
    """Prints the step time of each form and each baseline. Returns the seconds."""
    ours = forms(device)
    figures = {}
    for method, settings, build_baselines in (
        ("SSGAN", subjects.SSGAN, _peer_forms),
        ("Dist-GAN + MS", subjects.DISTGAN, _plain_form),
    ):
        config = subjects.resnet(data, **settings, **size)
        baselines = build_baselines(config, device)
        timed: dict[str, subjects.Steps] = {}
        for of_one_precision in baselines.values():
            timed |= of_one_precision
        for form, choice in ours.items():
            timed[form] = subjects.ours(config.model_copy(update=choice), device)
        figures[method] = subjects.step_times(timed, warm_up, steps, rounds)
        print(f"{method} step")
        _print_times(figures[method], ours, baselines, device)
    if "bf16" not in ours:
        print("bf16 is not measured: this hardware has no bf16 instructions")
    return figures


def add_size_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--width", type=float, default=1.0, help="default: 1, the paper's")
    parser.add_argument("--batch-size", type=int, default=64, help="default: 64, the paper's")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_size_arguments(parser)
    parser.add_argument("--rounds", type=int, default=3, help="timed steps of each form, after one to warm up")
    arguments = parser.parse_args(argv)
    size = {"width": arguments.width, "batch_size": arguments.batch_size}
    cpu = f"{torch.backends.cpu.get_cpu_capability()} CPU, {torch.get_num_threads()} thread(s)"
    print(f"{cpu}, torch {torch.__version__}, width {arguments.width:g}, batch {arguments.batch_size}", flush=True)
    with subjects.noise_images() as data:
        compare(data, "cpu", size, warm_up=1, steps=1, rounds=arguments.rounds)
    print("On a GPU: not measured here; run python -m benchmarks.gpu")


if __name__ == "__main__":
    main()
