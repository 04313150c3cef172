"""Scales values of more than 8 bits to 8 bits. A file does not say how many of its bits the sensor used."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainables.arrays import ValueRange, to_uint8

# By the name of a number type, such as "uint16": the values that stand for black and for white.
Ranges = Mapping[str, ValueRange]

_USUAL_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_OVERSHOOT = 0.25  # how far values may exceed a range, as those of a generator without a final activation do
_DARK = 1 / 8  # of a range


def find_range(low: float, high: float) -> ValueRange:
    """The first common range that the values fit and make use of, or else their own minimum and maximum."""
    if low >= -_OVERSHOOT and _DARK < high <= 1 + _OVERSHOOT:
        return 0, 1
    if -1 - _OVERSHOOT <= low < -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return -1, 1
    if low >= 0:
        for white in _USUAL_WHITES:
            if white * _DARK < high < white + 1:
                return 0, white
    black = min(low, 0)
    return (black, high) if high > black else (low, low + 1)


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
