"""Which generated images are near-copies of a training image, also mirrored or shifted.

A training image's centre, without a border of an eighth of its side, is compared with every window of that size in the
generated image and in its mirror image. So whatever fills the gap that a shift leaves is never looked at. An image is a
copy if its nearest training image is much nearer than the eighth nearest, and their difference is small beside that
image's own contrast. Both are ratios, so neither needs a scale for the data.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from trainables.data.images import Images

EXAMINED = 256  # the number of generated images from which `memorised` is computed
NEIGHBOUR = 8
# A copy's distance to its original is below both of these fractions:
OF_NEIGHBOUR = 0.4  # of its distance to the `NEIGHBOUR`-th nearest training image
OF_CONTRAST = 0.5  # of the original's distance to its own mean colour
_CANDIDATES = 16
COMPARED_SIDE = 32  # larger images are shrunk to this
_SKETCH_SIDES = {1: 6, 3: 4}  # by the number of channels
_BLOCK = 2**20  # distances at a time, so that they stay in the cache


class Matches(NamedTuple):
    nearest: NDArray[np.int64]  # (N,) each image's nearest training image
    copied: NDArray[np.bool_]  # (N,) whether it is a near-copy of that one

    @property
    def memorised(self) -> float:
        return float(self.copied.mean())


def shrink(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(N, side, side, C) images, at no more than the size at which they are compared."""
    if pixels.shape[1] <= COMPARED_SIDE:
        return pixels
    maps = torch.from_numpy(pixels).permute(0, 3, 1, 2).float()
    small = F.interpolate(maps, COMPARED_SIDE, mode="bilinear", antialias=True)
    # Blurred, since a shift of the large image may be a fraction of a pixel here.
    blurred = F.avg_pool2d(small, 3, stride=1, padding=1, count_include_pad=False)
    return blurred.round().byte().permute(0, 2, 3, 1).numpy()


def _values(pixels: NDArray[np.uint8]) -> Tensor:
    """Centred on 0, so that distances from dot products lose few digits."""
    return torch.from_numpy(shrink(pixels)).float() - 128


class CopyFinder:
    """Picks a few candidates from all training images by small sketches, then compares those pixel by pixel."""

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        self.pixels = pixels
        self.side = min(pixels.shape[1], COMPARED_SIDE)
        self.border = self.side // 8
        self.window = self.side - 2 * self.border
        parts = (_values(pixels[start : start + 256]) for start in range(0, len(pixels), 256))
        sketches = torch.cat([self._sketches(part, range(self.border, self.border + 1)) for part in parts])
        # Duplicates are removed, or a copy of one would be equally near to several neighbours, and so go undetected.
        _, first_places = np.unique(sketches.round(decimals=2).numpy(), axis=0, return_index=True)
        self.distinct = np.sort(first_places)
        self.sketches = sketches[torch.from_numpy(self.distinct)]

    def match(self, images: NDArray[np.uint8]) -> Matches:
        """For (N, side, side, C) images of the training images' size."""
        nearest, copied = [], []
        for start in range(0, len(images), 32):
            values = _values(images[start : start + 32])
            both = torch.stack([values, values.flip(2)], dim=1)
            for image, candidates in zip(both, self._candidates(both), strict=True):
                place, is_copy = self._compare(image, candidates)
                nearest.append(candidates[place])
                copied.append(is_copy)
        return Matches(np.array(nearest), np.array(copied))

    def _sketches(self, values: Tensor, offsets: range) -> Tensor:
        """The sketches of (N, side, side, C) images: each window at a pair of `offsets`, pooled to one short row."""
        cells = _SKETCH_SIDES[values.shape[3]]
        lines = torch.eye(self.side).unfold(1, self.window, 1)[:, list(offsets)]
        pooling = F.adaptive_avg_pool1d(lines, min(cells, self.window))  # side, offset, cell
        return torch.einsum("nhwc,hyi,wxj->nyxijc", values, pooling, pooling).flatten(3).flatten(0, 2)

    def _candidates(self, both: Tensor) -> NDArray[np.int64]:
        """For each image, the training images whose sketches are nearest to one of its windows'."""
        stride = 2 if self.border == 4 else 1  # the sketch of a large window hardly changes over one pixel
        queries = self._sketches(both.flatten(0, 1), range(0, 2 * self.border + 1, stride))
        squares = queries.square().sum(dim=1, keepdim=True)
        gaps = []
        for block in self.sketches.split(max(1, _BLOCK // len(queries))):
            partial = torch.addmm(squares, queries, block.T, alpha=-2).view(len(both), -1, len(block))
            gaps.append(partial.amin(dim=1) + block.square().sum(dim=1))
        places = torch.cat(gaps, dim=1).topk(min(_CANDIDATES, len(self.distinct)), largest=False).indices
        return self.distinct[np.asarray(places, np.int64)]

    def _compare(self, both: Tensor, candidates: NDArray[np.int64]) -> tuple[int, bool]:
        """Which candidate's centre is nearest to a window of the image or its mirror, and whether that is a copy."""
        inner = slice(self.border, self.border + self.window)
        centres = _values(self.pixels[candidates])[:, inner, inner]
        windows = both.unfold(1, self.window, 1).unfold(2, self.window, 1).movedim(3, 5).flatten(3).flatten(0, 2)
        distances, order = torch.cdist(windows, centres.flatten(1)).amin(dim=0).sort()
        original = centres[order[0]]
        # One grey level at least, so that a plain image can be copied too.
        contrast = (original - original.mean(dim=(0, 1))).abs().clamp(min=1).norm()
        limit = min(OF_NEIGHBOUR * float(distances[:NEIGHBOUR][-1]), OF_CONTRAST * float(contrast))
        return int(order[0]), float(distances[0]) < limit


_latest: dict[str, CopyFinder] = {}


def finder_for(images: Images) -> CopyFinder:
    """Kept for the process, as a worker runs one trial after another on the same images."""
    if images.digest not in _latest:
        _latest.clear()
        _latest[images.digest] = CopyFinder(images.pixels)
    return _latest[images.digest]
