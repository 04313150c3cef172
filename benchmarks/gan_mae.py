"""What a GAN-MAE step costs against a plain MAE step, in counted FLOPs and in time.

Times ViT-B at 224 pixels on a GPU, and the tiny model at 32 pixels without one. The batch already lies on the device.
"""

import argparse
import statistics
import time
from collections.abc import Sequence

import torch

from trainables.gan_mae import GanMaeConfig
from trainables.gan_mae.architecture import ENCODERS
from trainables.gan_mae.pretraining import PreTraining

WARM_UP_ROUNDS = 2


def measure(config: GanMaeConfig, device: str, rounds: int) -> list[tuple[int, float]]:
    """FLOPs per image and median seconds per step: of MAE, then of GAN-MAE. The two take turns."""
    trainers = [PreTraining(config.model_copy(update={"adversarial": on}), device) for on in (False, True)]
    batches = list(next(trainers[0].batches(range(1))))
    seconds: list[list[float]] = [[], []]
    for _ in range(WARM_UP_ROUNDS + rounds):
        for trainer, taken in zip(trainers, seconds, strict=True):
            start = time.perf_counter()
            trainer.update(0, batches)
            if device == "cuda":
                torch.cuda.synchronize()
            taken.append(time.perf_counter() - start)
    return [
        (trainer.image_flops, statistics.median(taken[WARM_UP_ROUNDS:]))
        for trainer, taken in zip(trainers, seconds, strict=True)
    ]


def main(arguments: Sequence[str] | None = None) -> None:
    gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gan_mae", description=__doc__)
    parser.add_argument("--model", choices=ENCODERS, default="base" if gpu else "tiny")
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=10, help="timed steps of each method")
    options = parser.parse_args(arguments)
    # The digits, enlarged: they need no download, and the cost does not depend on what the pixels show.
    config = GanMaeConfig(
        model=options.model,
        image_size=32 if options.model == "tiny" else 224,
        batch_size=options.batch_size,
        mask_ratio=0.75,
    )
    (mae_flops, mae_seconds), (flops, seconds) = measure(config, "cuda" if gpu else "cpu", options.rounds)
    hardware = torch.cuda.get_device_name() if gpu else f"the CPU, {torch.get_num_threads()} thread(s)"
    print(f"{config.model}, {config.sizes.patches} patches, batch {config.batch_size}, on {hardware}")
    print("| | MAE | GAN-MAE | Ratio |\n|---|---|---|---|")
    print(f"| GFLOPs an image | {mae_flops / 1e9:.4g} | {flops / 1e9:.4g} | {flops / mae_flops:.2f} |")
    print(f"| Seconds a step | {mae_seconds:.3f} | {seconds:.3f} | {seconds / mae_seconds:.2f} |")


if __name__ == "__main__":
    main()
