"""Images brought to one size: cropped to the centre, then resized."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Size = int | tuple[int, int]  # the side of a square, or a height and a width


def as_image(pixels: NDArray[np.uint8]) -> Image.Image:
    """A PIL image of (H, W, C) pixels."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def height_and_width(size: Size) -> tuple[int, int]:
    return size if isinstance(size, tuple) else (size, size)


def centre(image: Image.Image, size: Size) -> NDArray[np.uint8]:
    """The largest central part that has the proportions of `size`, resized with antialiasing: (H, W, C)."""
    height, width = height_and_width(size)
    if image.size != (width, height):
        scale = min(image.width / width, image.height / height)
        wide, high = max(1, round(width * scale)), max(1, round(height * scale))
        left, top = (image.width - wide) // 2, (image.height - high) // 2
        image = image.crop((left, top, left + wide, top + high)).resize((width, height), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(image))


def fit(batch: NDArray[np.uint8], size: Size, channels: int) -> NDArray[np.uint8]:
    """The centres of (N, H, W, C) images, and in colour if `channels` is 3."""
    if batch.shape[1:3] != height_and_width(size):
        batch = np.stack([centre(as_image(image), size) for image in batch])
    return batch.repeat(channels, axis=3) if batch.shape[3] < channels else batch
