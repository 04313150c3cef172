"""The effect of each setting, at equal steps and adjusted for the other settings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.analysis import additive
from tuner.analysis.equal_steps import Section, sections
from tuner.record.model import Snapshot, Trial
from tuner.spec.plan import identity
from tuner.spec.space import Dimension, Range, is_number, is_ordered

FEWEST_TRIALS = 8
ALPHA = 0.02  # the significance level, for all settings and steps together
_CAPPED_AT = 0.85  # the quantile at which costs are capped
_TAIL = 0.5  # the costs above the cap are spread over this many standard deviations
_CURVE_POINTS = 41
_BUMPS, _BUMP_WIDTH = np.linspace(-0.25, 1.25, 9), 0.3


@dataclass(frozen=True)
class Effect:
    key: str
    is_measurable: bool
    at: list[Any]  # values of the setting; numbers are in rising order
    costs: np.ndarray  # at each of those, for a trial that is otherwise average: a row for each draw from the model

    @property
    def best(self) -> int:
        return int(np.median(self.costs, 0).argmin())

    @property
    def worst(self) -> int:
        return int(np.median(self.costs, 0).argmax())

    def gap(self, better: int, worse: int) -> tuple[float, float, float]:
        """By how much one value beats another, and the 95% interval."""
        gaps = self.costs[:, worse] - self.costs[:, better]
        low, middle, high = np.quantile(gaps, [0.025, 0.5, 0.975]).tolist()
        return middle, low, high

    @property
    def largest_possible(self) -> float:
        """A 95% upper bound on the gap between the best and the worst value of the setting."""
        return float(np.quantile(np.ptp(self.costs, axis=1), 0.95))


@dataclass(frozen=True)
class Effects:
    section: Section
    by_setting: dict[str, Effect]  # the largest first; empty with too few trials. A setting that never varied is absent


def tried(trial: Trial, key: str, dimension: Dimension) -> bool:
    """Whether the setting is active in the trial, with a value that fits its axis. `ema: 0` fits no log axis."""
    if key in trial.inactive or (key not in trial.params and key not in trial.settings):
        return False
    value = trial.setting(key)
    return not isinstance(dimension, Range) or (is_number(value) and (value > 0 or not dimension.log))


def _smooth(places: np.ndarray) -> np.ndarray:
    """A basis of a linear and a quadratic term, which describe most effects, and Gaussian bumps for the rest."""
    bumps = np.exp(-(((places[:, None] - _BUMPS) / _BUMP_WIDTH) ** 2))
    return np.column_stack([3 * places, 8 * (places - 0.5) ** 2, bumps])


def _range_bases(dimension: Range, values: list[Any]) -> tuple[np.ndarray, list[Any], np.ndarray]:
    ends = min(values), max(values)
    spaced = np.geomspace(*ends, _CURVE_POINTS) if dimension.log else np.linspace(*ends, _CURVE_POINTS)
    at = spaced.tolist()
    if dimension.spacing:
        rounded = map(dimension.nearest, at)
        at = sorted({*ends, *(value for value in rounded if min(ends) < value < max(ends))})
    scale = np.log if dimension.log else np.asarray
    low, high = scale(ends)

    def basis(points: list[Any]) -> np.ndarray:
        return _smooth((scale(points) - low) / (high - low))

    return basis(values), at, basis(at)


def _list_bases(values: list[Any], is_smooth: bool) -> tuple[np.ndarray, list[Any], np.ndarray]:
    at = list({identity(value): value for value in values}.values())
    if is_ordered(at):
        at.sort()
    basis = _smooth(np.linspace(0, 1, len(at))) if is_smooth and is_ordered(at) else np.eye(len(at))
    rows = {identity(value): row for row, value in enumerate(at)}
    return basis[[rows[identity(value)] for value in values]], at, basis


@dataclass(frozen=True)
class _Term:
    basis: np.ndarray  # a row for each trial
    at: list[Any]
    basis_at: np.ndarray


def _term(trials: Sequence[Trial], key: str, dimension: Dimension) -> _Term | None:
    """None if the trials did not vary the setting. A trial without the setting gets the average effect."""
    rows = [row for row, trial in enumerate(trials) if tried(trial, key, dimension)]
    values = [trials[row].setting(key) for row in rows]
    if len(set(map(identity, values))) < 2:
        return None
    if isinstance(dimension, Range):
        if math.isclose(min(values), max(values)):  # a rounding error is no variation
            return None
        own, at, basis_at = _range_bases(dimension, values)
    else:
        own, at, basis_at = _list_bases(values, is_smooth=key != "seed")
    mean = own.mean(0)
    spread = math.sqrt(own.var(0).sum())
    basis = np.zeros((len(trials), own.shape[1]))
    basis[rows] = (own - mean) / spread
    return _Term(basis, at, (basis_at - mean) / spread)


class _Scale:
    """The scale on which effects are added: logarithmic above the best cost, with the worst costs replaced by ranks.

    That keeps one collapsed trial from deciding a test. Ranks for all costs would too, but they would make the noise
    among the many good trials as large as any real gap.
    """

    def __init__(self, costs: np.ndarray) -> None:
        finite = np.isfinite(costs)
        best, cap = costs.min(), np.quantile(costs[finite], _CAPPED_AT)
        gaps = np.minimum(costs, cap) - best
        shift = 3 * (np.median(gaps) or gaps.mean()) or 1
        logarithms = np.log1p(gaps / shift)
        worse = np.unique(costs[costs > cap])
        tail = np.searchsorted(worse, costs, "right") / max(1, len(worse))
        self.scores = logarithms + _TAIL * (logarithms.std() or 1) * tail
        below = min(gaps.max(), abs(best) / 2 or math.inf)  # an interval may reach past the best trial, but not past 0
        self._known_scores = np.sort([-below / shift, *self.scores[finite]])
        self._known_costs = np.sort([best - below, *costs[finite]])

    def costs(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(scores, self._known_scores, self._known_costs))


def _is_off_its_axes(snapshot: Snapshot, trial: Trial) -> bool:
    """Whether an active setting does not fit its axis. Its effect would be attributed to the other settings."""
    active = ((key, dimension) for key, dimension in snapshot.spec.space.items() if key not in trial.inactive)
    return not all(tried(trial, key, dimension) for key, dimension in active)


def _largest_first(effect: Effect) -> tuple[bool, float]:
    gap, _, _ = effect.gap(effect.best, effect.worst)
    return not effect.is_measurable, -gap


def _effects(snapshot: Snapshot, section: Section, tests: int) -> dict[str, Effect]:
    rows = [row for row, trial in enumerate(section.trials) if not _is_off_its_axes(snapshot, trial)]
    trials, costs = [section.trials[row] for row in rows], np.array(section.costs)[rows]
    terms = {key: term for key, item in snapshot.spec.space.items() if (term := _term(trials, key, item))}
    if len(trials) < FEWEST_TRIALS or not terms or not np.isfinite(costs).any():
        return {}
    shown = {key: term for key, term in terms.items() if key != "seed"}
    if costs.min() == costs.max():
        return {key: Effect(key, False, term.at, np.full((1, len(term.at)), costs[0])) for key, term in shown.items()}
    scale = _Scale(costs)
    model = additive.fit([term.basis for term in terms.values()], scale.scores)
    found = []
    for key, term in shown.items():
        index = list(terms).index(key)
        in_units = scale.costs(model.draws(index, term.basis_at))
        found.append(Effect(key, model.p_value(index) < ALPHA / tests, term.at, in_units))
    found.sort(key=_largest_first)
    return {effect.key: effect for effect in found}


def effects(snapshot: Snapshot) -> list[Effects]:
    """For each step at which the trials are compared, the earliest first."""
    compared = sections(snapshot)
    tests = len(compared) * len(snapshot.spec.space.keys() - {"seed"})
    return [Effects(section, _effects(snapshot, section, tests)) for section in compared]
