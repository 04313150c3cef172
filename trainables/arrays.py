"""Images as people hold them, in tensors and arrays of any layout, to our (N, H, W, 1 or 3) uint8. Imports no torch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

ValueRange = tuple[float, float]

_CHANNELS = (1, 3)
_ROUNDING = 0.02


def as_array(images: Any) -> NDArray[Any]:
    """A tensor may be on any device, need gradients, or be in bf16, which numpy lacks."""
    if hasattr(images, "detach"):
        images = images.detach().cpu()
        images = images.float() if images.is_floating_point() else images
    elif getattr(images, "mode", "L") != "L":  # PIL, whose palette would pass for grey levels
        images = images.convert("RGB")
    return np.asarray(images)


def as_batch(images: NDArray[Any]) -> NDArray[Any]:
    """One image or several, with their channels first, last or absent, as (N, H, W, 1 or 3)."""
    shape = images.shape
    if images.ndim == 2:
        return images[None, ..., None]
    if images.ndim == 3:
        if shape[0] not in _CHANNELS and shape[2] not in _CHANNELS:
            return images[..., None]
        images = images[None]
    if images.ndim != 4 or (images.shape[1] in _CHANNELS) == (images.shape[3] in _CHANNELS):
        raise ValueError(f"images must have the shape (N, C, H, W) or (N, H, W, C) with 1 or 3 channels, not {shape}")
    return images.transpose(0, 2, 3, 1) if images.shape[1] in _CHANNELS else images


def batches_of(images: Any) -> Iterator[NDArray[Any]]:
    """Of one tensor or array, or of many. A data loader's pairs count by their images."""
    for item in [images] if hasattr(images, "shape") else images:
        first = item[0] if isinstance(item, tuple | list) else item
        if (array := as_array(first)).size:
            yield as_batch(array)


def evident_range(low: float, high: float) -> ValueRange | None:
    """The range of floats from their extremes, where those leave no doubt.

    Values that are all positive may still come from a tanh, unless they stop just at 0.
    """
    if -1 - _ROUNDING <= low < -0.25 and high <= 1 + _ROUNDING:
        return -1, 1
    if 0 <= low <= _ROUNDING and 0.5 < high <= 1 + _ROUNDING:
        return 0, 1
    return None


def to_uint8(batch: NDArray[Any], value_range: ValueRange) -> NDArray[np.uint8]:
    """Values beyond the range are clipped."""
    if batch.dtype == np.uint8:
        return np.ascontiguousarray(batch)
    low, high = value_range
    scaled = (batch.astype(np.float32) - low) * (255 / (high - low))
    return np.ascontiguousarray(scaled.round().clip(0, 255), dtype=np.uint8)
