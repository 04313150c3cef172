"""The statistics of a confirmation: Welch's test, with Bonferroni's correction for several finalists."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, variance
from typing import Literal, NamedTuple

Verdict = Literal["better", "unclear", "worse"]
Mode = Literal["min", "max"]

_ALPHA = 0.05
_ROUNDING = 1e-12  # a spread below this share of the values is none


class Comparison(NamedTuple):
    finalist: int  # the index of the one with the best mean
    difference: float  # its mean minus the baseline's
    interval: tuple[float, float] | None  # None: neither side has any spread
    verdict: Verdict


def _best(finalists: Sequence[Sequence[float]], mode: Mode) -> int:
    means = [fmean(values) for values in finalists]
    return means.index(min(means) if mode == "min" else max(means))


def _verdict(low: float, high: float, mode: Mode) -> Verdict:
    if low <= 0 <= high:
        return "unclear"
    return "better" if (high < 0) == (mode == "min") else "worse"


def compare(baseline: Sequence[float], finalists: Sequence[Sequence[float]], mode: Mode) -> Comparison:
    """The interval holds for all finalists at once, so it allows for picking the best of them."""
    from scipy.special import stdtrit  # scipy.stats takes a second to import

    index = _best(finalists, mode)
    sides = baseline, finalists[index]
    difference = fmean(finalists[index]) - fmean(baseline)
    squared_errors = [variance(values) / len(values) for values in sides]
    total = sum(squared_errors)
    if math.sqrt(total) <= _ROUNDING * max(abs(fmean(values)) for values in sides):
        return Comparison(index, difference, None, "unclear")
    degrees = 1 / sum(
        (part / total) ** 2 / (len(values) - 1) for part, values in zip(squared_errors, sides, strict=True)
    )
    margin = float(stdtrit(degrees, 1 - _ALPHA / 2 / len(finalists))) * math.sqrt(total)
    low, high = difference - margin, difference + margin
    return Comparison(index, difference, (low, high), _verdict(low, high, mode))


@cache
def _dunnett_margin(finalists: int, seeds: int) -> float:
    """For a standard deviation of 1. It is slow to find."""
    from scipy.stats import dunnett

    sample = [float(index) for index in range(seeds)]
    interval = dunnett(*[sample] * finalists, control=sample, rng=0).confidence_interval(1 - _ALPHA)
    return float(interval.high[0]) / math.sqrt(variance(sample))


def pooled_verdict(baseline: Sequence[float], finalists: Sequence[Sequence[float]], mode: Mode) -> Verdict:
    """What release 0.1.0 said of these values. It used Dunnett's test, which assumes equal spreads."""
    pooled = fmean(variance(values) for values in [baseline, *finalists])
    margin = _dunnett_margin(len(finalists), len(baseline)) * math.sqrt(pooled)
    difference = fmean(finalists[_best(finalists, mode)]) - fmean(baseline)
    return _verdict(difference - margin, difference + margin, mode)
