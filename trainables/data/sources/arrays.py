"""Images in NumPy's files, with their channels first, last or absent. No pickle is ever loaded."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from trainables.data.files import Stored, check_size
from trainables.data.sources.archives import ZIP_DAMAGE, check_limits
from trainables.data.sources.base import (
    Classes,
    Source,
    classes_by_label,
    reading,
    split_in,
    train_and_held_out,
    words_in,
)
from trainables.protocol import SettingError

_CHUNK_BYTES = 2**22
_MOST_ARRAYS = 100
_CHANNELS = (1, 3, 4)
_IMAGE_WORDS = {"x", "image", "images", "img", "imgs", "data"}
_LABEL_WORDS = {"y", "label", "labels", "target", "targets"}


@dataclass(frozen=True)
class Array:
    """A .npy file, or one in a .npz."""

    path: Path
    member: str | None
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_fortran: bool

    @property
    def key(self) -> str:
        return (self.member or "").removesuffix(".npy")

    @property
    def place(self) -> str:
        return f"{self.path}/{self.key}" if self.member else str(self.path)

    @property
    def words(self) -> set[str]:
        return set(words_in(self.key))

    @property
    def split(self) -> str:
        return split_in(self.key)

    def load(self) -> NDArray[Any]:
        if self.member is None:
            with reading(self.path):
                return np.asarray(np.load(self.path, mmap_mode="r"))
        with _opened(self.path, self.member) as file:
            return npy.read_array(file)

    def chunks(self) -> Iterator[NDArray[Any]]:
        if self.is_fortran:  # in Fortran order, no image is contiguous
            yield self.load()
            return
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        rows = max(1, _CHUNK_BYTES // row_bytes)
        with _opened(self.path, self.member) as file:
            _read_header(file)
            for start in range(0, self.shape[0], rows):
                count = min(rows, self.shape[0] - start)
                yield np.frombuffer(file.read(count * row_bytes), self.dtype).reshape(count, *self.shape[1:])


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    with reading(path, TokenError, SyntaxError, *ZIP_DAMAGE):  # NumPy parses the header as Python code
        if member is None:
            with path.open("rb") as file:
                yield file
        else:
            with zipfile.ZipFile(path) as archive, archive.open(member) as file:
                yield file


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_first_version = npy.read_magic(file) == (1, 0)
    return npy.read_array_header_1_0(file) if is_first_version else npy.read_array_header_2_0(file)


def _describe(path: Path, member: str | None, size: int) -> Array:
    with _opened(path, member) as file:
        shape, is_fortran, dtype = _read_header(file)
        if not dtype.hasobject and file.tell() + math.prod(shape) * dtype.itemsize > size:
            raise ValueError("it is cut off")
    return Array(path, member, shape, dtype, is_fortran)


def list_arrays(path: Path) -> list[Array]:
    """From their headers alone."""
    with reading(path, *ZIP_DAMAGE):
        if path.suffix.lower() == ".npy":
            return [_describe(path, None, path.stat().st_size)]
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
    check_limits(path, len(entries), sum(entry.file_size for entry in entries))
    if len(entries) > _MOST_ARRAYS:
        raise SettingError("data", f"{path} holds over {_MOST_ARRAYS} arrays. Stack the images into one.")
    return [_describe(path, entry.filename, entry.file_size) for entry in entries]


def _channels_last(images: NDArray[Any]) -> NDArray[Any]:
    if images.ndim == 3:
        return images[..., None]
    return images if images.shape[3] in _CHANNELS else images.transpose(0, 2, 3, 1)


def _check_images(array: Array) -> None:
    shape = array.shape
    if array.dtype.kind not in "buif":
        raise SettingError("data", f"{array.place} holds {array.dtype} values. Save one array of numbers.")
    has_one_layout = len(shape) == 4 and (shape[1] in _CHANNELS) != (shape[3] in _CHANNELS)
    is_grey = len(shape) == 3 and shape[2] not in _CHANNELS
    if 0 in shape or not (has_one_layout or is_grey):
        raise SettingError(
            "data",
            f"{array.place} has the shape {shape}. Images must be (N, H, W), (N, H, W, C) or (N, C, H, W), "
            "with 1, 3 or 4 channels and larger sides.",
        )
    check_size(f"0 in {array.place}", *sorted(shape[1:])[-2:])


@dataclass(frozen=True, eq=False)
class Rows:
    place: str
    images: NDArray[Any]  # (N, H, W, C)

    def __getitem__(self, index: int) -> Stored:
        return Stored(f"{index} in {self.place}", self.images[index])


class InMemory(Source):
    """A public dataset's (N, H, W, C) pixels. They never change, so the name serves as the cache key."""

    def __init__(self, name: str, pixels: NDArray[np.uint8], labels: NDArray[np.int64] | None) -> None:
        super().__init__(name, [], len(pixels))
        self._rows, self._labels = Rows(name, pixels), labels

    @property
    def key(self) -> str:
        return self.place

    def labels(self) -> NDArray[np.int64] | None:
        return self._labels

    def stream(self) -> Iterator[Stored]:
        return map(self._rows.__getitem__, range(len(self)))

    def originals(self) -> Rows:
        return self._rows

    def classes(self) -> Classes:
        if self._labels is None:
            raise SettingError("data", f"{self.place} has no labels")
        return classes_by_label(self.place, self._labels)


class Arrays(Source):
    """One array of images, or a file's splits together."""

    def __init__(self, place: str, images: list[Array], others: list[Array]) -> None:
        super().__init__(place, [str(images[0].path)], sum(array.shape[0] for array in images))
        self._images, self._others = images, others

    def stream(self) -> Iterator[Stored]:
        for array in self._images:
            place, rows = array.place, (row for chunk in array.chunks() for row in _channels_last(chunk))
            yield from (Stored(f"{index} in {place}", row) for index, row in enumerate(rows))

    def originals(self) -> Rows:
        parts = [_channels_last(array.load()) for array in self._images]
        return Rows(self.place, parts[0] if len(parts) == 1 else np.concatenate(parts))

    def classes(self) -> Classes:
        return classes_by_label(self.place, np.concatenate([self._labels(array) for array in self._images]))

    def _labels(self, images: Array) -> NDArray[Any]:
        """The array beside `images` that has one value for each: by its name, or as the only one."""
        count = images.shape[0]
        fitting = [array for array in self._others if array.shape in ((count,), (count, 1))]
        named = [array for array in fitting if array.words & _LABEL_WORDS and array.split == images.split]
        found = named or [array for array in fitting if array.key.startswith("arr_")]
        if len(found) != 1:
            raise SettingError("data", f"{images.place} has no labels. Save np.savez(file, images=..., labels=...).")
        return found[0].load().reshape(count)

    def divided(self) -> tuple[Source, Source] | None:
        by_split = {array.split: array for array in self._images}
        splits = train_and_held_out(by_split)
        if not splits:
            return None
        train, held_out = (Arrays(by_split[split].place, [by_split[split]], self._others) for split in splits)
        return train, held_out


def open_arrays(path: Path) -> Arrays:
    arrays = list_arrays(path)
    candidates = [array for array in arrays if len(array.shape) >= 3] if len(arrays) > 1 else arrays
    images = [array for array in candidates if array.words & _IMAGE_WORDS] or candidates
    if not images or len({array.split for array in images}) < len(images):
        held = ", ".join(f"{array.key} {array.shape}" for array in arrays) or "no array"
        raise SettingError("data", f"{path} holds {held}. Save the images as one array that is named images.")
    for array in images:
        _check_images(array)
    others = [array for array in arrays if array not in images]
    source = Arrays(str(path), sorted(images, key=lambda array: array.split), others)
    source.skipped.update(f"array named {array.key}" for array in candidates if array not in images)
    return source
