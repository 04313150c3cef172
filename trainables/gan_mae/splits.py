"""Training, validation and test images. A folder's images stay on disk, and are decoded when they are used."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from trainables.data import DATASETS, files
from trainables.data.images import Images, class_labels, folder_splits, load_images, load_labelled
from trainables.protocol import SettingError


@dataclass(frozen=True, eq=False)
class Split:
    """Some of a source's images. A slice of a split is a split."""

    # Pixels, or paths in `folder`. In one array, forked workers share the paths and do not copy them.
    source: NDArray[np.uint8] | NDArray[np.bytes_]
    labels: NDArray[np.int64]  # of the whole source
    members: NDArray[np.int64]
    folder: Path | None = None

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, part: slice) -> Split:
        return replace(self, members=self.members[part])

    def image(self, index: int) -> Image.Image:
        stored = self.source[self.members[index]]
        if self.folder:
            return files.decode(self.folder / os.fsdecode(stored))
        return Image.fromarray(stored.squeeze()).convert("RGB")


@dataclass(frozen=True)
class Splits:
    train: Split
    validation: Split
    test: Split
    classes: list[str]
    name: str  # for protocols: the same wherever the same images lie

    def with_other_validation(self, start: int) -> tuple[Split, Split]:
        """Training and validation images of the usual numbers: the last of `train` change places with `validation`.

        The training images begin at `start`.
        """
        held = len(self.validation)
        rest = np.concatenate([self.validation.members, self.train.members[:-held]])
        return replace(self.train, members=np.roll(rest, -start)), self.train[-held:]


@lru_cache(maxsize=1)
def load_splits(data: str, validation_samples: int) -> Splits:
    """The same three splits for every seed. Validation images come out of the training images."""
    if data in DATASETS:
        train, test = map(_in_memory, load_labelled(data))
        classes, name = [str(label) for label in np.unique(train.labels)], data
    else:
        train, test, classes, name = _folder(Path(data).expanduser())
    held = min(validation_samples, len(train) // 5)
    if not held:
        raise SettingError("data", f"{data} has too few images to hold some out for validation and test")
    return Splits(train[held:], train[:held], test, classes, name)


def noise_splits(side: int) -> Splits:
    """For trying a device before the data is there."""
    pixels = np.random.default_rng(0).integers(256, size=(8, side, side, 3), dtype=np.uint8)
    split = _in_memory(Images(pixels, np.arange(8) % 2, "noise", "noise"))
    return Splits(split, split, split, ["0", "1"], "noise")


def _in_memory(images: Images) -> Split:
    assert images.labels is not None
    return Split(images.pixels, images.labels, _stratified_order(images.labels))


def _folder(folder: Path) -> tuple[Split, Split, list[str], str]:
    parts = folder_splits(folder) or (folder,)
    classes: list[str] = []
    splits = []
    for part in parts:
        names = files.list_images(part)
        found, labels = class_labels(part, names)
        if classes and found != classes:
            raise SettingError("data", f"only one of {parts[0]} and {part} has {min(set(found) ^ set(classes))}")
        classes = found
        splits.append(Split(np.array([os.fsencode(name) for name in names]), labels, _stratified_order(labels), part))
    digest = hashlib.sha256()
    for split in splits:
        # Cached thumbnails identify the images, and making them finds a broken file before any trial does.
        digest.update(load_images(str(split.folder), 8).digest.encode() + split.labels.tobytes())
    name = f"{sum(map(len, splits))} images {digest.hexdigest()[:8]} in {len(classes)} classes"
    if len(splits) == 2:
        return splits[0], splits[1], classes, name
    held = len(splits[0]) // 5
    return splits[0][held:], splits[0][:held], classes, name


def _stratified_order(labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """A fixed shuffle in which every stretch holds the classes in their overall proportions."""
    # RandomState's stream is frozen, so an upgrade of NumPy cannot move images between the splits.
    shuffled = np.random.RandomState(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    places = np.concatenate([(np.arange(count) + 0.5) / count for count in np.bincount(labels) if count])
    return by_class[np.argsort(places, kind="stable")]
