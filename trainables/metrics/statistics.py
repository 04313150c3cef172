"""A set's mean and covariance as a file: `mu` and `sigma` in an .npz, as pytorch-fid reads and writes them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trainables.data.sources.arrays import Array, list_arrays
from trainables.metrics.fid import Gaussian, from_covariance
from trainables.protocol import SettingError

MOST_FEATURES = 8192  # the covariance then takes 0.5 GB
_DETAILS = {"count": int, "image_size": int, "features": str, "metric": str}


@dataclass(frozen=True)
class Statistics:
    """A file from another tool has only the Gaussian. Ours also say how it was measured."""

    place: str
    gaussian: Gaussian
    count: int | None = None
    image_size: int | None = None  # none for whole images
    features: str | None = None
    metric: str | None = None


def read_statistics(path: Path) -> Statistics | None:
    """None if the path holds something else, such as images."""
    if path.suffix.lower() != ".npz" or not path.is_file():
        return None
    arrays = {array.key: array for array in list_arrays(path)}
    if not {"mu", "sigma"} <= arrays.keys():
        return None
    details = {}
    for key, kind in _DETAILS.items():
        array = arrays.get(key)
        if array is not None and array.shape == () and array.dtype.kind == np.dtype(kind).kind:
            details[key] = kind(array.load().item())
    return Statistics(str(path), _gaussian(path, arrays["mu"], arrays["sigma"]), **details)


def _gaussian(path: Path, mu: Array, sigma: Array) -> Gaussian:
    are_numbers = {mu.dtype.kind, sigma.dtype.kind} <= set("fiu")
    is_vector = len(mu.shape) == 1 and 0 < mu.shape[0] <= MOST_FEATURES
    if not (are_numbers and is_vector and sigma.shape == mu.shape * 2):
        raise SettingError(
            "data",
            f"{path}: mu and sigma must be numbers of the shapes (D,) and (D, D), with D up to {MOST_FEATURES:,}. "
            f"They have {mu.shape} and {sigma.shape}.",
        )
    mean, covariance = mu.load().astype(np.float64), sigma.load().astype(np.float64)
    if not (np.isfinite(mean).all() and np.isfinite(covariance).all()):
        raise SettingError("data", f"{path}: mu or sigma holds NaN or infinity")
    try:
        return from_covariance(mean, covariance)
    except ValueError as error:
        raise SettingError("data", f"{path}: sigma is not a covariance, as {error}") from error


def write_statistics(path: Path, statistics: Statistics) -> None:
    gaussian = statistics.gaussian
    details = {key: value for key in _DETAILS if (value := getattr(statistics, key)) is not None}
    with path.open("wb") as file:  # given a name, NumPy would add a suffix
        np.savez(file, mu=gaussian.mean, sigma=gaussian.factor.T @ gaussian.factor, **details)
