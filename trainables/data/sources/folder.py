"""Image files in a folder, at any depth."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trainables.data.files import Stored
from trainables.data.sources.base import Classes, Source, classes_by_folder, fingerprint, is_hidden, reading
from trainables.protocol import SettingError


def subfolders(folder: Path) -> list[str]:
    """The names of the folders in `folder`. An entry that cannot be examined is listed too, so opening it raises."""
    names = []
    for entry in _entries(folder):
        try:
            is_folder = entry.is_dir()
        except OSError:
            is_folder = True
        if is_folder:
            names.append(entry.name)
    return names


def list_files(folder: Path) -> tuple[list[str], Counter[str]]:
    """The sorted paths below `folder`, with "/" between their parts, and counts of what was skipped.

    Links to folders come last, so a folder that can be reached twice counts once, under its real name.
    """
    names: list[str] = []
    skipped = Counter[str]()
    visited = set()
    folders: list[str] = [""]
    links: list[str] = []
    while folders or links:
        prefix = folders.pop() if folders else links.pop(links.index(min(links)))
        place = (folder / prefix).resolve()
        if place in visited:
            skipped["linked twice"] += 1
            continue
        visited.add(place)
        for entry in _entries(folder / prefix):
            if is_hidden(entry.name):
                skipped["hidden"] += 1
            elif _is_folder(entry):
                queue = links if entry.is_symlink() else folders
                queue.append(f"{prefix}{entry.name}/")
            else:
                names.append(prefix + entry.name)
    return sorted(names), skipped


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError as error:
        raise SettingError("data", f"cannot read {entry.path}: {error.strerror}") from error


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    with reading(folder), os.scandir(folder) as entries:
        yield from entries


@dataclass(frozen=True, eq=False)
class _Paths:
    paths: NDArray[np.bytes_]  # in one array, forked workers share them and do not copy them

    def __getitem__(self, index: int) -> Stored:
        return Stored(os.fsdecode(self.paths[index]))


class Folder(Source):
    def __init__(self, folder: Path, names: list[str]) -> None:
        start = str(folder)
        super().__init__(start, [f"{start}/{name}" for name in names], len(names))
        self.names = names

    @cached_property
    def version(self) -> str:
        """With the names: a subfolder can be renamed without a change to any file."""
        names = hashlib.sha256(os.fsencode("\0".join(self.names))).hexdigest()[:16]
        return f"{fingerprint(self.paths)}-{names}"

    def stream(self) -> Iterator[Stored]:
        return map(Stored, self.paths)

    def originals(self) -> _Paths:
        return _Paths(np.array([os.fsencode(path) for path in self.paths]))

    def classes(self) -> Classes:
        return classes_by_folder(self.place, self.names)
