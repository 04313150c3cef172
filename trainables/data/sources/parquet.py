"""Hugging Face's parquet files: a column of image files, and perhaps one of labels."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from trainables.data.files import Stored
from trainables.data.sources.base import (
    Classes,
    Originals,
    Source,
    classes_by_label,
    reading,
    split_in,
    train_and_held_out,
)
from trainables.data.sources.spans import gather
from trainables.protocol import SettingError

_IMAGE_COLUMNS = ("image", "img")
_LABEL_COLUMNS = ("label", "labels", "fine_label")
_ROWS = 32  # read at a time
_BUFFER_BYTES = 2**20  # without one, pyarrow reads a whole row group


@dataclass(frozen=True)
class _Shard:
    path: Path
    split: str
    rows: int
    size: int  # in bytes, unpacked
    images: str
    labels: str | None
    class_names: list[str]


def _holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0 and _holds_files(kind.field("bytes").type)
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _describe(path: Path, name: str) -> _Shard:
    with reading(path, pa.ArrowException), parquet.ParquetFile(path) as file:
        schema, about = file.schema_arrow, file.metadata
        hugging_face = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        features = hugging_face.get("info", {}).get("features", {})
    files = [field.name for field in schema if _holds_files(field.type)]
    images = [column for column in files if column in _IMAGE_COLUMNS] or files
    if len(images) != 1:
        cause = f"{path} has the columns {', '.join(schema.names)}"
        raise SettingError("data", f"{cause}. It needs one column of image files, or one that is named image.")
    labels = next((column for column in _LABEL_COLUMNS if column in schema.names), None)
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    class_names = features.get(labels, {}).get("names", [])
    return _Shard(path, split_in(name), about.num_rows, size, images[0], labels, class_names)


class Parquet(Source):
    def __init__(self, place: str, shards: list[_Shard]) -> None:
        super().__init__(place, [str(shard.path) for shard in shards], sum(shard.rows for shard in shards))
        self._shards = shards

    def stream(self) -> Iterator[Stored]:
        for shard in self._shards:
            place = str(shard.path)
            for row, content in enumerate(_files_in(shard)):
                if content is None:
                    raise SettingError("data", f"row {row} of {place} holds no image, or only its path")
                yield Stored(f"{row} in {place}", content)

    def originals(self) -> Originals:
        return gather(self, sum(shard.size for shard in self._shards))

    def classes(self) -> Classes:
        parts = []
        for shard in self._shards:
            if shard.labels is None:
                raise SettingError("data", f"{shard.path} has no labels: a column named {' or '.join(_LABEL_COLUMNS)}")
            with reading(shard.path, pa.ArrowException), parquet.ParquetFile(shard.path) as file:
                column = file.read([shard.labels]).column(0)
            if column.null_count or pa.types.is_nested(column.type):
                raise SettingError("data", f"labels need one class in each row of {shard.path}")
            parts.append(column.to_numpy())
        return classes_by_label(self.place, np.concatenate(parts), self._shards[0].class_names)

    def divided(self) -> tuple[Source, Source] | None:
        """Many datasets keep their test labels secret, so a split with labels comes first."""
        shards_of = defaultdict(list)
        for shard in self._shards:
            shards_of[shard.split].append(shard)
        splits = {split: Parquet(f"{self.place} ({split})", shards) for split, shards in shards_of.items()}
        labelled = [split for split, source in splits.items() if split == "train" or source.labels() is not None]
        names = train_and_held_out(labelled) or train_and_held_out(splits)
        if names is None:
            return None
        train, held_out = names
        return splits[train], splits[held_out]


def _files_in(shard: _Shard) -> Iterator[bytes | None]:
    with (
        reading(shard.path, pa.ArrowException),
        parquet.ParquetFile(shard.path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file,
    ):
        for batch in file.iter_batches(_ROWS, columns=[shard.images], use_threads=False):
            for cell in batch.column(0).to_pylist():
                yield cell["bytes"] if isinstance(cell, dict) else cell


def open_parquet(place: Path, names: list[str] | None = None) -> Parquet:
    """One file, or those of the given names in a folder."""
    shards = [_describe(place / name, name) for name in names] if names else [_describe(place, place.name)]
    return Parquet(str(place), shards)
