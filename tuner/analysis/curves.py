"""A search's learning curves without their units, so that one model suits any objective and any length of run."""

import math
from collections.abc import Iterable

import numpy as np

from tuner.record.model import Curve, Snapshot, Trial
from tuner.spec.model import Spec, earliest_rung

# A model sees only the best and the latest trials, so that the time per suggestion stops growing.
MODELLED_BEST, MODELLED_LATEST = 50, 100


def progress(spec: Spec, step: int) -> float:
    """From 0 at the earliest possible rung to 1 at the last step, on a logarithmic scale."""
    first = earliest_rung(spec.steps, spec.evaluate_every)
    return max(0.0, math.log(step / first, spec.steps / first)) if first < spec.steps else 1.0


def best_cost(snapshot: Snapshot, trial: Trial) -> float:
    """A trial without an eligible result counts as the worst, which is what teaches a sampler to avoid its region."""
    return snapshot.cost(snapshot.peak(trial).value) if snapshot.is_eligible(trial) else math.inf


def is_instructive(trial: Trial) -> bool:
    """Whether a sampler can learn from the trial. It cannot from one that was stopped before any result."""
    return not trial.is_stray and (bool(trial.evaluations) or trial.state in ("diverged", "failed"))


def modelled(snapshot: Snapshot, trials: list[Trial]) -> list[Trial]:
    """The best and the latest of them, in their order."""
    if len(trials) <= MODELLED_LATEST:
        return trials
    best = sorted(trials, key=lambda trial: best_cost(snapshot, trial))[:MODELLED_BEST]
    numbers = {trial.number for trial in [*best, *trials[-MODELLED_LATEST:]]}
    return [trial for trial in trials if trial.number in numbers]


def _costs(snapshot: Snapshot, trial: Trial) -> dict[float, float]:
    """The best cost so far, by progress. It is taken each time the step has doubled, and at the latest step."""
    spec = snapshot.spec
    if not trial.has_result:
        return {0.0: math.inf, 1.0: math.inf}
    costs, best, mark = {}, math.inf, earliest_rung(spec.steps, spec.evaluate_every)
    for item in trial.evaluations:
        if not item.disqualification:
            best = min(best, snapshot.cost(item.value))
        if item.step >= mark or item.step == trial.step:
            costs[progress(spec, item.step)] = best
            mark = 2 * item.step
    return costs | {1.0: best} if trial.state == "diverged" else costs


def curves(snapshot: Snapshot, keys: Iterable[str], also: Iterable[Trial] = ()) -> list[Curve]:
    """The trials' curves as scores. All values are ranked together, and a score is the logarithm of a rank.

    The logarithm spreads the best values furthest apart.
    """
    from scipy.stats import rankdata  # scipy.stats takes a second to import

    instructive = [trial for trial in snapshot.trials if is_instructive(trial)]
    trials = {trial.number: trial for trial in [*modelled(snapshot, instructive), *also]}
    costs = [_costs(snapshot, trial) for trial in trials.values()]
    ranks = rankdata([cost for curve in costs for cost in curve.values()])
    scores = iter((np.log(ranks / (len(ranks) + 1)) + 1).tolist())
    return [
        Curve(
            trial=trial.number,
            params={key: trial.setting(key) for key in keys},
            scores=tuple((at, next(scores)) for at in curve),
        )
        for trial, curve in zip(trials.values(), costs, strict=True)
    ]
