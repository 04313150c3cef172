"""Everything random in a run, as a function of seed and step: the same on every device, with no state to save."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainables.data.batches import Order, to_float
from trainables.gan.augment import draw_shifts
from trainables.gan.config import GanConfig
from trainables.gan.networks import LATENT
from trainables.gan.rotation import TURNS


class Stream(IntEnum):
    """The uses of a seed. Each gets independent noise."""

    TRAINING = 0
    EVALUATION = 1
    RESCORING = 2
    SAMPLING = 3
    EXPORT = 4


def generator_for(stream: Stream, seed: int, step: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, step)))


def draw_noise(rng: np.random.Generator, *shape: int) -> NDArray[np.float32]:
    return rng.random((*shape, LATENT), dtype=np.float32) * np.float32(2) - np.float32(1)


class Batch(NamedTuple):
    """What one update reads."""

    real: Tensor  # (N, C, H, W)
    noise: Tensor  # (N, 128)
    mix: Tensor  # (N,) where the penalty's interpolates lie between real and fake
    turns: Tensor  # (N,) quarter turns, of which the first N // 4 are 0
    picks: Tensor  # the released code's choice among 4N rotated reals and N fakes
    shifts: Tensor  # (N, 2) the augmentation, which the i-th real and the i-th fake share


class Draws:
    """The batches of one step at a time, in buffers that stay in place on the device."""

    def __init__(self, config: GanConfig, pixels: Tensor, updates: int, device: torch.device | str = "cpu") -> None:
        self.config = config
        self.order = Order(len(pixels), config.seed)
        self.shape = (updates, config.batch_size)
        self.streamed = None if fits_on(torch.device(device), pixels.nbytes) else pixels.numpy()
        # On the device: all images, or else those of this step.
        step_shape = (updates * config.batch_size, *pixels.shape[1:])
        self.pixels = (pixels if self.streamed is None else pixels.new_zeros(step_shape)).to(device)
        self.integers = torch.zeros(4, *self.shape, dtype=torch.int64, device=device)
        self.noise = torch.zeros(*self.shape, LATENT, device=device)
        self.mix = torch.zeros(self.shape, device=device)
        self.shifts = torch.zeros(*self.shape, 2, dtype=torch.int64, device=device)

    def move_to(self, step: int) -> None:
        rng = generator_for(Stream.TRAINING, self.config.seed, step)
        updates, count = self.shape
        indices = self.order.take(step * updates * count, updates * count).reshape(self.shape)
        if self.streamed is not None:
            upload(self.pixels, self.streamed[indices.ravel()])
            indices = np.arange(indices.size).reshape(self.shape)
        # A batch is in random order, so turning each quarter its own way gives every image a uniform rotation.
        turns = rng.integers(TURNS, size=self.shape)
        turns[:, : count - count % TURNS] = np.arange(TURNS).repeat(count // TURNS)
        picks = rng.random((updates, (TURNS + 1) * count)).argsort()[:, :count]
        flips = rng.integers(2, size=self.shape)
        upload(self.integers, np.stack([indices, flips, turns, picks]))
        upload(self.noise, draw_noise(rng, *self.shape))
        upload(self.mix, rng.random(self.shape, dtype=np.float32))
        if self.config.augment:  # last, so that it changes no other draw
            upload(self.shifts, draw_shifts(rng, self.shape, self.pixels.shape[1], float(self.config.augment)))

    def batch(self, update: int) -> Batch:
        indices, flips, turns, picks = self.integers[:, update]
        pixels = self.pixels.index_select(0, indices)
        if self.config.flip:
            pixels = torch.where(flips.bool().view(-1, 1, 1, 1), pixels.flip(2), pixels)
        return Batch(to_float(pixels), self.noise[update], self.mix[update], turns, picks, self.shifts[update])


def fits_on(device: torch.device, size: int) -> bool:
    """Whether that many bytes of images leave most of the GPU's memory to the networks and to other trials."""
    return device.type != "cuda" or size <= torch.cuda.mem_get_info(device)[0] // 8


def upload(target: Tensor, values: NDArray[np.generic]) -> None:
    """From pinned memory, a copy to the GPU does not wait for the work queued there."""
    source = torch.from_numpy(values)
    target.copy_(source.pin_memory() if target.is_cuda else source, non_blocking=True)
