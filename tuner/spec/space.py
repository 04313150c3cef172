"""A search space: a range or a list for each setting, with an optional condition (`when`) on other settings."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    SerializerFunctionWrapHandler,
    Tag,
    model_serializer,
    model_validator,
)

from trainables.protocol import Settings


def as_list(value: Any) -> Any:
    """Wrap a single value in a list."""
    return value if isinstance(value, list) else [value]


Condition = dict[str, Annotated[list[Any], Field(min_length=1), BeforeValidator(as_list)]]


class _Conditional(Settings):
    when: Condition = Field(default={}, description="Search it only while each named setting has one of these values.")

    @model_serializer(mode="wrap")
    def _as_typed(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value or key not in ("when", "step")}


class Range(_Conditional):
    """Values from `low` to `high`, both included. They are whole numbers if the setting's type is `int`."""

    low: int | float = Field(description="The smallest value.")
    high: int | float = Field(description="The largest value.")
    log: bool = Field(default=False, description="Sample uniformly on a logarithmic scale.")
    step: int | float | None = Field(default=None, description="Take only `low`, `low` + `step`, and so on.")

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"a log range cannot start at {self.low}. Raise low above 0, or remove log.")
        if self.step is not None and self.log:
            raise ValueError("a log range cannot have a step. Remove one of them, or list the values.")
        if self.step is not None and not (self.step > 0 and self.size > 1):
            raise ValueError(f"step ({self.step}) must be above 0, and at most high - low")
        return self

    @property
    def spacing(self) -> float:
        """The distance between neighbouring values, or 0 if the range is continuous."""
        return self.step or int(isinstance(self.low, int))

    @property
    def size(self) -> float:
        if not self.spacing:
            return math.inf
        return math.floor((_decimal(self.high) - _decimal(self.low)) / _decimal(self.spacing)) + 1

    def at(self, index: int) -> float:
        """The value with this index. It is computed in decimals, so that three steps of 0.1 give 0.3."""
        return type(self.low)(_decimal(self.low) + index * _decimal(self.spacing))

    def nearest(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        return self.at(round((value - self.low) / self.spacing)) if self.spacing else value


class Values(_Conditional):
    """A list in its long form, which can have a condition."""

    values: list[Any] = Field(min_length=1, description="The choices.")


def _decimal(number: float) -> Decimal:
    return Decimal(str(number))


def _form(value: Any) -> str | None:
    if isinstance(value, list):
        return "[list]"
    if isinstance(value, Values) or (isinstance(value, dict) and value.keys() & {"values", "value", "choices"}):
        return "[values]"
    return "[range]" if isinstance(value, dict | Range) else None


# As it is written under `search`.
Entry = Annotated[
    Annotated[Range, Tag("[range]")]
    | Annotated[Values, Tag("[values]")]
    | Annotated[list[Any], Field(min_length=1), Tag("[list]")],
    Discriminator(
        _form,
        custom_error_type="dimension",
        custom_error_message="must be a range such as {low: 0, high: 1}, or a list. A fixed value belongs under config",
    ),
]
Dimension = Range | list[Any]
Space = dict[str, Dimension]
End = Literal["lower", "upper"]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_ordered(dimension: Dimension) -> bool:
    return isinstance(dimension, Range) or all(map(is_number, dimension))


def bounds(dimension: Dimension) -> tuple[float, float]:
    """The smallest and the largest value of a range, or of a list of numbers."""
    return (dimension.low, dimension.high) if isinstance(dimension, Range) else (min(dimension), max(dimension))


def just_beyond(dimension: Dimension) -> dict[End, float]:
    low, high = bounds(dimension)
    if isinstance(dimension, Range) and dimension.step:
        return {"lower": low - dimension.step, "upper": high + dimension.step}
    if isinstance(low, int) and isinstance(high, int):
        return {"lower": low - 1, "upper": high + 1}
    return {"lower": math.nextafter(low, -math.inf), "upper": math.nextafter(high, math.inf)}


def unmet(conditions: Mapping[str, Condition], values: Mapping[str, Any]) -> set[str]:
    """The settings whose condition does not hold, or names a setting whose own condition does not."""
    found: set[str] = set()
    for _ in conditions:  # as often as the longest chain needs
        for key, condition in conditions.items():
            if any(other in found or values.get(other) not in allowed for other, allowed in condition.items()):
                found.add(key)
    return found


def contains(dimension: Dimension, value: Any) -> bool:
    if isinstance(dimension, list):
        return value in dimension
    return isinstance(value, int | float) and dimension.nearest(value) == value


def count_points(space: Space) -> float:
    return math.prod(len(item) if isinstance(item, list) else item.size for item in space.values())


def _values(dimension: Dimension) -> Sequence[Any]:
    return dimension if isinstance(dimension, list) else [dimension.at(index) for index in range(int(dimension.size))]


def every_point(space: Space) -> Iterator[dict[str, Any]]:
    """Each point of a finite space. The last setting changes fastest."""
    for values in itertools.product(*map(_values, space.values())):
        yield dict(zip(space, values, strict=True))


def _ends(dimension: Range) -> tuple[float, float]:
    half = dimension.spacing / 2  # so that the end values are as likely as the others
    low, high = dimension.low - half, dimension.high + half
    return (math.log(low), math.log(high)) if dimension.log else (low, high)


def to_unit(dimension: Range, value: float) -> float:
    """Map the range to [0, 1]. A value outside the range maps to a number outside [0, 1]."""
    if dimension.log and value <= 0:
        return -math.inf
    low, high = _ends(dimension)
    return ((math.log(value) if dimension.log else value) - low) / (high - low)


def from_unit(dimension: Range, unit: float) -> float:
    low, high = _ends(dimension)
    value = float(low + unit * (high - low))
    return dimension.nearest(math.exp(value) if dimension.log else value)


def _gap(dimension: Dimension, first: Any, second: Any) -> float:
    if not (contains(dimension, first) and contains(dimension, second)):
        return float(first != second)
    if isinstance(dimension, list):
        return abs(dimension.index(first) - dimension.index(second)) / max(1, len(dimension) - 1)
    return abs(to_unit(dimension, first) - to_unit(dimension, second))


def distance(space: Space, first: dict[str, Any], second: dict[str, Any]) -> float:
    """The Euclidean distance between two points, with each setting scaled to [0, 1]."""
    return math.hypot(*(_gap(dimension, first.get(key), second.get(key)) for key, dimension in space.items()))
