"""The GAN behind the trainer interface."""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from trainables.checkpoint import load_checkpoint, save_checkpoint
from trainables.data.batches import Order, to_float, to_pixels
from trainables.gan.config import GanConfig
from trainables.gan.draws import Stream, draw_noise, generator_for
from trainables.gan.ema import Average
from trainables.gan.evaluation import Evaluator
from trainables.gan.export import with_fixed_statistics
from trainables.gan.fast import accelerate
from trainables.gan.kernels import lay_out
from trainables.gan.loop import Loop
from trainables.gan.networks import Networks
from trainables.gan.pretrained import load_pretrained
from trainables.gan.rotation import TURNS, released_mixture, rotate
from trainables.pictures import grid
from trainables.precision import full_precision
from trainables.protocol import Diverged

PICTURED = 64
PAIRED = 32
CALIBRATION_IMAGES = 2048


class GanTrainer:
    """Loads the data only when it is needed, so a checkpoint alone is enough to sample and export."""

    def __init__(self, config: GanConfig, device: str) -> None:
        self.config = config
        self.device = device
        self.step = 0
        self.evaluator = Evaluator(config, device)
        self._loop: Loop | None = None
        self._moments: dict[str, Any] = {}

    @cached_property
    def networks(self) -> Networks:
        networks = Networks(self.config, *self.evaluator.images.pixels.shape[2:])
        if self.config.pretrained:
            load_pretrained(networks, self.config.pretrained)
        return self._placed(networks)

    @cached_property
    def average(self) -> Average | None:
        return self._new_average()

    @property
    def generator(self) -> nn.Module:
        """The one that is scored, sampled and exported."""
        return self.average.generator if self.average else self.networks.generator

    @property
    def loop(self) -> Loop:
        if self._loop is None:
            pixels = torch.from_numpy(self.evaluator.images.pixels)
            self._loop = Loop(self.config.without_auto(self.device), self.networks, self.average, pixels)
            self._loop.restore(self._moments)
            self._moments = {}
        return self._loop

    def train(self, steps: int) -> dict[str, float]:
        losses = self.loop.run(self.step, steps)
        self.step += steps
        return losses

    def evaluate(self) -> dict[str, float]:
        return self._measure(self.generator, Stream.EVALUATION, self.config.seed)

    def evaluate_raw(self) -> dict[str, float] | None:
        return self._measure(self.networks.generator, Stream.EVALUATION, self.config.seed) if self.average else None

    def rescore(self, seed: int) -> dict[str, float]:
        return self._measure(self.generator, Stream.RESCORING, seed)

    def sample(self, count: int, seed: int) -> Iterator[NDArray[np.uint8]]:
        return self._generate(self.generator, count, Stream.SAMPLING, seed)

    def pictures(self) -> dict[str, NDArray[np.uint8]]:
        """The four panels of Figures 5 and 6, and pairs of a sample and its nearest training image."""
        pixels = self.evaluator.images.pixels
        samples = np.concatenate(list(self._generate(self.generator, PICTURED, Stream.EVALUATION, self.config.seed)))
        reals = pixels[Order(len(pixels), 0).take(0, PICTURED)]
        real, fake = to_float(torch.from_numpy(reals)), to_float(torch.from_numpy(samples))
        picks = torch.from_numpy(Order((TURNS + 1) * PICTURED, 0).take(0, PICTURED))
        rotated = to_pixels(rotate(real, torch.arange(PICTURED) % TURNS)).numpy()
        mixed = to_pixels(released_mixture(real, fake, picks)).numpy()
        pairs = np.concatenate([samples[:PAIRED], self.evaluator.nearest(samples[:PAIRED])], axis=2)
        panels = {"samples": samples, "real": reals, "rotated": rotated, "mixed": mixed}
        return {name: grid(images) for name, images in panels.items()} | {"nearest": grid(pairs, columns=4)}

    def export(self) -> tuple[nn.Module, Tensor]:
        """The generator, from (N, 128) noise uniform in [−1, 1] to (N, C, H, W) images in [0, 1]."""
        size = self.config.batch_size
        batches = math.ceil(CALIBRATION_IMAGES / size)
        noise = torch.from_numpy(draw_noise(generator_for(Stream.EXPORT, 0), batches, size))
        return with_fixed_statistics(self.generator, noise), noise[0, :2].clone()

    def save(self, directory: Path) -> None:
        state = {
            "step": self.step,
            "side": self.networks.side,
            "channels": self.networks.channels,
            "networks": _weights(self.networks),
            "adam": self._loop.moments() if self._loop else self._moments,
        }
        if self.average:
            state["average"] = _weights(self.average.generator)
        save_checkpoint(directory, state)

    def load(self, directory: Path) -> None:
        state = load_checkpoint(directory)
        networks = Networks(self.config, state["side"], state["channels"])
        networks.load_state_dict(state["networks"])
        self.networks = self._placed(networks)
        self.average = self._new_average()
        if self.average and "average" in state:
            self.average.generator.load_state_dict(state["average"])
        self.step, self._loop, self._moments = state["step"], None, state["adam"]

    def _placed(self, networks: Networks) -> Networks:
        lay_out(networks)
        return networks.to(self.device)

    def _new_average(self) -> Average | None:
        return Average(self.networks.generator, self.config.ema) if self.config.ema else None

    def _measure(self, generator: nn.Module, stream: Stream, seed: int) -> dict[str, float]:
        metrics = self.evaluator.score(self._generate(generator, self.config.fake_samples, stream, seed))
        if self.config.probe:
            discriminator = accelerate(self.networks.discriminator, self.config.batch_size)
            metrics["probe_accuracy"] = self.evaluator.probe(discriminator)
        return metrics

    @torch.no_grad()
    def _generate(self, generator: nn.Module, count: int, stream: Stream, seed: int) -> Iterator[NDArray[np.uint8]]:
        """In fp32, and always in whole batches: an image depends on its batch's statistics."""
        rng, size = generator_for(stream, seed), self.config.batch_size
        generator = accelerate(generator, size)
        for start in range(0, count, size):
            with full_precision():
                images = generator(torch.from_numpy(draw_noise(rng, size)).to(self.device))
            if not images.isfinite().all():
                raise Diverged(f"the generator's images are not finite at step {self.step}")
            yield to_pixels(images[: count - start]).contiguous().cpu().numpy()


def _weights(network: nn.Module) -> dict[str, Tensor]:
    """In torch's usual order in memory, which other programs expect."""
    return {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
