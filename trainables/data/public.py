"""The datasets that have a name."""

from collections.abc import Iterator

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image

from trainables.cache import cache_root, downloading
from trainables.data.files import square

# (side, channels) in training. STL-10 is stored at 96 pixels, and GAN papers use it at 48.
SHAPES = {"digits": (8, 1), "cifar10": (32, 3), "cifar100": (32, 3), "stl10": (48, 3)}


def read(name: str, split: str) -> tuple[NDArray[np.uint8], NDArray[np.int64] | None]:
    """(N, H, W, C) pixels and their labels. `split` is "train", "test", or STL-10's "unlabeled"."""
    if name == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        return np.rint(digits.images[..., None] * 255 / 16).astype(np.uint8), digits.target.astype(np.int64)

    from torchvision import datasets

    root = cache_root() / "downloads"
    root.mkdir(parents=True, exist_ok=True)
    way_out = f"Put its archive in {root}, or set data to a folder of images."
    with FileLock(root / f"{name}.lock"), downloading("data", name, way_out):
        if name == "stl10":
            stl = datasets.STL10(root, split=split, download=True)
            return stl.data.transpose(0, 2, 3, 1), None if split == "unlabeled" else stl.labels.astype(np.int64)
        source = datasets.CIFAR10 if name == "cifar10" else datasets.CIFAR100
        cifar = source(root, train=split == "train", download=True)
        return cifar.data, np.asarray(cifar.targets, dtype=np.int64)


def resized(pixels: NDArray[np.uint8], size: int) -> Iterator[NDArray[np.uint8]]:
    """The images as batches of side `size`."""
    if pixels.shape[1] == size:
        yield pixels
    else:
        yield from (square(Image.fromarray(image.squeeze()), size)[None] for image in pixels)
