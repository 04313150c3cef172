"""Extracts the metric's values from a script's output, and drops repeats of the same value."""

import math
import re
from collections import deque
from dataclasses import dataclass

from trainables.script.lines import Line, LineParser, pairs

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_CURSOR_UP = re.compile(r"\x1b\[\d*[AF]")
_END = re.compile(r"(\r*\n|[\r\x08]+(?=[^\r\n\x08]))")
_BAR = re.compile(r".*?\[[\d:]+(?:<[\d:?]+)?, [^\]]*\]|.*━.*")  # tqdm's, or rich's and Keras's
_LONGEST_LINE = 2**16
_KEPT_LINES, _KEPT_CHARACTERS = 20, 500
_ROUNDED = 0.005  # a bar shows three digits

# A value's epoch and step, and the number of earlier values with the same ones. Empty if these cannot identify it.
Position = tuple[float, ...]


@dataclass(frozen=True)
class Reading:
    value: float
    others: dict[str, float]
    position: Position


class Readings:
    """Reads values from the script's output streams.

    A progress bar, or a line such as "best fid: 12.3", shows the same value many times. Such a line counts only if its
    value is new, and only until the script has printed the metric in a plain line.
    """

    def __init__(self, metric: str, pattern: str | None) -> None:
        self._parser = LineParser(metric, pattern)
        self.last_lines: deque[str] = deque(maxlen=_KEPT_LINES)
        self._unfinished: dict[int, str] = {}
        self._overwritten: dict[int, float | None] = {}  # the value that each stream's present line has shown
        self._last: tuple[Line, int] | None = None  # with its stream
        self._has_plain_lines = False
        self._position: Position = ()
        self._is_ordered = True

    def names_seen(self) -> list[str]:
        return list(dict.fromkeys(name for line in reversed(self.last_lines) for name in pairs(line)))

    def feed(self, stream: int, text: str) -> tuple[str, list[Reading]]:
        """The text up to the last end of a line, and the values in it."""
        *parts, rest = _END.split(self._unfinished.get(stream, "") + text)
        if len(rest) > _LONGEST_LINE:
            parts, rest = [*parts, rest, "\n"], ""
        self._unfinished[stream] = rest
        readings = []
        for line, end in zip(parts[::2], parts[1::2], strict=True):
            readings += self._read(stream, line, ends_line=end.endswith("\n"))
        return "".join(parts), readings

    def flush(self, stream: int) -> tuple[str, list[Reading]]:
        return self.feed(stream, "\n" if self._unfinished.get(stream) else "")

    def _read(self, stream: int, raw: str, ends_line: bool) -> list[Reading]:
        text = _ESCAPE.sub("", raw)
        is_redrawn = not ends_line or bool(_CURSOR_UP.search(raw))
        if text.strip() and not is_redrawn:
            self.last_lines.append(text.rstrip()[:_KEPT_CHARACTERS])
        bar = _BAR.match(text)
        pieces = [(bar[0], True), (text[bar.end() :], is_redrawn)] if bar else [(text, is_redrawn)]
        readings = []
        for piece, is_display in pieces:
            if line := self._parser.parse(piece):
                was_shown = self._overwritten.get(stream) == line.value
                self._overwritten[stream] = line.value
                is_plain = not (is_display or was_shown or line.is_best)
                if self._is_new(line, stream, is_plain):
                    self._last = line, stream
                    readings.append(Reading(line.value, line.others, self._place(line.counter)))
        if ends_line:
            self._overwritten[stream] = None
        return readings

    def _is_new(self, line: Line, stream: int, is_plain: bool) -> bool:
        had_plain_lines = self._has_plain_lines
        self._has_plain_lines |= is_plain
        is_initial_best = line.is_best and not math.isfinite(line.value)  # as in "best fid: inf"
        if not is_plain and (had_plain_lines or is_initial_best):
            return False
        if self._last is None:
            return True
        last, last_stream = self._last
        if not is_plain:
            return line.value != last.value
        if not had_plain_lines:
            return not math.isclose(line.value, last.value, rel_tol=_ROUNDED)
        if (line.value, line.counter) != (last.value, last.counter):
            return True
        # A logger with two handlers prints each line twice: to two streams, or to the same one.
        is_same_line = bool(line.counter) and line.others == last.others
        return stream == last_stream and not is_same_line

    def _place(self, counter: tuple[float, ...]) -> Position:
        if not counter:
            return ()
        before = self._position[:-1]
        if before and (counter < before or len(counter) != len(before)):
            self._is_ordered = False  # as when a second stage counts its epochs from 0
        repeats = self._position[-1] + 1 if counter == before else 0
        self._position = (*counter, repeats)
        return self._position if self._is_ordered else ()
