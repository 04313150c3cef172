"""Training, validation and test images. They stay as they are stored, and are decoded when they are used."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from trainables.data import DATASETS, files
from trainables.data.depth import Ranges
from trainables.data.images import Images, decoded, load_labelled, shared_classes, survey_all
from trainables.data.sources import open_parts
from trainables.data.sources.arrays import Rows
from trainables.data.sources.base import Originals
from trainables.notes import say_once
from trainables.protocol import SettingError


@dataclass(frozen=True, eq=False)
class Split:
    """Some of a source's images. A slice of a split is a split."""

    originals: Originals
    labels: NDArray[np.int64]  # of the whole source
    members: NDArray[np.int64]
    ranges: Ranges = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, part: slice) -> Split:
        return replace(self, members=self.members[part])

    def image(self, index: int) -> Image.Image:
        return files.decode(self.originals[self.members[index]], self.ranges)


@dataclass(frozen=True)
class Splits:
    train: Split
    validation: Split
    test: Split
    classes: list[str]
    name: str  # for the objective's protocol; it depends on the images, not on their path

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
        train, test, classes, name = _own(Path(data).expanduser())
    held = min(validation_samples, len(train) // 5)
    if not held:
        raise SettingError("data", f"{data} has too few images to hold some out for validation and test")
    return Splits(train[held:], train[:held], test, classes, name)


def noise_splits(side: int) -> Splits:
    """Random images, for testing a device before the data is loaded."""
    pixels = np.random.default_rng(0).integers(256, size=(8, side, side, 3), dtype=np.uint8)
    split = _in_memory(Images(pixels, np.arange(8) % 2, "noise", "noise"))
    return Splits(split, split, split, ["0", "1"], "noise")


def _in_memory(images: Images) -> Split:
    assert images.labels is not None
    return Split(Rows(images.name, images.pixels), images.labels, _stratified_order(images.labels))


def _own(path: Path) -> tuple[Split, Split, list[str], str]:
    parts = open_parts(path)
    classes, all_labels = shared_classes(parts)
    splits = []
    digest = hashlib.sha256()
    for part, labels, found in zip(parts, all_labels, survey_all(parts), strict=True):
        # Cached thumbnails identify the images, and making them finds a broken file before any trial does.
        digest.update(decoded(part, found, 8).digest.encode() + labels.tobytes())
        splits.append(Split(part.originals(), labels, _stratified_order(labels), found.ranges))
        say_once(found.describe(part, "cropped and resized to image_size each time they are used"))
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
