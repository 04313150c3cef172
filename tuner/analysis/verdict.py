"""The statistics of a confirmation: Dunnett's comparison of several finalists with one baseline."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, variance
from typing import Literal

Verdict = Literal["better", "unclear", "worse"]


@cache
def _critical_value(finalists: int, seeds: int) -> float:
    """The 95% interval's half-width in standard errors. It depends on the counts alone, and is slow to find."""
    from scipy.stats import dunnett

    sample = [float(index) for index in range(seeds)]
    interval = dunnett(*[sample] * finalists, control=sample, rng=0).confidence_interval(0.95)
    return float(interval.high[0]) / math.sqrt(2 * variance(sample) / seeds)


def compare(
    baseline: Sequence[float], finalists: Sequence[Sequence[float]], mode: Literal["min", "max"]
) -> tuple[int, float, tuple[float, float], Verdict]:
    """The best finalist's index, its mean minus the baseline's, the simultaneous 95% interval, and the verdict."""
    sign = 1 if mode == "min" else -1
    index = min(range(len(finalists)), key=lambda index: sign * fmean(finalists[index]))
    difference = fmean(finalists[index]) - fmean(baseline)
    pooled = fmean(variance(values) for values in [baseline, *finalists])
    margin = _critical_value(len(finalists), len(baseline)) * math.sqrt(2 * pooled / len(baseline))
    verdict: Verdict = "unclear" if abs(difference) <= margin else "better" if sign * difference < 0 else "worse"
    return index, difference, (difference - margin, difference + margin), verdict
