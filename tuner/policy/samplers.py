"""Picks the next trial's values.

A suggestion is a function of the record and the present space. No sampler keeps state, so none is lost in a crash,
and the space or the sampler may change between runs.
"""

import math
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import optuna
from optuna.samplers import BaseSampler, GPSampler, TPESampler
from optuna.trial import TrialState

from tuner.record.distributions import choice, distribution, from_optuna
from tuner.record.model import Snapshot, Trial
from tuner.spec.model import Params
from tuner.spec.space import Range, Space, contains, from_unit, to_unit

# The first three were chosen with `python -m benchmarks.replay --choosing`.
STARTUP = 5  # trials with a value before a model is fitted
PRIOR_SPREAD = 0.45  # of the first draws around the baseline, as a share of each range
GOOD_SHARE = 0.25  # of the trials, which TPE moves towards
CMAES_SPREAD = 0.3
MODELLED_BEST, MODELLED_LATEST = 50, 100  # a model sees no more, so a suggestion's cost stays level
_MODEL_TRIES, _RANDOM_TRIES = 3, 200


def _draw(space: Space, around: Params, rng: np.random.Generator) -> Params:
    """Random values, which lean towards those of `around` that lie in the space."""
    params = {}
    for key, dimension in space.items():
        leans = key in around and contains(dimension, around[key])
        if isinstance(dimension, list):
            params[key] = around[key] if leans and rng.random() < 0.25 else dimension[rng.integers(len(dimension))]
            continue
        unit = rng.normal(to_unit(dimension, around[key]), PRIOR_SPREAD) if leans else rng.random()
        params[key] = from_unit(dimension, abs((unit + 1) % 2 - 1))  # reflected at the ends
    return params


def _cost(snapshot: Snapshot, trial: Trial) -> float:
    """A trial without an eligible result counts as the worst, which is what teaches a sampler to avoid its region."""
    return snapshot.cost(snapshot.peak(trial).value) if snapshot.is_eligible(trial) else math.inf


def _values(space: Space, trial: Trial) -> Params:
    return {key: trial.setting(key) for key in space}


def _inside(snapshot: Snapshot, space: Space) -> list[Trial]:
    """The trials that a sampler learns from. One that was stopped from outside before any result says nothing."""
    return [
        trial
        for trial in snapshot.trials
        if all(contains(space[key], value) for key, value in _values(space, trial).items())
        and not trial.is_stray
        and (trial.evaluations or trial.state != "stopped")
    ]


def _capped(costs: list[float]) -> list[float]:
    """The worst tenth capped, and infinity just above it. Huge values would be all that a Gaussian process fits."""
    finite = [cost for cost in costs if math.isfinite(cost)] or [0.0]
    cap = float(np.quantile(finite, 0.9))
    beyond = cap + ((cap - min(finite)) / 4 or 1)
    return [min(cost, cap) if math.isfinite(cost) else beyond for cost in costs]


def _ask_optuna(sampler: BaseSampler, snapshot: Snapshot, space: Space, rng: np.random.Generator) -> Params:
    inside = _inside(snapshot, space)
    known = [trial for trial in inside if trial.ending or trial.evaluations]
    if len(known) < STARTUP:
        return _draw(space, _values(space, snapshot.baseline), rng)
    costs = {trial.number: _cost(snapshot, trial) for trial in known}
    modelled = sorted({*sorted(costs, key=costs.__getitem__)[:MODELLED_BEST], *list(costs)[-MODELLED_LATEST:]})
    scores = dict(zip(modelled, _capped([costs[number] for number in modelled]), strict=True))
    distributions = {key: distribution(dimension) for key, dimension in space.items()}
    # Without a second model of where trials give no result, a Gaussian process keeps exploring there.
    constrained = isinstance(sampler, GPSampler) and any(costs[number] == math.inf for number in modelled)
    study = optuna.create_study(sampler=sampler)
    study.add_trials(
        optuna.trial.create_trial(
            state=TrialState.COMPLETE if trial.number in scores else TrialState.RUNNING,
            value=scores.get(trial.number),
            params={key: choice(value) for key, value in _values(space, trial).items()},
            distributions=distributions,
            constraints={"no result": 1 if costs.get(trial.number) == math.inf else -1} if constrained else None,
        )
        for trial in inside
        if trial.number in scores or trial.number not in costs
    )
    asked = study.ask(distributions).params
    return {key: from_optuna(dimension, asked[key]) for key, dimension in space.items()}


def _ask_cmaes(snapshot: Snapshot, ranges: dict[str, Range], seed: int) -> Params:
    """Replays the finished trials, a generation at a time. Optuna's CMA-ES sampler would keep a pickle in the study."""
    from cmaes import CMA

    space = Space(ranges)
    baseline = _values(space, snapshot.baseline)
    start = [to_unit(item, baseline[key]) if contains(item, baseline[key]) else 0.5 for key, item in ranges.items()]
    optimiser = CMA(np.array(start), sigma=CMAES_SPREAD, bounds=np.array([[0.0, 1.0]] * len(ranges)), seed=seed)
    solutions = [
        (
            np.array([to_unit(ranges[key], value) for key, value in _values(space, trial).items()]),
            _cost(snapshot, trial),
        )
        for trial in sorted(_inside(snapshot, space), key=lambda trial: trial.ending.time if trial.ending else 0)
        if trial.ending
    ]
    size = optimiser.population_size
    for end in range(size, len(solutions) + 1, size):
        optimiser.tell(solutions[end - size : end])
    return {key: from_unit(item, unit) for (key, item), unit in zip(ranges.items(), optimiser.ask(), strict=True)}


def _random(snapshot: Snapshot, space: Space, seed: int, rng: np.random.Generator) -> Params:
    return _draw(space, {}, rng)


def _gp(snapshot: Snapshot, space: Space, seed: int, rng: np.random.Generator) -> Params:
    return _ask_optuna(GPSampler(seed=seed, n_startup_trials=STARTUP), snapshot, space, rng)


def _tpe(snapshot: Snapshot, space: Space, seed: int, rng: np.random.Generator) -> Params:
    tpe = TPESampler(seed=seed, n_startup_trials=STARTUP, gamma=lambda count: max(1, round(GOOD_SHARE * count)))
    return _ask_optuna(tpe, snapshot, space, rng)


def _cmaes(snapshot: Snapshot, space: Space, seed: int, rng: np.random.Generator) -> Params:
    """CMA-ES moves in ranges only, so it leaves lists to TPE."""
    ranges = {key: item for key, item in space.items() if isinstance(item, Range)}
    lists = {key: item for key, item in space.items() if key not in ranges}
    params = _ask_cmaes(snapshot, ranges, seed) if ranges else {}
    params |= _tpe(snapshot, lists, seed, rng) if lists else {}
    return {key: params[key] for key in space}


Sampler = Callable[[Snapshot, Space, int, np.random.Generator], Params]
SAMPLERS: dict[str, Sampler] = {"tpe": _tpe, "gp": _gp, "cmaes": _cmaes, "random": _random}


def suggestions(snapshot: Snapshot) -> Iterator[Params]:
    """Candidates for the next trial, the sampler's first. Random ones follow, in case those have all been tried."""
    spec = snapshot.spec
    rng = np.random.default_rng([spec.seed, len(snapshot.trials)])
    for _ in range(_MODEL_TRIES):
        with warnings.catch_warnings(action="ignore"):
            params = SAMPLERS[spec.sampler](snapshot, spec.search, int(rng.integers(2**31)), rng)
        yield params
    for _ in range(_RANDOM_TRIES):
        yield _draw(spec.search, {}, rng)
