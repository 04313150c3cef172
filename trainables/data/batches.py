"""Seeded batches whose only state is a position, so resuming needs nothing but the step."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Order:
    """An endless sequence of indices below `count`: one shuffled pass after another."""

    def __init__(self, count: int, seed: int) -> None:
        self.count = count
        self.seed = seed
        self._epoch = -1
        self._shuffled = np.empty(0, dtype=np.int64)

    def take(self, position: int, length: int) -> NDArray[np.int64]:
        """`length` indices from `position` on."""
        parts = []
        while length:
            epoch, offset = divmod(position, self.count)
            if epoch != self._epoch:
                stream = np.random.SeedSequence(self.seed, spawn_key=(epoch,))
                self._epoch, self._shuffled = epoch, np.random.default_rng(stream).permutation(self.count)
            parts.append(self._shuffled[offset : offset + length])
            position += len(parts[-1])
            length -= len(parts[-1])
        return np.concatenate(parts)


def to_float(pixels: Tensor) -> Tensor:
    """(N, H, W, C) uint8 to (N, C, H, W) in [0, 1], stored channels-last."""
    return pixels.permute(0, 3, 1, 2) / 255


def to_pixels(images: Tensor) -> Tensor:
    """(N, C, H, W) in [0, 1] to (N, H, W, C) uint8."""
    return (images.float() * 255).round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1)
