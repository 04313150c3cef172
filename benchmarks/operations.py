"""Counts what one training step asks of a GPU, in bf16 and at 32 pixels. It runs on a stand-in, and needs no GPU.

python -m benchmarks.operations
"""

import argparse
from typing import Any

from benchmarks import standin
from benchmarks import step_subjects as subjects
from trainables.gan import GanConfig


def count(config: GanConfig, start: int = 0) -> dict[str, float]:
    """The means of a step, over a whole round of RpGAN's penalties."""
    trainer = config.build(standin.DEVICE)
    trainer.step = start
    trainer.train(1)  # which also makes Adam's state
    steps = config.penalty_every if config.method == "rpgan" else 1
    with standin.measured() as usage:
        trainer.train(steps)
    return {
        "operations": usage.operations.total() / steps,
        "casts": usage.operations["_to_copy"] / steps,
        "folds": usage.operations["bmm"] / steps,
        "GFLOP": usage.flops / steps / 1e9,
        "largest kernel": usage.largest_kernel,
    }


def count_baselines(**size: Any) -> dict[str, dict[str, float]]:
    with subjects.noise_images() as data:
        resnet, photos = (
            subjects.baseline(name, data, precision="bf16", **size) for name in ("resnet_cifar", "photos")
        )
        return {
            "resnet_cifar": count(resnet),
            "its last quarter": count(resnet, start=resnet.steps * 3 // 4),
            "photos": count(photos),
        }


def main() -> None:
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    for name, figures in count_baselines().items():
        print(f"{name:<18}" + ", ".join(f"{what} {figure:,.4g}" for what, figure in figures.items()))


if __name__ == "__main__":
    main()
