"""The kernel distance, KID (Bińkowski et al., 2018). Unlike the Fréchet distance, few samples do not bias it."""

import torch
from torch import Tensor

_ROWS = 256


def _kernel(a: Tensor, b: Tensor) -> Tensor:
    return (a @ b.T).div_(a.shape[1]).add_(1).pow_(3)


def similarity_between(a: Tensor, b: Tensor) -> float:
    """The kernel's mean over all pairs of one of (N, D) and one of (M, D) points."""
    total = sum(float(_kernel(rows, b).sum(dim=1).sum(dtype=torch.float64)) for rows in a.split(_ROWS))
    return total / (len(a) * len(b))


def similarity_within(points: Tensor) -> float:
    """The kernel's mean over all pairs of two different points."""
    count, width = points.shape
    with_itself = float((points.double().square().sum(dim=1) / width + 1).pow(3).sum())
    return (similarity_between(points, points) * count**2 - with_itself) / (count * (count - 1))


def kernel_distance(real: Tensor, within_real: float, fake: Tensor) -> float:
    """The unbiased estimate of the squared MMD. It is 0 on average for equal distributions, so it may be negative."""
    return within_real + similarity_within(fake) - 2 * similarity_between(real, fake)
