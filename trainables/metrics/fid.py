"""The Fréchet distance between Gaussians fitted to two sets of features."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

_BLOCK = 1024
_ROUNDING = 1e-3  # of the largest eigenvalue, in a stored covariance


@dataclass(frozen=True, eq=False)
class Gaussian:
    """The covariance is `factor.T @ factor`. Its rank sets the factor's size, so few samples of many features fit."""

    mean: NDArray[np.float64]  # (D,)
    factor: NDArray[np.float64]  # (at most min(N, D), D)

    @property
    def variance(self) -> float:
        """The covariance's trace."""
        return float(np.einsum("ij,ij", self.factor, self.factor))


def fit_gaussian(batches: Iterable[NDArray[np.floating[Any]]]) -> Gaussian:
    """Mean and unbiased covariance of (N, D) batches, in memory that stops growing once N passes D."""
    pending: list[NDArray[np.floating[Any]]] = []
    moments: _Moments | None = None
    rows = 0
    for batch in batches:
        pending.append(batch)
        rows += len(batch)
        if rows > (_BLOCK if moments else batch.shape[1]):
            moments = moments or _Moments(pending[0][0])
            moments.add(pending)
            pending, rows = [], 0
    if moments:
        moments.add(pending)
        return moments.gaussian()
    samples = np.concatenate(pending, dtype=np.float64)
    mean = samples.mean(axis=0)
    samples -= mean
    samples /= np.sqrt(max(rows - 1, 1))
    return Gaussian(mean, samples)


def from_covariance(mean: NDArray[np.float64], covariance: NDArray[np.float64]) -> Gaussian:
    """By eigenvalues: Cholesky would magnify the rounding in a singular matrix that was stored in fp32."""
    values, vectors = np.linalg.eigh(covariance)
    allowed = _ROUNDING * np.abs(values).max()
    if values[0] < -allowed or np.abs(covariance - covariance.T).max() > allowed:
        raise ValueError("it is not symmetric, or has a negative eigenvalue")
    kept = values > np.finfo(np.float64).eps * values[-1]
    return Gaussian(mean, (vectors[:, kept] * np.sqrt(values[kept])).T)


class _Moments:
    """Sums around `origin`, one of the samples, so that a large mean cancels no digits."""

    def __init__(self, origin: NDArray[np.floating[Any]]) -> None:
        self.origin = origin.astype(np.float64)
        self.count = 0
        self.first = np.zeros(len(origin))
        self.second = np.zeros((len(origin), len(origin)))

    def add(self, batches: list[NDArray[np.floating[Any]]]) -> None:
        if batches:
            samples = np.concatenate(batches, dtype=np.float64)
            samples -= self.origin
            self.count += len(samples)
            self.first += samples.sum(axis=0)
            self.second += samples.T @ samples

    def gaussian(self) -> Gaussian:
        offset = self.first / self.count
        covariance = (self.second - np.outer(self.first, offset)) / (self.count - 1)
        # Cholesky with pivoting stops at the rank, so a singular covariance needs no added epsilon.
        triangle, pivots, rank, _ = lapack.dpstrf(covariance)
        return Gaussian(self.origin + offset, np.triu(triangle[:rank])[:, np.argsort(pivots)])


def frechet_distance(a: Gaussian, b: Gaussian) -> float:
    """|μa − μb|² + tr Σa + tr Σb − 2 tr √(Σa Σb); the last trace is the sum of the singular values of Fa Fbᵀ."""
    cross = a.factor @ b.factor.T
    gram = cross @ cross.T if len(a.factor) < len(b.factor) else cross.T @ cross
    shared = np.sqrt(np.linalg.eigvalsh(gram).clip(min=0)).sum()
    return max(float(np.square(a.mean - b.mean).sum() + a.variance + b.variance - 2 * shared), 0.0)
