"""Image files that lie one after another, in a file or in memory."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from trainables.data.files import Stored
from trainables.data.sources.base import Source, reading

MOST_IN_MEMORY = 2**30


@dataclass(frozen=True, eq=False)
class Spans:
    place: str
    holder: Path | bytes
    spans: NDArray[np.int64]  # (N, 2): each image's first byte, and its length

    def __getitem__(self, index: int) -> Stored:
        start, length = self.spans[index]
        name = f"{index} in {self.place}"
        if isinstance(self.holder, bytes):
            return Stored(name, self.holder[start : start + length])
        with reading(self.holder), self.holder.open("rb") as file:
            file.seek(start)
            return Stored(name, file.read(length))


def gather(source: Source, size: int) -> Spans:
    """Random access to a source that can only be streamed. Its `size` bytes are copied to memory or to the cache."""
    if size <= MOST_IN_MEMORY:
        memory = io.BytesIO()
        spans = _copy(source, memory)
        return Spans(source.place, memory.getvalue(), spans)

    def fill(entry: Path) -> None:
        with (entry / "files.bin").open("wb") as file:
            np.save(entry / "spans.npy", _copy(source, file))

    entry = source.cached("files", fill)
    return Spans(source.place, entry / "files.bin", np.load(entry / "spans.npy"))


def _copy(source: Source, to: BinaryIO) -> NDArray[np.int64]:
    spans = np.zeros((len(source), 2), dtype=np.int64)
    for index, stored in zip(source.order, source.stream(), strict=True):
        assert isinstance(stored.content, bytes)
        spans[index] = to.tell(), to.write(stored.content)
    return spans
