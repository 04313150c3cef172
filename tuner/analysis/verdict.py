"""The statistics of a verdict: Welch's test, with Bonferroni's correction for several finalists or pairs."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, variance
from typing import Literal, NamedTuple

Verdict = Literal["better", "unclear", "worse"]
Mode = Literal["min", "max"]

_ALPHA = 0.05
_ROUNDING = 1e-12  # a spread below this share of the values is none


class Contest(NamedTuple):
    finalist: int  # the index of the one with the best mean
    difference: float  # its mean minus the baseline's
    interval: tuple[float, float] | None  # None: neither side has any spread
    verdict: Verdict


def _best(finalists: Sequence[Sequence[float]], mode: Mode) -> int:
    means = [fmean(values) for values in finalists]
    return means.index(min(means) if mode == "min" else max(means))


def verdict_of(interval: tuple[float, float] | None, mode: Mode) -> Verdict:
    if interval is None or interval[0] <= 0 <= interval[1]:
        return "unclear"
    return "better" if (interval[1] < 0) == (mode == "min") else "worse"


def welch(
    a: Sequence[float], b: Sequence[float], tests: int = 1, most_degrees: float = math.inf
) -> tuple[float, tuple[float, float] | None]:
    """The mean of b minus that of a, and its 95% interval as one of that many. None: neither has any spread."""
    from scipy.special import stdtrit  # scipy.stats takes a second to import

    difference = fmean(b) - fmean(a)
    squared_errors = [variance(values) / len(values) for values in (a, b)]
    total = sum(squared_errors)
    if math.sqrt(total) <= _ROUNDING * max(abs(fmean(a)), abs(fmean(b))):
        return difference, None
    degrees = 1 / sum(
        (part / total) ** 2 / (len(values) - 1) for part, values in zip(squared_errors, (a, b), strict=True)
    )
    margin = float(stdtrit(min(degrees, most_degrees), 1 - _ALPHA / 2 / tests)) * math.sqrt(total)
    return difference, (difference - margin, difference + margin)


def compare(baseline: Sequence[float], finalists: Sequence[Sequence[float]], mode: Mode) -> Contest:
    """The interval holds for all finalists at once, so it allows for picking the best of them."""
    index = _best(finalists, mode)
    difference, interval = welch(baseline, finalists[index], tests=len(finalists))
    return Contest(index, difference, interval, verdict_of(interval, mode))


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
    return verdict_of((difference - margin, difference + margin), mode)
