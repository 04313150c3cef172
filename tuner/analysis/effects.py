"""What each setting did, at equal steps and with the other settings allowed for."""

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
ALPHA = 0.02  # for all settings and steps together
_CAPPED_AT = 0.85  # quantile
_TAIL = 0.5  # standard deviations, over which the costs beyond it are spread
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
        low, middle, high = np.quantile(self.costs[:, worse] - self.costs[:, better], [0.025, 0.5, 0.975]).tolist()
        return middle, low, high

    @property
    def largest_possible(self) -> float:
        """The gap between its best and worst values lies below this, with 95%."""
        return float(np.quantile(np.ptp(self.costs, axis=1), 0.95))


@dataclass(frozen=True)
class Effects:
    section: Section
    by_setting: dict[str, Effect]  # the largest first. Empty with too few trials, and without a setting that is fixed


def tried(trial: Trial, key: str, dimension: Dimension) -> bool:
    """Whether its value is active, and has a place on the setting's axis. `ema: 0` has none on a log scale."""
    if key in trial.inactive or (key not in trial.params and key not in trial.settings):
        return False
    value = trial.setting(key)
    return not isinstance(dimension, Range) or (is_number(value) and (value > 0 or not dimension.log))


def _smooth(places: np.ndarray) -> np.ndarray:
    """A slope and a bowl, which most effects are, and local bumps for the rest."""
    bumps = np.exp(-(((places[:, None] - _BUMPS) / _BUMP_WIDTH) ** 2))
    return np.column_stack([3 * places, 8 * (places - 0.5) ** 2, bumps])


def _range_bases(dimension: Range, values: list[Any]) -> tuple[np.ndarray, list[Any], np.ndarray]:
    ends = min(values), max(values)
    spaced = np.geomspace(*ends, _CURVE_POINTS) if dimension.log else np.linspace(*ends, _CURVE_POINTS)
    at = spaced.tolist()
    if dimension.spacing:
        at = sorted({*ends, *(value for value in map(dimension.nearest, at) if ends[0] < value < ends[1])})
    scale = np.log if dimension.log else np.asarray
    low, high = scale(ends)
    return _smooth((scale(values) - low) / (high - low)), at, _smooth((scale(at) - low) / (high - low))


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
    """None if the trials did not vary the setting. One that lacks it gets the average effect."""
    rows = [row for row, trial in enumerate(trials) if tried(trial, key, dimension)]
    values = [trials[row].setting(key) for row in rows]
    if len(set(map(identity, values))) < 2 or (isinstance(dimension, Range) and min(values) == max(values)):
        return None
    if isinstance(dimension, Range):
        own, at, basis_at = _range_bases(dimension, values)
    else:
        own, at, basis_at = _list_bases(values, is_smooth=key != "seed")
    mean = own.mean(0)
    spread = math.sqrt(own.var(0).sum())
    basis = np.zeros((len(trials), own.shape[1]))
    basis[rows] = (own - mean) / spread
    return _Term(basis, at, (basis_at - mean) / spread)


class _Scale:
    """On which effects add up: logarithmic above the best cost, with the worst costs drawn in by their ranks.

    So no collapsed trial can decide a test alone. Ranks throughout would do that too, but would make the noise among
    the many good trials as large as any real gap.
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
        self._known = np.sort([-below / shift, *self.scores[finite]]), np.sort([best - below, *costs[finite]])

    def costs(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(scores, *self._known))


def _is_off_its_axes(snapshot: Snapshot, trial: Trial) -> bool:
    """Its value would be put down to the other settings."""
    active = ((key, dimension) for key, dimension in snapshot.spec.space.items() if key not in trial.inactive)
    return not all(tried(trial, key, dimension) for key, dimension in active)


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
    found.sort(key=lambda effect: (not effect.is_measurable, -effect.gap(effect.best, effect.worst)[0]))
    return {effect.key: effect for effect in found}


def effects(snapshot: Snapshot) -> list[Effects]:
    """For each step at which the trials are compared, the earliest first."""
    compared = sections(snapshot)
    tests = len(compared) * len(snapshot.spec.space.keys() - {"seed"})
    return [Effects(section, _effects(snapshot, section, tests)) for section in compared]
