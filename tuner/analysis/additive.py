"""An additive model: the response is a sum of terms and noise. Each term is a random effect with its own variance.

A term that the data do not support gets almost no variance, so it takes no evidence away from the others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.special import ndtr

_LOG_RATIOS = -9.0, 7.0  # the limits of a term's variance over that of the noise
_NEGLIGIBLE = -6.0
_GROWTHS = 1, 3, 6  # how much the noise may grow, from the lowest fitted response to the highest
_DRAWS = 2000


class _Posterior(NamedTuple):
    mean: np.ndarray  # of the weights, in units of their prior standard deviation
    covariance: np.ndarray  # in the same units
    noise: float  # its variance
    deviance: float


class Additive:
    """`bases` has a matrix for each term, with a row for each observation. Their columns must have mean 0.

    `spreads` are the standard deviations of the observations' noise, up to a common factor.
    """

    def __init__(self, bases: Sequence[np.ndarray], response: np.ndarray, spreads: np.ndarray) -> None:
        self._design, self._level = np.hstack(bases), float(response.mean())
        self._terms = np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])
        weights = spreads**-2 / np.mean(spreads**-2)
        columns = np.column_stack([self._design, response])
        centred = columns - np.average(columns, axis=0, weights=weights)
        products = centred.T @ (weights[:, None] * centred)
        self._gram, self._projection, self._total = products[:-1, :-1], products[:-1, -1], products[-1, -1]
        self._degrees = len(response) - 1
        self._deviance, self._log_ratios = self._fit(np.zeros(len(bases)))
        self.misfit = self._deviance - float(np.log(weights).sum())  # comparable between different spreads

    def fitted(self) -> np.ndarray:
        mean = self._posterior(self._log_ratios).mean
        return np.asarray(self._level + self._design @ (mean * np.exp(self._log_ratios / 2)[self._terms]))

    def _posterior(self, log_ratios: np.ndarray) -> _Posterior:
        scale = np.exp(log_ratios / 2)[self._terms]
        factor = cho_factor(np.eye(len(scale)) + self._gram * np.outer(scale, scale))
        covariance = cho_solve(factor, np.eye(len(scale)))
        mean = covariance @ (scale * self._projection)
        noise = (self._total - mean @ (scale * self._projection)) / self._degrees
        deviance = self._degrees * np.log(noise) + 2 * np.log(factor[0].diagonal()).sum()
        return _Posterior(mean, covariance, noise, deviance)

    def _fit(self, start: np.ndarray, without: int | None = None) -> tuple[float, np.ndarray]:
        """The deviance and the log ratios, by restricted maximum likelihood. The term `without` gets no variance."""

        def deviance_and_gradient(log_ratios: np.ndarray) -> tuple[float, np.ndarray]:
            mean, covariance, noise, deviance = self._posterior(log_ratios)
            return deviance, np.bincount(self._terms, 1 - covariance.diagonal() - mean**2 / noise)

        bounds = [(-50, -50) if term == without else _LOG_RATIOS for term in range(len(start))]
        found = minimize(deviance_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds)
        return float(found.fun), found.x

    def p_value(self, term: int) -> float:
        """A likelihood-ratio test against the model without the term. One-sided, as a variance cannot be negative."""
        if self._log_ratios[term] < _NEGLIGIBLE:
            return 0.5
        start = np.maximum(self._log_ratios, -2)  # from a lower start, no other term could replace this one
        deviance, _ = self._fit(start, without=term)
        return float(ndtr(-np.sqrt(max(0, deviance - self._deviance))))

    def draws(self, term: int, basis: np.ndarray) -> np.ndarray:
        """Posterior draws of the response at the rows of `basis`, one row per draw, with other terms at their means.

        The term's variance is set to at least that of the noise. Otherwise an effect that was not detected would appear
        to be certainly zero.
        """
        log_ratios = self._log_ratios.copy()
        log_ratios[term] = max(log_ratios[term], 0)
        mean, covariance, noise, _ = self._posterior(log_ratios)
        own, rng = self._terms == term, np.random.default_rng(0)
        noises = noise * self._degrees / rng.chisquare(self._degrees, (_DRAWS, 1))
        spread = rng.standard_normal((_DRAWS, own.sum())) @ np.linalg.cholesky(covariance[np.ix_(own, own)]).T
        weights = (mean[own] + np.sqrt(noises) * spread) * np.exp(log_ratios[term] / 2)
        levels = self._level + np.sqrt(noises / (self._degrees + 1)) * rng.standard_normal((_DRAWS, 1))
        return np.asarray(levels + weights @ basis.T)


def fit(bases: Sequence[np.ndarray], response: np.ndarray) -> Additive:
    """The best of several models whose noise grows with the response.

    Bad trials vary more. With constant noise, that could be attributed to a setting that has no effect.
    """
    even = Additive(bases, response, np.ones(len(response)))
    fitted = even.fitted()
    heights = (fitted - fitted.min()) / (np.ptp(fitted) or 1)
    uneven = [Additive(bases, response, 1 + growth * heights) for growth in _GROWTHS]
    return min([even, *uneven], key=lambda model: model.misfit)
