"""Datasets and the user's own images, decoded once into a memory-mapped cache."""

import hashlib
import json
import math
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trainables.cache import cached
from trainables.data import DATASETS, SHAPES, public
from trainables.data.decoding import decode_all
from trainables.data.resizing import Size, height_and_width
from trainables.data.sources import Source, open_parts, open_training
from trainables.data.survey import Survey, glance, survey
from trainables.notes import progress, say_once
from trainables.protocol import SettingError

_PUBLIC_FORMAT = "1"


@dataclass(frozen=True, eq=False)
class Images:
    pixels: NDArray[np.uint8]  # (N, H, W, 1 or 3)
    labels: NDArray[np.int64] | None
    name: str  # for the objective's protocol; it depends on the pixels, not on their path
    digest: str

    def __len__(self) -> int:
        return len(self.pixels)


def load_images(data: str, size: Size | None = None) -> Images:
    """What a generative model learns from: a dataset's training split, or the images in a folder or file.

    Where those have `train` beside `test` or `val`, only `train`. Without `size`, see `Survey.own_size`.
    """
    if data in DATASETS:
        return _public(data, public.training_split(data), size)
    return _own(open_training(Path(data).expanduser()), size)


def _own(source: Source, size: Size | None) -> Images:
    found = survey(source)
    size = size or found.own_size
    images = decoded(source, found, size)
    say_once(found.describe(source, found.resizing(size)))
    return images


def load_labelled(data: str, size: int | None = None) -> tuple[Images, Images]:
    """Training and test images with labels. Where no test split exists, a fixed fifth of each class is held out."""
    if data in DATASETS:
        train = _public(data, "train", size)
        return hold_out(train) if data == "digits" else (train, _public(data, "test", size))
    parts = open_parts(Path(data).expanduser())
    shared_classes(parts)
    train = _own(parts[0], size)
    if len(parts) == 1:
        return hold_out(train)
    test = decoded(parts[1], survey_all(parts)[1], train.pixels.shape[1])
    if train.pixels.shape[3] != test.pixels.shape[3]:
        raise SettingError("data", f"only one of {parts[0].place} and {parts[1].place} has colour images")
    return train, test


def shared_classes(parts: tuple[Source, ...]) -> tuple[list[str], list[NDArray[np.int64]]]:
    """The classes, and each part's labels. Refuses a class that only the training or the test images have."""
    classes, labels = zip(*(part.classes() for part in parts), strict=True)
    if classes[0] != classes[-1]:
        odd = min(set(classes[0]) ^ set(classes[-1]), default=classes[0][0])
        raise SettingError("data", f"the class {odd} is in only one of {parts[0].place} and {parts[1].place}")
    return classes[0], list(labels)


def survey_all(parts: tuple[Source, ...]) -> list[Survey]:
    """A survey of each part. Deep test images get the training images' range of values."""
    surveys = [survey(part) for part in parts]
    return [found.model_copy(update={"ranges": found.ranges | surveys[0].ranges}) for found in surveys]


def hold_out(images: Images) -> tuple[Images, Images]:
    """Four fifths and one fifth of each class, the same on every call."""
    assert images.labels is not None
    order = np.random.default_rng(0).permutation(len(images))
    held = np.zeros(len(images), dtype=bool)
    for label in np.unique(images.labels):
        members = order[images.labels[order] == label]
        held[members[1::5]] = True
    if not held.any():
        raise SettingError("data", "no class has a second image that could be held out")
    train = replace(images, pixels=images.pixels[~held], labels=images.labels[~held], digest=f"{images.digest}-kept")
    test = replace(images, pixels=images.pixels[held], labels=images.labels[held], digest=f"{images.digest}-held")
    return train, test


def likely_shape(data: str, size: int | None) -> tuple[int, int]:
    """The side and channels that `load_images` will give, without a download, and from a few of the images."""
    if data in DATASETS:
        side, channels = SHAPES[data]
        return size or side, channels
    found = glance(open_training(Path(data).expanduser()))
    return size or found.own_size, found.channels


def decoded(source: Source, found: Survey, size: Size) -> Images:
    ranges = "".join(f"-{kind}_{black:g}_{white:g}" for kind, (black, white) in found.ranges.items())
    return _read(source.cached(f"{_spelt(size)}{ranges}", lambda entry: _write(entry, source, found, size)))


def name_of(shape: tuple[int, ...], digest: str) -> str:
    return f"{shape[0]} images {digest[:8]} at {_spelt((shape[1], shape[2]))} px"


def _spelt(size: Size) -> str:
    height, width = height_and_width(size)
    return str(width) if width == height else f"{width}x{height}"


def _public(name: str, split: str, wanted: Size | None) -> Images:
    own_size = SHAPES[name][0]
    size = wanted or own_size

    def fill(entry: Path) -> None:
        source = public.open_dataset(name, split)
        _write(entry, source, glance(source), size)  # all its images are alike

    entry = cached(f"images/{name}-{split}-{_spelt(size)}", _PUBLIC_FORMAT, fill)
    is_resized = _spelt(size) != str(own_size)
    return replace(_read(entry), name=f"{name} at {_spelt(size)} px" if is_resized else name)


def _write(entry: Path, source: Source, found: Survey, size: Size) -> None:
    shape = (len(source), *height_and_width(size), found.channels)
    if (needed := math.prod(shape)) > shutil.disk_usage(entry).free:
        raise OSError(f"the images need {needed / 1e9:.1f} GB at {_spelt(size)} pixels, and the disk has less")
    images = (image for batch in decode_all(source, found, size) for image in batch)
    shown = progress(f"Reading {source.place}", iterable=images, total=len(source), delay=2, leave=False)
    with (entry / "pixels.bin").open("w+b") as file:
        for index, image in zip(source.order.tolist(), shown, strict=True):
            file.seek(index * image.size)
            file.write(image.tobytes())
        file.seek(0)
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(repr(shape).encode()))
    if (labels := source.labels()) is not None:
        np.save(entry / "labels.npy", labels)
    (entry / "about.json").write_text(json.dumps({"shape": shape, "digest": digest.hexdigest()[:16]}))


def _read(entry: Path) -> Images:
    about = json.loads((entry / "about.json").read_text())
    shape = tuple(about["shape"])
    # Copy-on-write, as torch warns about read-only arrays; the pages are shared all the same.
    pixels = np.asarray(np.memmap(entry / "pixels.bin", dtype=np.uint8, mode="c", shape=shape))
    labels = np.load(entry / "labels.npy") if (entry / "labels.npy").exists() else None
    return Images(pixels, labels, name_of(shape, about["digest"]), about["digest"])
