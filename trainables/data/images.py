"""Datasets and folders, decoded once into a memory-mapped cache."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trainables.cache import cached
from trainables.data import DATASETS, SIZES, files, public
from trainables.protocol import SettingError

FORMAT = 1
_HELD_OUT = ("test", "val", "valid", "validation")


@dataclass(frozen=True, eq=False)
class Images:
    pixels: NDArray[np.uint8]  # (N, side, side, 1 or 3)
    labels: NDArray[np.int64] | None
    name: str  # for protocols: the same wherever the same pixels lie
    digest: str

    def __len__(self) -> int:
        return len(self.pixels)


def load_images(data: str, size: int | None = None) -> Images:
    """What a generative model learns from: all digits, CIFAR's training split, STL-10's unlabelled one, or a folder.

    Of a folder that has `train` beside `test` or `val`, only `train`. Without `size`, see `own_size`.
    """
    if data in DATASETS:
        return _public(data, "unlabeled" if data == "stl10" else "train", size)
    return _folder(_training_folder(data), size)


def load_labelled(data: str, size: int | None = None) -> tuple[Images, Images]:
    """Training and test images with labels. Where no test split exists, a fixed fifth of each class is held out."""
    if data in DATASETS:
        train = _public(data, "train", size)
        return hold_out(train) if data == "digits" else (train, _public(data, "test", size))
    folder = Path(data).expanduser()
    splits = folder_splits(folder)
    classes = [class_labels(part, files.list_images(part))[0] for part in splits or (folder,)]
    train = load_images(data, size)
    if not splits:
        return hold_out(train)
    if classes[0] != classes[1]:
        odd = min(set(classes[0]) ^ set(classes[1]))
        raise SettingError("data", f"the class {odd} is in only one of {splits[0]} and {splits[1]}")
    test = _folder(splits[1], train.pixels.shape[1])
    if train.pixels.shape[3] != test.pixels.shape[3]:
        raise SettingError("data", f"only one of {splits[0]} and {splits[1]} has colour images")
    return train, test


def folder_splits(folder: Path) -> tuple[Path, Path] | None:
    """The training and test folders, if `folder` is divided that way."""
    parts = {part.name.lower(): part for part in folder.glob("*/")}
    test = next((parts[name] for name in _HELD_OUT if name in parts), None)
    return (parts["train"], test) if test and "train" in parts else None


def class_labels(folder: Path, names: list[str]) -> tuple[list[str], NDArray[np.int64]]:
    """The sorted class folders, and the class of each of `list_images(folder)`."""
    classes, labels = np.unique([name.partition("/")[0] for name in names], return_inverse=True)
    loose = next((name for name in names if "/" not in name), None)
    if loose or len(classes) < 2:
        cause = f"{loose} lies in none" if loose else "there is only one"
        raise SettingError("data", f"labels need one folder per class in {folder}, and {cause}")
    return classes.tolist(), labels.astype(np.int64)


def hold_out(images: Images) -> tuple[Images, Images]:
    """Four fifths and one fifth of each class, the same on every call."""
    assert images.labels is not None
    order = np.random.default_rng(0).permutation(len(images))
    held = np.zeros(len(images), dtype=bool)
    for label in np.unique(images.labels):
        held[order[images.labels[order] == label][1::5]] = True
    if not held.any():
        raise SettingError("data", "no class has a second image that could be held out")
    train, test = (replace(images, pixels=images.pixels[part], labels=images.labels[part]) for part in (~held, held))
    return replace(train, digest=f"{images.digest}-kept"), replace(test, digest=f"{images.digest}-held")


def own_size(paths: list[Path]) -> int:
    """The images' side if they share one of the supported sizes, else 64."""
    shapes = set(files.count_shapes(paths))
    return next((size for size in SIZES if shapes == {(size, size)}), 64)


def likely_shape(data: str, size: int | None) -> tuple[int, int]:
    """The side and channels that `load_images` will give, without a download, and from a few of a folder's files."""
    if data in DATASETS:
        side, channels = public.SHAPES[data]
        return size or side, channels
    folder = _training_folder(data)
    names = files.list_images(folder)
    paths = [folder / name for name in names[:: max(1, len(names) // 64)]]
    return size or own_size(paths), files.count_channels(paths)


def _training_folder(data: str) -> Path:
    folder = Path(data).expanduser()
    splits = folder_splits(folder)
    return splits[0] if splits else folder


def _public(name: str, split: str, size: int | None) -> Images:
    side = size or public.SHAPES[name][0]

    def fill(entry: Path) -> None:
        pixels, labels = public.read(name, split)
        _write(entry, public.resized(pixels, side), (len(pixels), side, side, pixels.shape[3]), labels)

    entry = cached(f"images/{name}-{split}-{side}", str(FORMAT), fill)
    return replace(_read(entry), name=name if side == public.SHAPES[name][0] else f"{name} at {side} px")


def _folder(folder: Path, size: int | None) -> Images:
    names = files.list_images(folder)

    def fill(entry: Path) -> None:
        paths = [folder / name for name in names]
        side, channels = size or own_size(paths), files.count_channels(paths)
        try:
            labels = class_labels(folder, names)[1]
        except SettingError:
            labels = None
        _write(entry, files.decode_all(paths, side, channels), (len(paths), side, side, channels), labels)

    place = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
    return _read(cached(f"images/folder-{place}-{size or 'own'}", f"{FORMAT}-{_fingerprint(folder, names)}", fill))


def _fingerprint(folder: Path, names: list[str]) -> str:
    """Changes when any file does. The change time gives away a copy that kept size and modification time."""
    digest = hashlib.sha256()
    for name in names:
        try:
            stat = os.stat(f"{folder}/{name}")  # noqa: PTH116  (three times as fast, over a whole dataset)
        except OSError as error:
            raise SettingError("data", f"cannot read the image {folder / name}: {error.strerror}") from error
        digest.update(os.fsencode(f"{name}\0{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}\0"))
    return digest.hexdigest()[:16]


def _write(
    entry: Path, batches: Iterable[NDArray[np.uint8]], shape: tuple[int, ...], labels: NDArray[np.int64] | None
) -> None:
    digest = hashlib.sha256(repr(shape).encode())
    with (entry / "pixels.bin").open("wb") as file:
        for batch in batches:
            raw = batch.tobytes()
            digest.update(raw)
            file.write(raw)
    if labels is not None:
        np.save(entry / "labels.npy", labels)
    (entry / "about.json").write_text(json.dumps({"shape": shape, "digest": digest.hexdigest()[:16]}))


def _read(entry: Path) -> Images:
    about = json.loads((entry / "about.json").read_text())
    count, side, _, _ = shape = tuple(about["shape"])
    # Copy-on-write, as torch warns about read-only arrays; the pages are shared all the same.
    pixels = np.asarray(np.memmap(entry / "pixels.bin", dtype=np.uint8, mode="c", shape=shape))
    labels = np.load(entry / "labels.npy") if (entry / "labels.npy").exists() else None
    return Images(pixels, labels, f"{count} images {about['digest'][:8]} at {side} px", about["digest"])
