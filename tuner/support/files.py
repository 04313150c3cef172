"""Writing files so that a kill, a power cut or a full disk leaves the old content or the new."""

import errno
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4


def flush(*paths: Path) -> None:
    """Push files, or folders' listings, to the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write a file under. It becomes `path` if the block ends well."""
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}.tmp")
    try:
        yield draft
        flush(draft)
        draft.replace(path)
        flush(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def to_json(data: Any) -> str:
    return json.dumps(data, indent=2, allow_nan=False, ensure_ascii=False) + "\n"


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_fault(folder: Path, error: BaseException) -> str | None:
    """Whether `error` came from a full disk, in words. torch and SQLite each hide that behind errors of their own."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the disk that holds {folder} is full: {error.strerror}"
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(1 << 20))
    except OSError as refusal:
        return f"the disk that holds {folder} is full or cannot be written to: {refusal.strerror}"
    return None


def slug(name: str) -> str:
    """A user's text as one harmless part of a path or URI."""
    return re.sub(r"[^\w.+=-]+", "_", name).lstrip(".-") or "_"
