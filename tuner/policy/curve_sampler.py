"""The default sampler. It models whole learning curves, so it learns from a trial after its first evaluation."""

from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from tuner.policy.cube import Cube, reflect
from tuner.policy.curve_model import CurveModel, expected_improvement, fit, matern
from tuner.record.distributions import choice
from tuner.record.model import Snapshot

_STARTUP = 8  # trials that are drawn around the baseline
_FEWEST_CURVES = 3  # that a model needs
_AROUND_BASELINE, _AROUND_LEADERS = 0.4, 0.2  # standard deviations, as a fraction of each range
_LEADERS = 3
_LOOK_AHEAD = 0.2  # predictions are for the trials' mean progress plus this


class CurveSampler(BaseSampler):
    """Draws random points (offers), and picks the one with the highest expected improvement under the curve model."""

    def __init__(
        self, snapshot: Snapshot, distributions: dict[str, BaseDistribution], rng: np.random.Generator
    ) -> None:
        self._snapshot, self._distributions, self._rng = snapshot, distributions, rng
        self._cube = Cube(snapshot.spec.space)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._distributions

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {key: choice(value) for key, value in self._cube.params(self._pick()).items()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        raise AssertionError(f"{param_name} should have been sampled with the others")

    def _around(self, centres: np.ndarray, spread: float, count: int) -> np.ndarray:
        chosen = np.clip(centres[self._rng.integers(len(centres), size=count)], 0, 1)
        return reflect(self._rng.normal(chosen, spread))

    def _pick(self) -> np.ndarray:
        snapshot, cube = self._snapshot, self._cube
        baseline = cube.places([{key: snapshot.baseline.setting(key) for key in self._distributions}])
        is_early = len(snapshot.trials) < min(_STARTUP, (snapshot.spec.trials or np.inf) / 2)
        model = None if is_early and not snapshot.header.lessons else fit(snapshot)
        if model is None or len(model.trials) < _FEWEST_CURVES:
            return np.asarray(self._around(baseline, _AROUND_BASELINE, 1)[0])
        ahead = min(1.0, model.reached.mean() + _LOOK_AHEAD)
        predicted, _ = model.predict(model.places, ahead, model.trials)
        leaders = model.places[np.argsort(predicted)[:_LEADERS]]
        offers = self._offers(model, leaders, baseline)
        worth = expected_improvement(*model.predict(offers, ahead), best=predicted.min())
        # Without a penalty near the trials that have not reported yet, all slots would try the same point.
        pending = [trial.params for trial in snapshot.trials if not trial.evaluations and not trial.ending]
        worth *= (1 - matern(cube.gaps(offers, cube.places(pending)))).prod(1)
        is_new = cube.gaps(offers, model.places).sum(-1).min(1) > 0
        return np.asarray(offers[np.where(is_new, worth, -1).argmax()])

    def _offers(self, model: CurveModel, leaders: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        offers = [
            self._around(leaders, _AROUND_LEADERS, 56),
            self._around(leaders, _AROUND_LEADERS / 4, 16),
            self._around(baseline, _AROUND_BASELINE, 24),
            self._rng.random((40, self._cube.axes)),
        ]
        if model.earlier:
            best_then = np.concatenate([earlier.places[:_LEADERS] for earlier in model.earlier])
            offers.append(self._around(best_then, _AROUND_LEADERS, 32))
        return self._cube.snapped(np.concatenate(offers))
