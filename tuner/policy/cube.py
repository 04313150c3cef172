"""A search space as a unit cube, with one axis for each setting."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tuner.spec.model import Params
from tuner.spec.space import Dimension, Range, Space, contains, from_unit, is_number, is_ordered, to_unit


def _place(dimension: Dimension, value: Any) -> float:
    """A value's coordinate. It may be outside [0, 1]: for a baseline, or a trial from before a range was narrowed."""
    if isinstance(dimension, Range):
        return min(max(to_unit(dimension, value), -1), 2) if is_number(value) else 0.5
    if value in dimension:
        return (dimension.index(value) + 0.5) / len(dimension)
    if is_ordered(dimension) and is_number(value):
        places = (np.arange(len(dimension)) + 0.5) / len(dimension)
        return float(np.interp(value, dimension, places, left=0, right=1))
    return 0.0


def _value(dimension: Dimension, unit: float) -> Any:
    if isinstance(dimension, Range):
        return from_unit(dimension, unit)
    index = int(unit * len(dimension))
    return dimension[min(max(index, 0), len(dimension) - 1)]


def reflect(places: np.ndarray) -> np.ndarray:
    """Mirrors the coordinates outside [0, 1] back into the cube."""
    return np.asarray(np.abs((places + 1) % 2 - 1))


class Cube:
    def __init__(self, space: Space) -> None:
        self._space = {
            key: sorted(item) if isinstance(item, list) and is_ordered(item) else item for key, item in space.items()
        }
        self.ordered = np.array([is_ordered(item) for item in space.values()], bool)
        self.axes = len(space)

    def places(self, points: Iterable[Params]) -> np.ndarray:
        rows = [[_place(item, point.get(key)) for key, item in self._space.items()] for point in points]
        return np.array(rows, float).reshape(len(rows), self.axes)

    def params(self, place: np.ndarray) -> Params:
        """The point of the space that is nearest to a place in the cube."""
        return {key: _value(item, unit) for (key, item), unit in zip(self._space.items(), place.tolist(), strict=True)}

    def nearest(self, point: Params) -> Params:
        """The nearest point of the space. A value inside a continuous range is kept, without any rounding error."""
        moved = self.params(self.places([point])[0])
        for key, item in self._space.items():
            if isinstance(item, Range) and not item.spacing and contains(item, point.get(key)):
                moved[key] = float(point[key])
        return moved

    def snapped(self, places: np.ndarray) -> np.ndarray:
        """The places, with the coordinate of each list moved to that of its nearest value."""
        snapped = places.copy()
        for axis, item in enumerate(self._space.values()):
            if isinstance(item, list):
                index = np.floor(places[:, axis] * len(item))
                snapped[:, axis] = (index.clip(0, len(item) - 1) + 0.5) / len(item)
        return snapped

    def gaps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The squared distance on each axis, for each pair of places. Unordered choices are all equally far apart."""
        gaps: np.ndarray = np.square(first[:, None] - second)
        gaps[..., ~self.ordered] = 0.25 * (gaps[..., ~self.ordered] > 0)
        return gaps
