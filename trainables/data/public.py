"""The public datasets that `data` can name."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainables.cache import locked
from trainables.data.sources.arrays import InMemory
from trainables.downloads import Remote, download, downloads_folder, getting


def training_split(name: str) -> str:
    """What a generative model learns from."""
    return "unlabeled" if name == "stl10" else "train"


def open_dataset(name: str, split: str) -> InMemory:
    """`split` is "train", "test", or STL-10's "unlabeled"."""
    return InMemory(f"{name}-{split}", *_read(name, split))


def _read(name: str, split: str) -> tuple[NDArray[np.uint8], NDArray[np.int64] | None]:
    """(N, H, W, C) pixels and their labels."""
    if name == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        return np.rint(digits.images[..., None] * 255 / 16).astype(np.uint8), digits.target.astype(np.int64)

    from torchvision import datasets

    if name in ("mnist", "fashion_mnist"):
        source = datasets.MNIST if name == "mnist" else datasets.FashionMNIST
        # The two have the same file names, so each has a folder.
        archives = [Remote(source.mirrors[0] + file, f"{name}/{file}", "md5", md5) for file, md5 in source.resources]
        mnist = _opened(name, source, archives, Path(source.__name__, "raw"), train=split == "train")
        return mnist.data.numpy()[..., None], mnist.targets.numpy()
    source = {"cifar10": datasets.CIFAR10, "cifar100": datasets.CIFAR100, "stl10": datasets.STL10}[name]
    archives = [Remote(source.url, source.filename, "md5", source.tgz_md5)]
    if name == "stl10":
        stl = _opened(name, source, archives, Path(), split=split)
        labels = None if split == "unlabeled" else stl.labels.astype(np.int64)
        return stl.data.transpose(0, 2, 3, 1), labels
    cifar = _opened(name, source, archives, Path(), train=split == "train")
    return cifar.data, np.asarray(cifar.targets, dtype=np.int64)


def _opened(name: str, source: Any, archives: list[Remote], unpacked: Path, **split: Any) -> Any:
    """One of torchvision's datasets. We download it ourselves, because torchvision cannot resume a download."""
    from torchvision.datasets.utils import extract_archive

    root, files = downloads_folder(), ", ".join(archive.name for archive in archives)
    way_out = f"Run the command again to resume, put {files} in {root}, or set data to a folder of images."
    with getting("data", name, way_out):
        (root / unpacked).mkdir(parents=True, exist_ok=True)
        with locked(root / f"{name}.lock"):
            with suppress(RuntimeError, ValueError):  # a file is missing, cut off, or has the wrong hash
                return source(root, **split)
            for archive in archives:
                extract_archive(download(archive), root / unpacked)
            return source(root, **split)
