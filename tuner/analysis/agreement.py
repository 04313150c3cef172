"""How well early ranks agree with final ones, which tells how early ASHA may stop a trial."""

import math
from dataclasses import dataclass

import numpy as np

from tuner.record.model import Snapshot

FEWEST_TRIALS = 8
_MOST_STEPS = 40


@dataclass(frozen=True)
class Agreement:
    step: int
    correlation: float  # Spearman's
    interval: tuple[float, float]


def _interval(correlation: float, count: int) -> tuple[float, float]:
    """95%, by Fisher's transformation with Bonett and Wright's variance for ranks."""
    centre = math.atanh(max(-0.9999, min(0.9999, correlation)))
    margin = 1.96 * math.sqrt((1 + correlation**2 / 2) / (count - 3))
    return math.tanh(centre - margin), math.tanh(centre + margin)


def is_measurable(snapshot: Snapshot) -> bool:
    """False once trials were stopped or paused by their early ranks, because their final ranks are unknown."""
    return not any(trial.step and trial.state in ("stopped", "unfinished") for trial in snapshot.trials)


def rank_agreement(snapshot: Snapshot) -> list[Agreement]:
    """At each step, the correlation between the trials' best values so far and their final best values."""
    trials = [trial for trial in snapshot.trials if trial.state == "completed" and trial.evaluations]
    if len(trials) < FEWEST_TRIALS or not is_measurable(snapshot):
        return []
    from scipy.stats import spearmanr  # scipy.stats takes a second to import

    so_far = [np.minimum.accumulate([snapshot.cost(item.value) for item in trial.evaluations]) for trial in trials]
    finals = [costs[-1] for costs in so_far]
    shortest = min((trial.evaluations for trial in trials), key=len)
    steps = [item.step for item in shortest[:-1]]
    found = []
    for index in range(0, len(steps), 1 + len(steps) // _MOST_STEPS):
        early = [costs[index] for costs in so_far]
        if len(set(early)) > 1 and len(set(finals)) > 1:
            correlation = float(spearmanr(early, finals).statistic)
            found.append(Agreement(steps[index], correlation, _interval(correlation, len(trials))))
    return found
