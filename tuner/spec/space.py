"""A search space: for each setting, a range or a list."""

import math
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from trainables.protocol import Settings


class Range(Settings):
    """Values from `low` to `high`, both included. They are whole numbers if the setting's type is `int`."""

    low: int | float = Field(description="The smallest value.")
    high: int | float = Field(description="The largest value.")
    log: bool = Field(default=False, description="Draw evenly on a logarithmic scale.")

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"a log range cannot start at {self.low}. Raise low above 0, or remove log.")
        return self


Dimension = Annotated[
    Annotated[Range, Tag("[range]")] | Annotated[list[Any], Field(min_length=1), Tag("[list]")],
    Discriminator(
        lambda value: "[list]" if isinstance(value, list) else "[range]" if isinstance(value, dict | Range) else None,
        custom_error_type="dimension",
        custom_error_message="must be a range such as {low: 0, high: 1}, or a list. A fixed value belongs under config",
    ),
]
Space = dict[str, Dimension]


def contains(dimension: Dimension, value: Any) -> bool:
    if isinstance(dimension, list):
        return value in dimension
    return isinstance(value, int | float) and dimension.low <= value <= dimension.high


def _size(dimension: Dimension) -> float:
    if isinstance(dimension, list):
        return len(dimension)
    return dimension.high - dimension.low + 1 if isinstance(dimension.low, int) else math.inf


def count_points(space: Space) -> float:
    return math.prod(_size(dimension) for dimension in space.values())


def _ends(dimension: Range) -> tuple[float, float]:
    half = 0.5 if isinstance(dimension.low, int) else 0  # so that the end values are as likely as the others
    low, high = dimension.low - half, dimension.high + half
    return (math.log(low), math.log(high)) if dimension.log else (low, high)


def to_unit(dimension: Range, value: float) -> float:
    """A value's place in its range, from 0 to 1."""
    low, high = _ends(dimension)
    value = min(max(value, dimension.low), dimension.high)
    return ((math.log(value) if dimension.log else value) - low) / (high - low)


def from_unit(dimension: Range, unit: float) -> float:
    low, high = _ends(dimension)
    value = float(low + unit * (high - low))
    value = math.exp(value) if dimension.log else value
    return min(max(round(value) if isinstance(dimension.low, int) else value, dimension.low), dimension.high)


def _gap(dimension: Dimension, first: Any, second: Any) -> float:
    if not (contains(dimension, first) and contains(dimension, second)):
        return float(first != second)
    if isinstance(dimension, list):
        return abs(dimension.index(first) - dimension.index(second)) / max(1, len(dimension) - 1)
    return abs(to_unit(dimension, first) - to_unit(dimension, second))


def distance(space: Space, first: dict[str, Any], second: dict[str, Any]) -> float:
    """Between two points, with each setting on a scale from 0 to 1."""
    return math.hypot(*(_gap(dimension, first.get(key), second.get(key)) for key, dimension in space.items()))
