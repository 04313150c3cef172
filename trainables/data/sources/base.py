"""What all containers of images have in common."""

import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from trainables.cache import cached
from trainables.data.files import SUFFIXES, Stored
from trainables.protocol import SettingError

FORMAT = 2  # of what the cache holds about a source
HELD_OUT = ("test", "val", "valid", "validation")

Classes = tuple[list[str], NDArray[np.int64]]  # their names, and the class of each image


class Originals(Protocol):
    """Random access to a source's undecoded images. It can be passed to other processes."""

    def __getitem__(self, index: int, /) -> Stored: ...


class Source(ABC):
    """Images numbered from 0: files in the order of their sorted paths, and rows in their stored order."""

    def __init__(self, place: str, paths: Sequence[str], count: int) -> None:
        self.place = place
        self.paths = paths  # the files on disk that hold the images
        self.count = count
        self.skipped = Counter[str]()

    def __len__(self) -> int:
        return self.count

    @property
    def order(self) -> NDArray[np.int64]:
        """The images' numbers, in the order that is quickest to read."""
        return np.arange(self.count)

    @abstractmethod
    def stream(self) -> Iterator[Stored]:
        """Every image, in `order`."""

    @abstractmethod
    def originals(self) -> Originals: ...

    @abstractmethod
    def classes(self) -> Classes:
        """Raises `SettingError` if there are no labels."""

    def labels(self) -> NDArray[np.int64] | None:
        try:
            return self.classes()[1]
        except SettingError:
            return None

    def divided(self) -> tuple[Source, Source] | None:
        """The training and the held-out images, if the source has both."""
        return None

    @property
    def key(self) -> str:
        return cache_key(self.place)

    @cached_property
    def version(self) -> str:
        return fingerprint(self.paths)

    def cached(self, what: str, fill: Callable[[Path], None]) -> Path:
        """The folder that `fill` has written for this source, as long as none of its files has changed."""
        return cached(f"images/{self.key}-{what}", self.version, fill)


def cache_key(place: str | Path) -> str:
    return hashlib.sha256(os.fsencode(Path(place).resolve())).hexdigest()[:16]


def fingerprint(paths: Iterable[str]) -> str:
    """A digest that changes when any file does. ctime detects a copy with the same size and modification time."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            stat = os.stat(path)  # noqa: PTH116  (three times as fast, over a whole dataset)
        except OSError as error:
            raise SettingError("data", f"cannot read {path}: {error.strerror}") from error
        digest.update(f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}\0".encode())
    return f"{FORMAT}-{digest.hexdigest()[:16]}"


@contextmanager
def reading(path: str | Path, *damage: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, *damage)
    try:
        yield
    except SettingError:
        raise
    except errors as error:
        cause = (getattr(error, "strerror", None) or str(error)).strip().partition("\n")[0].rstrip(".:")
        raise SettingError("data", f"cannot read {path}: {cause or type(error).__name__}") from error


def is_hidden(name: str) -> bool:
    """Whether a file or folder is hidden, as the thumbnails and metadata of macOS, Jupyter and Synology are."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def is_image(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def kind_of_file(name: str) -> str:
    """The heading under which a skipped file is counted."""
    suffix = os.path.splitext(name)[1].lower()  # noqa: PTH122
    return suffix if suffix[1:].isalnum() and len(suffix) < 10 else "without a suffix"


def classes_by_folder(place: str, names: Sequence[str]) -> Classes:
    classes, labels = np.unique([name.partition("/")[0] for name in names], return_inverse=True)
    loose = next((name for name in names if "/" not in name), None)
    if loose or len(classes) < 2:
        cause = f"{loose} is not in a class folder" if loose else "there is only one"
        raise SettingError("data", f"labels need one folder per class in {place}, and {cause}")
    return classes.tolist(), labels.astype(np.int64)


def classes_by_label(place: str, values: NDArray[Any], names: Sequence[str] = ()) -> Classes:
    """From a number or a text for each image. `names` are those of the numbers."""
    used, labels = np.unique(values, return_inverse=True)
    is_number = used.dtype.kind in "iu"
    has_unlabelled = is_number and len(used) > 0 and used[0] == -1  # Hugging Face writes -1 for no label
    if len(used) < 2 or has_unlabelled:
        cause = "some images have none" if has_unlabelled else "there is only one"
        raise SettingError("data", f"labels need two classes or more in {place}, and {cause}")
    is_named = is_number and 0 <= used[0] <= used[-1] < len(names)
    return [names[value] if is_named else str(value) for value in used], labels.astype(np.int64)


def words_in(name: str) -> list[str]:
    return re.split(r"[\W_]+", name.lower())


def split_in(name: str) -> str:
    """Such as "train" in x_train, train_images or data/train-00001.parquet; empty if there is none."""
    return next((word for word in reversed(words_in(name)) if word in ("train", *HELD_OUT)), "")


def train_and_held_out(names: Iterable[str]) -> tuple[str, str] | None:
    """The names of the training and the held-out split among these, in their own spelling. None unless both exist."""
    spelt = {name.lower(): name for name in names}
    held_out = next((spelt[name] for name in HELD_OUT if name in spelt), None)
    return (spelt["train"], held_out) if held_out and "train" in spelt else None
