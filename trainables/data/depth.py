"""Values of more than 8 bits, brought to 8. A file does not say how many of its bits a sensor has filled."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainables.arrays import ValueRange, to_uint8

# By the name of a number type, such as "uint16": the values that stand for black and for white.
Ranges = Mapping[str, ValueRange]

_USUAL_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_OVERSHOOT = 0.25  # as of a generator without a last activation
_DARK = 1 / 8  # of a range


def find_range(low: float, high: float) -> ValueRange:
    """The first usual range that holds a set's extremes and that they use, or else the extremes themselves."""
    if low >= -_OVERSHOOT and _DARK < high <= 1 + _OVERSHOOT:
        return 0, 1
    if -1 - _OVERSHOOT <= low < -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return -1, 1
    white = next((white for white in _USUAL_WHITES if white * _DARK < high < white + 1), None)
    if white and low >= 0:
        return 0, white
    return (min(low, 0), high) if high > min(low, 0) else (low, low + 1)


def is_dark(brightest: float, value_range: ValueRange) -> bool:
    """Whether an image comes out nearly black."""
    black, white = value_range
    return brightest - black <= (white - black) * _DARK / 2


def to_8_bits(values: NDArray[Any], ranges: Ranges) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    black, white = ranges[values.dtype.name]
    if values.dtype.kind in "iu" and black == 0 and white in _USUAL_WHITES:
        highest_bits = values >> (int(white).bit_length() - 8)
        return np.asarray(highest_bits.clip(0, 255), dtype=np.uint8)
    return to_uint8(values, (black, white))
