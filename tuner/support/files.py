"""File helpers: checks that do not hide read errors, and writes that a crash or a full disk cannot leave half done."""

import errno
import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from tuner.errors import BadInput, Unreadable

_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


def _raise_unless_absent(error: OSError, path: object) -> None:
    """pathlib takes every error for "not there". A file that is only unreadable would then be replaced or skipped."""
    if error.errno not in _NOT_THERE:
        raise Unreadable(error.errno, error.strerror, str(path)) from None


def _mode(path: Path, follow_symlinks: bool = True) -> int:
    """The file mode, or 0 if nothing is there. Raises `Unreadable`."""
    try:
        return path.stat(follow_symlinks=follow_symlinks).st_mode
    except OSError as error:
        _raise_unless_absent(error, path)
    except ValueError:
        pass  # not a valid path, such as one with a null character
    return 0


def exists(path: Path, *, follow_symlinks: bool = True) -> bool:
    return _mode(path, follow_symlinks) != 0


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def entries(folder: Path) -> list[Path]:
    """The files and folders directly in `folder`, or none if it does not exist. Raises `Unreadable`."""
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        _raise_unless_absent(error, folder)
    return []


def flush(*paths: Path) -> None:
    """Call fsync on files or folders."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` atomically if the block raises no error."""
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


def check_writable(folder: Path, option: str) -> None:
    """Raise `BadInput` unless the folder can be written to, or can be created."""
    nearest = next(path for path in [folder, *folder.parents] if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"{option}: {nearest} is not a folder that can be written to")


def nearby(path: Path) -> Path:
    """The path for display: relative to the working directory, if it is below it."""
    return path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path


def to_json(data: Any) -> str:
    return json.dumps(data, indent=2, allow_nan=False, ensure_ascii=False) + "\n"


def files_in(folder: Path) -> list[Path]:
    """All regular files below `folder`. Links to folders are not followed. Raises `Unreadable`."""
    paths: list[Path] = []
    for parent, _, names in os.walk(folder, onerror=lambda error: _raise_unless_absent(error, error.filename)):
        paths += [Path(parent, name) for name in names]
    return sorted(path for path in paths if is_file(path))


def folder_size(folder: Path) -> int:
    return sum(file.stat().st_size for file in files_in(folder))


def stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    """Each file's modification time and size. Another process may delete files meanwhile."""
    found = {}
    for file in files_in(folder):
        with suppress(FileNotFoundError):
            status = file.stat()
            found[file] = status.st_mtime_ns, status.st_size
    return found


class Changes:
    def __init__(self, folder: Path) -> None:
        self._folder, self._seen = folder, stamps(folder)

    def since_last_look(self) -> tuple[list[Path], list[Path]]:
        """The files that were written, and those that were removed."""
        before, self._seen = self._seen, stamps(self._folder)
        written = [file for file, stamp in self._seen.items() if before.get(file) != stamp]
        return written, [file for file in before if file not in self._seen]


def copy_folder(source: Path, to: Path, root: Path | None = None) -> None:
    """Copy a folder's files. A link to a folder stays a link, because it may form a loop or lead to a whole dataset."""
    root = root or source.resolve()
    to.mkdir(exist_ok=True)
    for path in source.iterdir():
        if is_file(path):
            shutil.copy2(path, to / path.name)
        elif is_folder(path) and path.is_symlink():
            target = path.resolve()
            inner = os.path.relpath(target, source.resolve())
            (to / path.name).symlink_to(inner if target.is_relative_to(root) else target)
        elif is_folder(path):
            copy_folder(path, to / path.name, root)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def write_fault(folder: Path, error: BaseException) -> str | None:
    """A message if `error` came from a full disk, else None.

    The error's causes are checked first, because another process may have freed space by now. torch's errors have no
    cause, so a test write follows.
    """
    for cause in _with_causes(error):
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return f"the disk that holds {folder} is full: {cause.strerror}"
        if getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return f"the disk that holds {folder} is full or cannot be written to: {cause}"
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(1 << 20))
    except OSError as refusal:
        return f"the disk that holds {folder} is full or cannot be written to: {refusal.strerror}"
    return None


def slug(name: str) -> str:
    """Make a user's text safe as one part of a path or URI."""
    return re.sub(r"[^\w.+=-]+", "_", name).lstrip(".-") or "_"
