"""Reads what a trainer returns. A bad objective is an error. Any other bad value is left out, with a note."""

import math
from collections.abc import Mapping
from typing import Any

from trainables import Diverged, HasPictures, Trainer
from tuner.errors import describe
from tuner.support.png import png


def _number(value: Any) -> float | None:
    try:
        return float(value.item() if hasattr(value, "item") else value)  # any array or tensor of one element
    except TypeError, ValueError, RuntimeError, OverflowError:
        return None


def numbers(returned: Any, method: str, notes: list[str], required: str | None = None) -> dict[str, float]:
    if not isinstance(returned, Mapping):
        raise TypeError(f"{method}() must return a dict of numbers, not {type(returned).__name__}")
    found = {}
    for name, value in returned.items():
        number, kind = _number(value), type(value).__name__
        if number is not None:
            found[str(name)] = number
        elif name == required:
            raise TypeError(f"{method}() must return one number as {name!r}, not this {kind}")
        else:
            notes.append(f"{method}() returns {str(name)!r} as a {kind} that is not one number, so it is left out.")
    return found


def finite(metrics: dict[str, float], required: list[str]) -> dict[str, float]:
    for name in required:
        if name not in metrics:
            raise LookupError(f"the evaluation has no {name!r}, only {sorted(metrics)}")
        if not math.isfinite(metrics[name]):
            raise Diverged(f"{name} is {metrics[name]}")
    return {name: value for name, value in metrics.items() if math.isfinite(value)}


def pictures(trainer: Trainer, notes: list[str]) -> dict[str, bytes]:
    if not isinstance(trainer, HasPictures):
        return {}
    from trainables.arrays import as_picture  # a worker starts sooner without numpy

    try:
        returned: Any = trainer.pictures()
    except Exception as error:
        notes.append(f"pictures() has failed, so an evaluation has none: {describe(error):.200}")
        return {}
    found = {}
    named = returned if isinstance(returned, Mapping) else {"samples": returned}
    for name, picture in named.items():
        try:
            found[str(name)] = png(as_picture(picture))
        except Exception as error:
            notes.append(f"The picture {str(name)!r} is left out: {describe(error):.200}")
    return found
