"""Evidence that a wider range or a longer run would do better."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from tuner.analysis.effects import Effect, Effects, tried
from tuner.analysis.result import winner
from tuner.record.model import Snapshot, Trial
from tuner.spec.space import Dimension, End, Range, bounds, is_number, is_ordered, to_unit

_NEAR = 0.15  # of a range, on its own scale
_LEADERS = 3
_FEWEST_EVALUATIONS = 4
_STREAK = 5  # evaluations; chance puts five in falling order once in 120 times
_LEAST_GAIN = 0.005  # as a fraction of the value


@dataclass(frozen=True)
class Edge:
    """The winner lies at one end of what was searched, and the trials got better towards that end."""

    key: str
    value: float
    end: End
    low: float
    high: float


def _end_of(dimension: Dimension, value: float) -> End | None:
    low, high = bounds(dimension)
    unit = to_unit(dimension, value) if isinstance(dimension, Range) else 0.5
    if value <= low or unit < _NEAR:
        return "lower"
    return "upper" if value >= high or unit > 1 - _NEAR else None


def _improves_towards(effect: Effect, end: End) -> bool:
    """Whether the effect is best at that end, and still improves significantly over the last part of the range."""
    last, stretch = len(effect.at) - 1, max(1, round(_NEAR * len(effect.at)))
    outer, inner = (0, stretch) if end == "lower" else (last, last - stretch)
    if not effect.is_measurable or effect.best != outer:
        return False
    _, least_gap, _ = effect.gap(outer, inner)
    return least_gap > 0


def edges(snapshot: Snapshot, compared: Sequence[Effects]) -> list[Edge]:
    won = winner(snapshot)
    if won is None:
        return []
    found = []
    for key, dimension in snapshot.spec.space.items():
        has_only_edges = isinstance(dimension, list) and len(dimension) < 3
        if has_only_edges or not is_ordered(dimension) or not tried(won.trial, key, dimension):
            continue
        value = won.trial.setting(key)
        end = _end_of(dimension, value) if is_number(value) else None
        if end is None or (key, end) in snapshot.header.hard_edges:
            continue
        measured = [effects.by_setting[key] for effects in compared if key in effects.by_setting]
        if any(_improves_towards(effect, end) for effect in measured):
            found.append(Edge(key, value, end, *bounds(dimension)))
    return found


@dataclass(frozen=True)
class Trend:
    """The improvement of the leading runs' mean value, from `from_step` to the last step."""

    runs: int
    from_step: int
    gain: float


def _leaders(snapshot: Snapshot) -> list[Trial]:
    """The winner's runs on several seeds if it has them, or else the best few trials. All reached the last step."""
    won = winner(snapshot)
    if won is None:
        return []
    runs = won.runs if len(won.runs) > 1 else snapshot.ranking()[:_LEADERS]
    full = [run for run in runs if run.step == snapshot.spec.steps and run.state == "completed"]
    return [run for run in full if not run.evaluations[-1].disqualification]  # a GAN that copies also seems to improve


def still_improving(snapshot: Snapshot) -> Trend | None:
    """The trend, if the leaders' mean curve improves significantly over its last third, and is best near the end."""
    runs = _leaders(snapshot)
    count = min((len(run.evaluations) for run in runs), default=0)
    if count < _FEWEST_EVALUATIONS:
        return None
    costs = np.mean([[snapshot.cost(item.value) for item in run.evaluations[-count:]] for run in runs], axis=0)
    length = max(_FEWEST_EVALUATIONS, count // 3 + 1)
    steps = np.array([item.step for item in runs[0].evaluations[-length:]])
    (slope, _), covariance = np.polyfit(steps - steps[0], costs[-length:], 1, cov=True)
    gain = -float(slope * (steps[-1] - steps[0]))
    is_significant = -slope > stdtrit(length - 2, 0.99) * np.sqrt(covariance[0, 0])
    falls_every_time = (np.diff(costs[-_STREAK:]) < 0).all()  # the test above mistakes a bend for noise
    ends_at_its_best = costs.argmin() >= count - max(1, count // 10)
    if (is_significant or falls_every_time) and ends_at_its_best and gain > _LEAST_GAIN * abs(costs[-1]):
        return Trend(len(runs), int(steps[0]), gain)
    return None
