"""What `test_standin.py` runs in the process that has the stand-in accelerator."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks import operations, standin
from benchmarks.standin import DEVICE
from trainables import CanRescore, CanSample, HasPictures
from trainables.gan.methods.distgan import DistGan


@patch("trainables.metrics.probe.ITERATIONS", 3)  # each operation is slow here
@patch("trainables.gan.trainer.CALIBRATION_IMAGES", 18)
def whole_life(config):
    """What a search does with a trainer, beside the same on the CPU."""
    config.preflight(DEVICE)
    config.prepare()
    first, resumed, on_cpu = config.build(DEVICE), config.build(DEVICE), config.build("cpu")
    seen = {"losses": (first.train(1), on_cpu.train(1))}
    with tempfile.TemporaryDirectory() as folder:
        first.save(Path(folder))
        resumed.load(Path(folder))
    resumed.train(1)
    with standin.measured() as usage:
        last = resumed.train(2)
    first.train(1)
    seen |= {"waits": usage.waits, "resumed": (last, first.train(2))}
    with tempfile.TemporaryDirectory() as folder:
        resumed.save(Path(folder))
        on_cpu.load(Path(folder))
    seen["metrics"] = resumed.evaluate(), on_cpu.evaluate()
    if isinstance(resumed, CanRescore):
        seen["rescored"] = resumed.rescore(1), on_cpu.rescore(1)
    arrays = [[], []]
    for trainer, made in zip((resumed, on_cpu), arrays, strict=True):
        module, example = trainer.export()
        made.append(module(example).numpy() * 255)
        made += trainer.sample(3, 0) if isinstance(trainer, CanSample) else []
        made += trainer.pictures().values() if isinstance(trainer, HasPictures) else []
    seen["differing"] = max((np.abs(a.astype(float) - b) > 1).mean() for a, b in zip(*arrays, strict=True))
    return seen


def train_with_images(config, fitting):
    with patch("trainables.gan.draws.fits_on", return_value=fitting):
        trainer = config.build(DEVICE)
        trainer.train(1)
    with standin.measured() as usage:
        losses = trainer.train(2)
    return {"losses": losses, "waits": usage.waits, "images on the card": len(trainer.loop.draws.pixels)}


def train_with_noise_left_on_the_host(config):
    generator = DistGan.generator
    with patch.object(
        DistGan, "generator", lambda self, batch: generator(self, batch._replace(noise=batch.noise.cpu()))
    ):
        config.build(DEVICE).train(1)


def train_with_contiguous_moments(config):
    trainer = config.build(DEVICE)
    trainer.train(1)
    for state in trainer.loop.optimisers["generator"].state.values():
        state["exp_avg"] = state["exp_avg"].contiguous()
    trainer.train(1)


def waits_of(code):
    tensor = torch.arange(4.0).to(DEVICE)
    with standin.measured() as usage:
        eval(code, {"x": tensor, "torch": torch})
    return usage.waits


def peak_bytes(config):
    config.prepare()
    trainer = config.build(DEVICE)
    trainer.train(1)
    with standin.measured() as usage:
        trainer.train(1)
    return usage.peak_bytes


def count_baselines():
    return operations.count_baselines(width=1 / 32, batch_size=4)
