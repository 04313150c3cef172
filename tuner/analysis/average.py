"""How much of the winner's lead over the baseline comes from averaging its weights."""

from dataclasses import dataclass
from statistics import fmean

from tuner.analysis.confirmation import Candidate
from tuner.analysis.result import Result
from tuner.analysis.verdict import welch


@dataclass(frozen=True)
class AverageShare:
    """A positive number is an improvement, whether the objective is minimised or maximised."""

    lead: float
    from_average: float
    interval: tuple[float, float] | None  # None: from one checkpoint


def _changes(candidate: Candidate) -> list[float]:
    return [value - raw for value, raw in zip(candidate.values, candidate.raw_values, strict=False)]


def _baseline_value(result: Result, confirmed: Candidate | None) -> float | None:
    """The baseline's value, measured like the winner's: its confirmed mean, its mean over seeds, or its one run."""
    if confirmed:
        return confirmed.mean
    for point in result.points or ():
        if 0 in point.trials:
            return point.mean
    return result.trials[0].value


def average_share(result: Result) -> AverageShare | None:
    """From the confirmation, if all its checkpoints were also scored without the average. Otherwise from `best/`."""
    best, checkpoint = result.best, result.best_checkpoint
    sign = -1 if result.objective.mode == "min" else 1
    if best is None or checkpoint is None or best.trial == 0:
        return None
    candidates = {item.trial: item for item in result.confirmation.candidates} if result.confirmation else {}
    baseline, won = candidates.get(0), candidates.get(best.trial)
    if baseline and won and baseline.raw_values and won.raw_values:
        if not any(_changes(won)):
            return None
        baseline_gains = [sign * change for change in _changes(baseline)]
        winner_gains = [sign * change for change in _changes(won)]
        from_average, interval = welch(baseline_gains, winner_gains)
        return AverageShare(sign * (best.value - fmean(baseline.values)), from_average, interval)
    value, reference = checkpoint.metrics.get(result.objective.name), _baseline_value(result, baseline)
    if checkpoint.raw_value is None or value is None or reference is None:
        return None
    return AverageShare(sign * (best.value - reference), sign * (value - checkpoint.raw_value), None)
