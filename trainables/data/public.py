"""The datasets that have a name."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from trainables.cache import locked
from trainables.data.files import square
from trainables.downloads import Remote, download, downloads_folder, getting

# (side, channels) in training. STL-10 is stored at 96 pixels, and GAN papers use it at 48.
SHAPES = {"digits": (8, 1), "cifar10": (32, 3), "cifar100": (32, 3), "stl10": (48, 3)}


def read(name: str, split: str) -> tuple[NDArray[np.uint8], NDArray[np.int64] | None]:
    """(N, H, W, C) pixels and their labels. `split` is "train", "test", or STL-10's "unlabeled"."""
    if name == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        return np.rint(digits.images[..., None] * 255 / 16).astype(np.uint8), digits.target.astype(np.int64)

    from torchvision import datasets

    if name == "stl10":
        stl = _opened(name, datasets.STL10, split=split)
        return stl.data.transpose(0, 2, 3, 1), None if split == "unlabeled" else stl.labels.astype(np.int64)
    cifar = _opened(name, datasets.CIFAR10 if name == "cifar10" else datasets.CIFAR100, train=split == "train")
    return cifar.data, np.asarray(cifar.targets, dtype=np.int64)


def _opened(name: str, source: Any, **split: Any) -> Any:
    """One of torchvision's datasets. Its own download would start from nothing after every interruption."""
    from torchvision.datasets.utils import extract_archive

    root = downloads_folder()
    root.mkdir(parents=True, exist_ok=True)
    way_out = f"Run the command again to resume, put {source.filename} in {root}, or set data to a folder of images."
    with locked(root / f"{name}.lock"), getting("data", name, way_out):
        with suppress(RuntimeError):  # a file is missing, or has the wrong hash
            return source(root, **split)
        extract_archive(download(Remote(source.url, source.filename, "md5", source.tgz_md5)), root)
        return source(root, **split)


def resized(pixels: NDArray[np.uint8], size: int) -> Iterator[NDArray[np.uint8]]:
    """The images as batches of side `size`."""
    if pixels.shape[1] == size:
        yield pixels
    else:
        yield from (square(Image.fromarray(image.squeeze()), size)[None] for image in pixels)
