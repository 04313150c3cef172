"""The real side of every comparison, computed once, and the scores of generated images against it."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainables.cache import cached
from trainables.data.images import Images
from trainables.metrics.features import Features
from trainables.metrics.fid import Gaussian, fit_gaussian, frechet_distance
from trainables.metrics.kid import kernel_distance, similarity_within
from trainables.metrics.precision_recall import precision_recall, radii
from trainables.precision import full_precision
from trainables.protocol import SettingError

FORMAT = 1
MANIFOLD_POINTS = 5000  # the time for precision, recall and KID grows with the square of this
_LARGEST_FACTOR = 2**27  # numbers in one covariance factor: 1 GB


@dataclass(frozen=True, eq=False)
class Reference:
    gaussian: Gaussian
    points: Tensor
    radii: Tensor

    @cached_property
    def similarity(self) -> float:
        return similarity_within(self.points)


@full_precision()
def load_reference(images: Images, count: int, features: Features) -> Reference:
    """The statistics of `count` images, drawn from the whole dataset in a fixed shuffle, whatever the seed."""

    def fill(entry: Path) -> None:
        chosen = np.random.default_rng(0).permutation(len(images))[:count]
        batches = (images.pixels[chosen[start : start + 250]] for start in range(0, len(chosen), 250))
        write_reference(entry, *summarise(features.stream(batches)), features.device)

    described = f"{images.digest} {min(count, len(images))} {features.name}{features.weights}"
    key = hashlib.sha256(described.encode()).hexdigest()[:16]
    return read_reference(cached(f"statistics/{key}", str(FORMAT), fill))


def write_reference(entry: Path, gaussian: Gaussian, points: Tensor, device: str) -> None:
    reach = radii(points.to(device)).cpu()
    np.savez(entry / "real.npz", mean=gaussian.mean, factor=gaussian.factor, points=points, radii=reach)


@lru_cache(maxsize=2)
def read_reference(entry: Path) -> Reference:
    with np.load(entry / "real.npz") as stored:
        gaussian = Gaussian(stored["mean"], stored["factor"])
        return Reference(gaussian, torch.from_numpy(stored["points"]), torch.from_numpy(stored["radii"]))


def summarise(
    batches: Iterable[NDArray[np.float32]], chosen: NDArray[np.bool_] | None = None
) -> tuple[Gaussian, Tensor]:
    """The Gaussian of all features, and for precision, recall and KID the `chosen` ones: by default the first."""
    kept: list[NDArray[np.float32]] = []

    def passing() -> Iterator[NDArray[np.float32]]:
        remaining = np.ones(MANIFOLD_POINTS, dtype=bool) if chosen is None else chosen
        for batch in batches:
            if not np.isfinite(batch).all():
                raise SettingError("feature_weights", "the feature network gives values that are not finite")
            kept.append(batch[np.flatnonzero(remaining[: len(batch)])])
            remaining = remaining[len(batch) :]
            yield batch

    return fit_gaussian(passing()), torch.from_numpy(np.concatenate(kept))


@full_precision()
def score(reference: Reference, features: Features, fakes: Iterable[NDArray[np.uint8]]) -> dict[str, float]:
    return compare_summaries(reference, features, *summarise(features.stream(fakes)))


def compare_summaries(reference: Reference, features: Features, gaussian: Gaussian, points: Tensor) -> dict[str, float]:
    """The distance, KID, precision, recall, and `diversity`: the fakes' total variance as a share of the reals'."""
    real, real_radii, fake = (tensor.to(features.device) for tensor in (reference.points, reference.radii, points))
    precision, recall = precision_recall(real, real_radii, fake)
    real_variance = reference.gaussian.variance
    return {
        features.metric: frechet_distance(reference.gaussian, gaussian),
        "kid": kernel_distance(real, reference.similarity, fake),
        "precision": precision,
        "recall": recall,
        "diversity": gaussian.variance / real_variance if real_variance else 1.0,
    }


def check_pixels_fit(count: int, values: int) -> None:
    """Refuses to compare `count` images of `values` numbers each as pixels, where memory would not hold them."""
    if min(count, values) * values > _LARGEST_FACTOR:
        raise SettingError(
            "features",
            f"pixels cannot compare {count} images of {values} values each. "
            f"Use at most {_LARGEST_FACTOR // values} samples, smaller images, or a feature network.",
        )


def protocol(data: str, features: str, reals: int | None, fakes: int | None) -> str:
    """What a distance must be quoted with, such as "cifar10, inception, 10K/5K"."""
    return f"{data}, {features}, {_count(reals)}/{_count(fakes)}"


def _count(count: int | None) -> str:
    if count is None:
        return "?"
    return f"{count // 1000}K" if count % 1000 == 0 else str(count)
