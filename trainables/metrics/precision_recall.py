"""Precision and recall of a generator (Kynkäänniemi et al., 2019)."""

import torch
from torch import Tensor

NEIGHBOURS = 3
_ROWS = 1024


def radii(points: Tensor) -> Tensor:
    """Each of (N, D) points' distance to its third nearest neighbour, or its farthest where there are fewer."""
    nearest = min(NEIGHBOURS + 1, len(points))  # the nearest is the point itself
    parts = (torch.cdist(rows, points).topk(nearest, largest=False).values for rows in points.split(_ROWS))
    return torch.cat([distances[:, -1] for distances in parts])


def precision_recall(real: Tensor, real_radii: Tensor, fake: Tensor) -> tuple[float, float]:
    """The share of fakes within some real point's radius, and the share of reals within some fake's."""
    realistic = 0
    covered = torch.zeros(len(real), dtype=torch.bool, device=real.device)
    for rows, reach in zip(fake.split(_ROWS), radii(fake).split(_ROWS), strict=True):
        distances = torch.cdist(rows, real)
        realistic += int(((distances - real_radii).amin(dim=1) <= 0).sum())
        covered |= (distances - reach[:, None]).amin(dim=0) <= 0
    return realistic / len(fake), int(covered.sum()) / len(real)
