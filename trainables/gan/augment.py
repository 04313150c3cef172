"""Differentiable augmentation (Zhao et al., 2020) of every input of D, so that D cannot memorise a small dataset.

It only shifts. Rotation would interfere with the rotation task, and mirroring is the setting `flip`.
"""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from trainables.gan.layers import gather_pixels

GREY = 0.5


def reach(side: int) -> int:
    """The longest shift, in pixels."""
    return side // 8


def draw_shifts(rng: np.random.Generator, shape: tuple[int, ...], side: int, probability: float) -> NDArray[np.int64]:
    """(*shape, 2) shifts in rows and columns, each pair 0 unless it is drawn with `probability`."""
    shifts = rng.integers(-reach(side), reach(side), size=(*shape, 2), endpoint=True)
    return shifts * (rng.random((*shape, 1)) < probability)


@cache
def _unshifted(side: int, device: torch.device) -> Tensor:
    """The places of an image's pixels within its padded form, counted row by row."""
    border = reach(side)
    inner = torch.arange(border, border + side, device=device)
    return (inner[:, None] * (side + 2 * border) + inner).flatten()


def augment(images: Tensor, shifts: Tensor) -> Tensor:
    """Moves each of (N, C, side, side) images down and right by its (N, 2) shift, and fills the gap with grey."""
    side = images.shape[2]
    padded = F.pad(images, [reach(side)] * 4, value=GREY)
    offsets = torch.add(shifts[:, 1:], shifts[:, :1], alpha=padded.shape[3])
    return gather_pixels(padded, _unshifted(side, images.device) - offsets, side)
