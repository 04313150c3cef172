"""The statistics of a verdict: Welch's test, with Bonferroni's correction for several finalists or pairs."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, variance
from typing import Literal, NamedTuple

Verdict = Literal["better", "unclear", "worse"]
Mode = Literal["min", "max"]

_ALPHA = 0.05
_ROUNDING = 1e-12  # a standard error below this fraction of the mean counts as zero


class Contest(NamedTuple):
    finalist: int  # the index of the one with the best mean
    difference: float  # its mean minus the baseline's
    interval: tuple[float, float] | None  # None: neither side has any spread
    verdict: Verdict


def _best(finalists: Sequence[Sequence[float]], mode: Mode) -> int:
    means = [fmean(values) for values in finalists]
    return means.index(min(means) if mode == "min" else max(means))


def verdict_of(interval: tuple[float, float] | None, mode: Mode) -> Verdict:
    if interval is None:
        return "unclear"
    low, high = interval
    if low <= 0 <= high:
        return "unclear"
    is_lower, lower_is_better = high < 0, mode == "min"
    return "better" if is_lower == lower_is_better else "worse"


def welch(
    a: Sequence[float], b: Sequence[float], tests: int = 1, most_degrees: float = math.inf
) -> tuple[float, tuple[float, float] | None]:
    """The mean of b minus that of a, and its 95% interval, corrected for `tests` tests. None if neither varies."""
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
    """Compares the best finalist with the baseline. The interval is corrected for picking the best of them."""
    index = _best(finalists, mode)
    difference, interval = welch(baseline, finalists[index], tests=len(finalists))
    return Contest(index, difference, interval, verdict_of(interval, mode))


@cache
def _dunnett_margin(finalists: int, seeds: int) -> float:
    """The half-width of Dunnett's interval for a standard deviation of 1. Cached, as it is slow to compute."""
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
