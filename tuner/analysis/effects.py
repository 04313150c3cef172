"""What the trials say about the search itself: its cost, its early stopping, and its settings."""

import warnings
from dataclasses import dataclass
from typing import Literal

import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from scipy.stats import spearmanr

from tuner.analysis.result import Result
from tuner.record.distributions import choice, distribution
from tuner.record.model import Snapshot, Trial
from tuner.spec.space import Range, contains, to_unit

_EDGE = 0.05  # of a range, on its own scale
FEWEST_FOR_RANKS = 4
FEWEST_FOR_IMPORTANCE = 6


@dataclass(frozen=True)
class Compute:
    search_steps: int
    confirmation_steps: int
    saved_steps: int
    full_steps: int
    seconds: float
    saved_seconds: float


def compute(snapshot: Snapshot) -> Compute:
    """Only what ASHA cut short counts as saved, at each stopped trial's own pace."""
    steps = snapshot.spec.steps
    stopped = [trial for trial in snapshot.trials if trial.state == "stopped" and trial.step]

    def seconds(trial: Trial) -> float:
        return sum(item.seconds for item in trial.evaluations)

    return Compute(
        search_steps=sum(trial.step for trial in snapshot.trials),
        confirmation_steps=sum(run.step for run in snapshot.runs),
        saved_steps=sum(steps - trial.step for trial in stopped),
        full_steps=steps * len(snapshot.trials),
        seconds=sum(seconds(trial) for trial in snapshot.everything),
        saved_seconds=sum(seconds(trial) * (steps / trial.step - 1) for trial in stopped),
    )


def completed(snapshot: Snapshot) -> list[Trial]:
    return [trial for trial in snapshot.trials if trial.state == "completed"]


def rank_agreement(snapshot: Snapshot) -> dict[int, float]:
    """By step, Spearman's correlation between the best value so far and the final one, over the completed trials."""
    trials = completed(snapshot)
    if len(trials) < FEWEST_FOR_RANKS:
        return {}
    finals = [snapshot.peak(trial).value for trial in trials]
    agreement = {}
    for count, item in enumerate(trials[0].evaluations[:-1], 1):
        early = [snapshot.best_of(trial.evaluations[:count]).value for trial in trials]
        if len(set(early)) > 1 and len(set(finals)) > 1:
            agreement[item.step] = float(spearmanr(early, finals).statistic)
    return agreement


def importances(snapshot: Snapshot) -> dict[str, float]:
    space = snapshot.spec.space
    trials = [
        trial
        for trial in snapshot.ranking()
        if trial.ending and all(contains(dimension, trial.params.get(key)) for key, dimension in space.items())
    ]
    if len(space) < 2 or len(trials) < FEWEST_FOR_IMPORTANCE or len({snapshot.peak(t).value for t in trials}) < 2:
        return {}
    study = optuna.create_study()
    study.add_trials(
        optuna.trial.create_trial(
            value=snapshot.cost(snapshot.peak(trial).value),
            params={key: choice(trial.params[key]) for key in space},
            distributions={key: distribution(dimension) for key, dimension in space.items()},
        )
        for trial in trials
    )
    with warnings.catch_warnings(action="ignore"):
        return get_param_importances(study, evaluator=PedAnovaImportanceEvaluator(target_quantile=0.25))


@dataclass(frozen=True)
class Edge:
    """The best value of a setting lies at or beyond one end of what was searched."""

    key: str
    value: float
    end: Literal["lower", "upper"]
    low: float
    high: float


def edges(snapshot: Snapshot, result: Result) -> list[Edge]:
    found = []
    for key, dimension in snapshot.spec.space.items():
        value = result.best.params.get(key) if result.best and len(result.trials) > 1 else None
        if not isinstance(value, int | float) or key == "seed":
            continue
        if isinstance(dimension, Range):
            low, high, unit = dimension.low, dimension.high, to_unit(dimension, value)
        elif len(dimension) > 2 and all(isinstance(item, int | float) for item in dimension):
            low, high, unit = min(dimension), max(dimension), 0.5
        else:
            continue
        if value <= low or unit < _EDGE:
            found.append(Edge(key, value, "lower", low, high))
        elif value >= high or unit > 1 - _EDGE:
            found.append(Edge(key, value, "upper", low, high))
    return found
