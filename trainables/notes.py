"""What the user is told while data is read: progress, and lines that are said once."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

_LINE_SECONDS = 10  # between two lines of progress in a log

_said: set[str] = set()
_collectors: list[list[str]] = []


def progress(description: str, **options: Any) -> tqdm[Any]:
    return tqdm(desc=description, mininterval=0.2 if sys.stderr.isatty() else _LINE_SECONDS, **options)


def say_once(line: str) -> None:
    if _collectors:
        if line not in _collectors[-1]:
            _collectors[-1].append(line)
    elif line not in _said:
        _said.add(line)
        print(line, file=sys.stderr, flush=True)


@contextmanager
def collected() -> Iterator[list[str]]:
    """Collects the lines instead of printing them, so that a search can show a worker's lines on its terminal."""
    _collectors.append([])
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()
