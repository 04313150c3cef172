"""Converts tensors and arrays of any layout to (N, H, W, 1 or 3) uint8 images. It does not import torch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainables.pictures import grid

ValueRange = tuple[float, float]

_CHANNELS = (1, 3)
_ROUNDING = 0.02
_ON_A_GRID = 64


def as_array(images: Any) -> NDArray[Any]:
    """A tensor may be on any device, need gradients, or be in bf16, which numpy lacks."""
    if hasattr(images, "detach"):
        images = images.detach().cpu()
        images = images.float() if images.is_floating_point() else images
    elif getattr(images, "mode", "L") != "L":  # a PIL image; palette indices would otherwise be read as grey levels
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
    """The batches in one tensor or array, or in an iterable of them. Of an (images, labels) pair, only the images."""
    for item in [images] if hasattr(images, "shape") else images:
        first = item[0] if isinstance(item, tuple | list) else item
        if (array := as_array(first)).size:
            yield as_batch(array)


def evident_range(low: float, high: float) -> ValueRange | None:
    """The range of float images, if their minimum and maximum leave no doubt about it.

    Values that are all positive may still come from a tanh, unless their minimum is almost exactly 0.
    """
    if -1 - _ROUNDING <= low < -0.25 and high <= 1 + _ROUNDING:
        return -1, 1
    if 0 <= low <= _ROUNDING and 0.5 < high <= 1 + _ROUNDING:
        return 0, 1
    return None


def _guessed_range(batch: NDArray[Any]) -> ValueRange:
    if batch.min() < -0.25:
        return -1, 1
    return (0, 255) if batch.max() > 2 else (0, 1)


def as_picture(picture: Any) -> NDArray[np.uint8]:
    """One image, or several on a grid. It is only for display, so its range of values may be guessed."""
    if isinstance(picture, list | tuple):
        batch = np.concatenate(list(batches_of(picture)))
    elif (array := as_array(picture)).ndim == 3 and array.shape[2] <= 4:
        channels = 3 if array.shape[2] > 2 else 1  # without alpha
        batch = array[None, ..., :channels]
    else:
        batch = as_batch(array)
    if not np.isfinite(batch).all():
        raise ValueError("it holds NaN or infinity")
    images = to_uint8(batch, _guessed_range(batch))
    return images[0] if len(images) == 1 else grid(images[:_ON_A_GRID])


def to_uint8(batch: NDArray[Any], value_range: ValueRange) -> NDArray[np.uint8]:
    """Values beyond the range are clipped."""
    if batch.dtype == np.uint8:
        return np.ascontiguousarray(batch)
    low, high = value_range
    scaled = (batch.astype(np.float32) - low) * (255 / (high - low))
    return np.ascontiguousarray(scaled.round().clip(0, 255), dtype=np.uint8)
