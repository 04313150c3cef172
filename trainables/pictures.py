"""Many small images as one picture."""

import math

import numpy as np
from numpy.typing import NDArray

READABLE_SIDE = 32


def grid(images: NDArray[np.uint8], columns: int = 8, side: int = READABLE_SIDE) -> NDArray[np.uint8]:
    """(N, H, W, C) images in rows of `columns` with grey lines between; enlarged to `side` without smoothing."""
    scale = math.ceil(side / images.shape[1])
    images = images.repeat(scale, axis=1).repeat(scale, axis=2)
    columns = min(columns, len(images))
    cells = np.pad(images, ((0, -len(images) % columns), (2, 0), (2, 0), (0, 0)), constant_values=128)
    _, height, width, channels = cells.shape
    rows = cells.reshape(-1, columns, height, width, channels).swapaxes(1, 2)
    return np.pad(rows.reshape(-1, columns * width, channels), ((0, 2), (0, 2), (0, 0)), constant_values=128)
