"""A search space in Optuna's terms."""

import json
import math
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tuner.spec.space import Dimension

optuna.logging.set_verbosity(optuna.logging.ERROR)


def choice(value: Any) -> Any:
    """Optuna takes only scalars as choices."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def from_optuna(dimension: Dimension | None, value: Any) -> Any:
    """Convert a value from Optuna back to the spec's form."""
    if isinstance(dimension, list):
        return next((item for item in dimension if choice(item) == value), value)
    if dimension and dimension.step and isinstance(value, float):
        nearest = dimension.nearest(value)
        if math.isclose(nearest, value):
            return nearest  # 0.3, where Optuna has 0.30000000000000004
    return value


def distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, list):
        return CategoricalDistribution([choice(value) for value in dimension])
    if isinstance(dimension.low, int) and isinstance(dimension.high, int):
        return IntDistribution(dimension.low, dimension.high, log=dimension.log, step=int(dimension.spacing))
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log, step=dimension.step)
