"""Parses one line of a script's output."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_NUMBER = r"[-+]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf(?:inity)?)"
# Not the start of a word, a time, a date or a fraction, nor the percentage of a progress bar.
_VALUE = rf"(?P<value>(?>{_NUMBER}))(?!\w|[-:/.]\d|%\s*\|)"
# Between a name and its value, also in a dict, and where the value is a tensor.
_IS = r"""["']?\s*[:=]\s*(?:[\w.]+\()?[\["']?\s*"""
_NAME_START = r"(?<![^\W\d])(?<!\w[-/.])"
_PAIR = re.compile(
    rf"(?<![\w/.-])(?:(?P<before>[^\W\d]\w*+) )?(?P<name>[^\W\d][\w/.@-]*+(?:\([\w()]*\))?){_IS}{_VALUE}", re.IGNORECASE
)
_COUNTERS = [re.compile(rf"{_NAME_START}{name}[\"']?[\s:=#\[]*(\d[\d,]*\.?\d*)", re.I) for name in ("epoch", "step")]
_BEST = re.compile(r"(?<![a-z])best $", re.IGNORECASE)
_LEADING_NUMBER = re.compile(rf"\s*({_NUMBER})", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    value: float
    others: dict[str, float]
    counter: tuple[float, ...]  # its epoch and its step, as far as it has them
    is_best: bool = False  # as in "best fid: 12.3"


def _number(text: str) -> float:
    return float(text.replace(",", ""))


def _json_numbers(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in data.items():
        if isinstance(value, dict):
            yield from _json_numbers(value, f"{prefix}{name}/")
        elif not isinstance(value, bool):
            with suppress(TypeError, ValueError, OverflowError):
                yield prefix + name, float(value)


def _as_json(text: str) -> dict[str, float]:
    if text.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return dict(_json_numbers(json.loads(text)))
    return {}


def pairs(text: str) -> dict[str, float]:
    """Every `name: value`. The word before a name tells "D loss" from "G loss"."""
    if numbers := _as_json(text):
        return numbers
    found = list(_PAIR.finditer(text))
    counts = Counter(pair["name"] for pair in found)
    numbers = {}
    for pair in found:
        name = pair["name"]
        if pair["before"] and counts[name] > 1:
            name = f"{pair['before']} {name}"
        numbers.setdefault(name, _number(pair["value"]))
    return numbers


def _counter(text: str) -> tuple[float, ...]:
    return tuple(_number(found[1]) for counter in _COUNTERS if (found := counter.search(text)))


class LineParser:
    def __init__(self, metric: str, pattern: str | None) -> None:
        self._metric = metric.casefold()
        self._pattern = re.compile(pattern) if pattern else None
        self._named = re.compile(_NAME_START + re.escape(metric) + _IS + _VALUE, re.IGNORECASE)

    def parse(self, text: str) -> Line | None:
        """None for a line without the metric."""
        found = self._by_pattern(self._pattern, text) if self._pattern else self._by_name(text)
        if found is None:
            return None
        value, is_best = found
        others = {name: other for name, other in pairs(text).items() if name.casefold() != self._metric}
        return Line(value, others, _counter(text), is_best)

    def _by_pattern(self, pattern: re.Pattern[str], text: str) -> tuple[float, bool] | None:
        r"""The whole number that starts where the group does: `[\d.]+` alone would read 1e-05 as 1."""
        match = pattern.search(text)
        number = _LEADING_NUMBER.match(text, match.start(1)) if match and match[1] else None
        return (_number(number[1]), False) if number else None

    def _by_name(self, text: str) -> tuple[float, bool] | None:
        """The value, and whether the word "best" comes before it. The first value without that word is preferred."""
        numbers = {name.casefold(): value for name, value in _as_json(text).items()}
        if self._metric in numbers:
            return numbers[self._metric], False
        best_so_far = None
        for match in self._named.finditer(text):
            value = _number(match["value"])
            follows_best = _BEST.search(text, max(0, match.start() - 6), match.start())
            if not follows_best:
                return value, False
            best_so_far = best_so_far or (value, True)
        return best_so_far
