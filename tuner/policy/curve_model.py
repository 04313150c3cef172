"""A Gaussian process over settings and progress, which predicts the score that a trial will reach.

`luck` is the variance of a trial's score that its settings do not explain. The constants were chosen with `python -m
benchmarks.replay`; fitting the length scales gave no gain there.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import ndtr

from tuner.analysis.curves import curves
from tuner.policy.cube import Cube
from tuner.record.model import Curve, Snapshot, Trial

_LENGTH = 0.4  # the length scale of the settings' joint effect, for five axes
_AXIS_LENGTH = 0.25  # the length scale of each setting's own effect
_JOINT, _ADDITIVE, _BOWL, _NOISE = 0.3, 0.45, 0.1, 0.01  # variances; the bowl is the quadratic term
_LUCKS = 0.35, 0.06  # the model uses the one with the higher likelihood
_START, _FALL = 0.3, 2.0  # the prior mean of a score at progress 0, and its decrease up to progress 1
_TRUST, _DOUBT = 1.0, 0.2  # the prior mean and variance of the weight of earlier searches' predictions
_NO_TRIAL = -1


def matern(gaps: np.ndarray) -> np.ndarray:
    """The Matérn 5/2 kernel of squared distances: 1 for equal places, falling towards 0."""
    root = np.sqrt(25 * gaps.sum(-1) / max(1, gaps.shape[-1])) / _LENGTH
    return np.asarray((1 + root + root**2 / 3) * np.exp(-root))


def expected_improvement(mean: np.ndarray, spread: np.ndarray, best: float) -> np.ndarray:
    gain = (best - mean) / spread
    return np.asarray(spread * (gain * ndtr(gain) + np.exp(-(gain**2) / 2) / np.sqrt(2 * np.pi)))


def _over_time(first: np.ndarray, second: np.ndarray, drift: float, slope: float) -> np.ndarray:
    """The kernel over progress: the sum of a lasting effect, a random walk and a linear trend."""
    return np.asarray((1 + first / 4) * (1 + second / 4) + drift * np.minimum(first, second) + slope * first * second)


class _Fit(NamedTuple):
    negative_log_likelihood: float
    luck: float
    factor: np.ndarray  # Cholesky's, of the covariance
    weights: np.ndarray


class CurveModel:
    """`earlier` are the models of other searches. Their predictions are features, weighted by this search's data."""

    def __init__(self, cube: Cube, curves: Sequence[Curve], earlier: Sequence[CurveModel] = ()) -> None:
        self.cube, self.earlier = cube, earlier
        self.trials = np.array([curve.trial for curve in curves])
        self.places = cube.places(curve.params for curve in curves)
        self.reached = np.array([curve.scores[-1][0] for curve in curves])
        self._rows = np.array([row for row, curve in enumerate(curves) for _ in curve.scores])
        self._progress, self.scores = np.array([point for curve in curves for point in curve.scores]).T
        self._features = self._features_at(self.places)
        by_settings = self._by_settings(self.places, self._features)[self._rows]
        residuals = self.scores - self._prior(self._features[self._rows], self._progress)
        fits = [self._solve(luck, by_settings, residuals) for luck in _LUCKS]
        best = min(fits, key=lambda fit: fit.negative_log_likelihood)
        self._luck, self._factor, self._weights = best.luck, best.factor, best.weights

    def _solve(self, luck: float, by_settings: np.ndarray, residuals: np.ndarray) -> _Fit:
        covariance = self._with_observed(by_settings, self._progress, self.trials[self._rows], luck)
        factor = cholesky(covariance + _NOISE * np.eye(len(covariance)), lower=True)
        weights = cho_solve((factor, True), residuals)
        return _Fit(residuals @ weights / 2 + np.log(factor.diagonal()).sum(), luck, factor, weights)

    def _features_at(self, places: np.ndarray) -> np.ndarray:
        """One column for the squared distance from the cube's centre, then one for each earlier search's prediction."""
        ordered = np.clip(places[:, self.cube.ordered], 0, 1)
        bowl = (12 * (ordered - 0.5) ** 2 - 1).sum(1) / np.sqrt(max(1, ordered.shape[1]))
        predictions = [model.contrast(places) / np.sqrt(len(self.earlier)) for model in self.earlier]
        return np.column_stack([np.sqrt(_BOWL) * bowl, *(np.sqrt(_DOUBT) * item for item in predictions)])

    def _prior(self, features: np.ndarray, progress: np.ndarray) -> np.ndarray:
        learned = features[:, 1:].sum(1) / np.sqrt(_DOUBT * max(1, len(self.earlier)))
        return np.asarray(_START - _FALL * progress + _TRUST * learned)

    def _by_settings(self, places: np.ndarray, features: np.ndarray) -> np.ndarray:
        gaps = self.cube.gaps(places, self.places)
        additive = np.exp(gaps / (-2 * _AXIS_LENGTH**2)).sum(-1) / max(1, self.cube.axes)
        return np.asarray(_JOINT * matern(gaps) + _ADDITIVE * additive + features @ self._features.T)

    @staticmethod
    def _covariance(by_settings: np.ndarray, luck: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        shared_curve = 1 + first * second + 0.3 * np.minimum(first, second)
        own_curve = luck * _over_time(first, second, drift=1.5, slope=1.5)
        return np.asarray(by_settings * _over_time(first, second, drift=0.8, slope=0.2) + own_curve + shared_curve)

    def _with_observed(
        self, by_settings: np.ndarray, progress: np.ndarray, trials: np.ndarray, luck: float
    ) -> np.ndarray:
        same = trials[:, None] == self.trials[self._rows]
        return self._covariance(by_settings[:, self._rows], luck * same, progress[:, None], self._progress)

    def predict(
        self, places: np.ndarray, progress: float | Sequence[float], trials: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The score's mean and standard deviation: for these `trials`, or without them for the settings alone."""
        at = np.broadcast_to(progress, len(places))
        trials = np.full(len(places), _NO_TRIAL) if trials is None else trials
        features = self._features_at(places)
        covariance = self._with_observed(self._by_settings(places, features), at, trials, self._luck)
        by_settings = _JOINT + _ADDITIVE + (features**2).sum(1)
        own = self._covariance(by_settings, self._luck * (trials != _NO_TRIAL), at, at)
        explained = (solve_triangular(self._factor, covariance.T, lower=True) ** 2).sum(0)
        return self._prior(features, at) + covariance @ self._weights, np.sqrt(np.maximum(own - explained, 1e-6))

    def contrast(self, places: np.ndarray) -> np.ndarray:
        """The predicted final score at each place, minus the mean of that prediction over this search's trials."""
        return np.asarray(self.predict(places, 1.0)[0] - self._average)

    @cached_property
    def _average(self) -> float:
        return float(self.predict(self.places, 1.0)[0].mean())


def fit(snapshot: Snapshot, also: Sequence[Trial] = ()) -> CurveModel | None:
    """The model of a search, or None before any trial has reported. The trials in `also` are always included."""
    space = snapshot.spec.space
    if not (seen := curves(snapshot, space, also)):
        return None
    cube = Cube(space)
    return CurveModel(cube, seen, [CurveModel(cube, lesson.curves) for lesson in snapshot.header.lessons])


def most_promising(snapshot: Snapshot, trials: Sequence[Trial], progress: Sequence[float]) -> Trial:
    """The trial with the highest expected improvement, if each continues up to its `progress`."""
    model = fit(snapshot, trials)
    assert model
    rows = [model.trials.tolist().index(trial.number) for trial in trials]
    mean, spread = model.predict(model.places[rows], progress, model.trials[rows])
    return trials[int(expected_improvement(mean, spread, model.scores.min()).argmax())]
