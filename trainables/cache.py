"""Files that are made once and shared by every trial on a machine."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from trainables.home import writable_or_spare
from trainables.protocol import SettingError

_REMIND_SECONDS = 5


def usual_root() -> Path:
    return Path(os.environ.get("TUNER_CACHE") or user_cache_path("gan-tuner")).expanduser().absolute()


def cache_root() -> Path:
    return usual_root() if os.environ.get("TUNER_CACHE") else writable_or_spare(usual_root(), "cache")


def cached(name: str, version: str, fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` wrote for this version of `name`. It appears atomically, and replaces other versions."""
    home = cache_root() / name
    entry = home / version
    if entry.is_dir():
        return entry
    try:
        home.mkdir(parents=True, exist_ok=True)
        with locked(home / "lock"):
            if not entry.is_dir():
                _replace(entry, fill)
    except OSError as error:
        raise SettingError("data", f"cannot write the cache in {home}: {error}. TUNER_CACHE moves it.") from error
    return entry


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Holds a file lock. It prints while it waits, because an inactive worker would be ended as stalled."""
    lock = FileLock(file)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=_REMIND_SECONDS)
        except Timeout:
            print(f"Waiting for another process to fill {file.parent}", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        lock.release()


def _replace(entry: Path, fill: Callable[[Path], None]) -> None:
    draft = entry.with_name("draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        fill(draft)
        for file in draft.iterdir():
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        draft.rename(entry)
    finally:
        for other in entry.parent.iterdir():
            if other.is_dir() and other != entry:
                shutil.rmtree(other, ignore_errors=True)
