"""Picks the next trial's values.

A suggestion is a function of the record and the present space. No sampler keeps state, so none is lost in a crash,
and the space or the sampler may change between runs.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from itertools import zip_longest

import numpy as np
import optuna
from optuna.samplers import BaseSampler, GPSampler, TPESampler
from optuna.trial import TrialState

from tuner.analysis.curves import best_cost, is_instructive, modelled
from tuner.policy.cube import Cube
from tuner.policy.curve_sampler import CurveSampler
from tuner.record.distributions import choice, distribution, from_optuna
from tuner.record.model import Snapshot, Trial
from tuner.spec.model import Params
from tuner.spec.space import Range, Space, contains, from_unit, to_unit

STARTUP = 5  # trials with a value before a model is fitted
PRIOR_SPREAD = 0.45  # of the first draws around the baseline, as a share of each range
GOOD_SHARE = 0.25  # the fraction of the trials that TPE counts as good
CMAES_SPREAD = 0.3
_SHORT_LIST = 8  # values
_LEARNED_POINTS = 6
_MODEL_TRIES, _RANDOM_TRIES = 3, 200


def _draw(space: Space, around: Params, rng: np.random.Generator) -> Params:
    """Random values, drawn near those of `around` where these are inside the space."""
    params = {}
    for key, dimension in space.items():
        has_centre = key in around and contains(dimension, around[key])
        if isinstance(dimension, list):
            keeps_value = has_centre and rng.random() < 0.25
            params[key] = around[key] if keeps_value else dimension[rng.integers(len(dimension))]
            continue
        unit = rng.normal(to_unit(dimension, around[key]), PRIOR_SPREAD) if has_centre else rng.random()
        params[key] = from_unit(dimension, abs((unit + 1) % 2 - 1))  # reflected at the ends
    return params


def _values(space: Space, trial: Trial) -> Params:
    return {key: trial.setting(key) for key in space}


def _inside(snapshot: Snapshot, space: Space) -> list[Trial]:
    """The trials that a sampler learns from: those inside the space, unless they were stopped before any result."""
    inside = []
    for trial in snapshot.trials:
        is_in_space = all(contains(space[key], value) for key, value in _values(space, trial).items())
        was_stopped_early = trial.state == "stopped" and not trial.evaluations
        if is_in_space and not trial.is_stray and not was_stopped_early:
            inside.append(trial)
    return inside


def _capped(costs: list[float]) -> list[float]:
    """Caps the worst tenth, and puts infinite costs just above the cap. Outliers would dominate a Gaussian process."""
    finite = [cost for cost in costs if math.isfinite(cost)] or [0.0]
    cap = float(np.quantile(finite, 0.9))
    beyond = cap + ((cap - min(finite)) / 4 or 1)
    return [min(cost, cap) if math.isfinite(cost) else beyond for cost in costs]


def _ask_optuna(sampler: BaseSampler, snapshot: Snapshot, space: Space, rng: np.random.Generator) -> Params:
    inside = _inside(snapshot, space)
    known = [trial for trial in inside if is_instructive(trial)]
    if len(known) < STARTUP:
        return _draw(space, _values(space, snapshot.baseline), rng)
    costs = {trial.number: best_cost(snapshot, trial) for trial in modelled(snapshot, known)}
    scores = dict(zip(costs, _capped(list(costs.values())), strict=True))
    distributions = {key: distribution(dimension) for key, dimension in space.items()}
    # Without a second model of where trials give no result, a Gaussian process keeps exploring there.
    constrained = isinstance(sampler, GPSampler) and math.inf in costs.values()
    study = optuna.create_study(sampler=sampler)
    for trial in inside:
        if is_instructive(trial) and trial.number not in scores:  # left out by `modelled`
            continue
        has_no_result = costs.get(trial.number) == math.inf
        constraints = {"no result": 1.0 if has_no_result else -1.0}
        study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.COMPLETE if trial.number in scores else TrialState.RUNNING,
                value=scores.get(trial.number),
                params={key: choice(value) for key, value in _values(space, trial).items()},
                distributions=distributions,
                constraints=constraints if constrained else None,
            )
        )
    asked = study.ask(distributions).params
    return {key: from_optuna(dimension, asked[key]) for key, dimension in space.items()}


def _ask_cmaes(snapshot: Snapshot, ranges: dict[str, Range], seed: int) -> Params:
    """Replays the trials, a generation at a time. Optuna's CMA-ES sampler would keep a pickle in the study."""
    from cmaes import CMA

    space = Space(ranges)
    baseline = _values(space, snapshot.baseline)
    start = [to_unit(item, baseline[key]) if contains(item, baseline[key]) else 0.5 for key, item in ranges.items()]
    optimiser = CMA(np.array(start), sigma=CMAES_SPREAD, bounds=np.array([[0.0, 1.0]] * len(ranges)), seed=seed)
    solutions = []
    for trial in filter(is_instructive, _inside(snapshot, space)):
        place = [to_unit(ranges[key], value) for key, value in _values(space, trial).items()]
        solutions.append((np.array(place), best_cost(snapshot, trial)))
    size = optimiser.population_size
    for end in range(size, len(solutions) + 1, size):
        optimiser.tell(solutions[end - size : end])
    return {key: from_unit(item, unit) for (key, item), unit in zip(ranges.items(), optimiser.ask(), strict=True)}


def _random(snapshot: Snapshot, space: Space, seed: int, rng: np.random.Generator) -> Params:
    return _draw(space, {}, rng)


def _curves(snapshot: Snapshot, space: Space, seed: int, rng: np.random.Generator) -> Params:
    distributions = {key: distribution(dimension) for key, dimension in space.items()}
    asked = optuna.create_study(sampler=CurveSampler(snapshot, distributions, rng)).ask(distributions).params
    return {key: from_optuna(dimension, asked[key]) for key, dimension in space.items()}


def _gp(snapshot: Snapshot, space: Space, seed: int, rng: np.random.Generator) -> Params:
    return _ask_optuna(GPSampler(seed=seed, n_startup_trials=STARTUP), snapshot, space, rng)


def _tpe(snapshot: Snapshot, space: Space, seed: int, rng: np.random.Generator) -> Params:
    tpe = TPESampler(seed=seed, n_startup_trials=STARTUP, gamma=lambda count: max(1, round(GOOD_SHARE * count)))
    return _ask_optuna(tpe, snapshot, space, rng)


def _cmaes(snapshot: Snapshot, space: Space, seed: int, rng: np.random.Generator) -> Params:
    """CMA-ES samples the ranges, and TPE the lists, which CMA-ES cannot handle."""
    ranges = {key: item for key, item in space.items() if isinstance(item, Range)}
    lists = {key: item for key, item in space.items() if key not in ranges}
    params = _ask_cmaes(snapshot, ranges, seed) if ranges else {}
    params |= _tpe(snapshot, lists, seed, rng) if lists else {}
    return {key: params[key] for key in space}


Sampler = Callable[[Snapshot, Space, int, np.random.Generator], Params]
SAMPLERS: dict[str, Sampler] = {"curves": _curves, "tpe": _tpe, "gp": _gp, "cmaes": _cmaes, "random": _random}


def _unseen_choices(snapshot: Snapshot) -> Params:
    """For each short list, a value that no trial has had. A model has no data on it, and so would not pick it."""
    spec = snapshot.spec
    unseen: Params = {}
    for key, dimension in spec.space.items():
        if not isinstance(dimension, list) or len(dimension) > _SHORT_LIST:
            continue
        had = [trial.setting(key) for trial in snapshot.trials if key not in trial.inactive]
        untried = [value for value in dimension if value not in had]
        times_inactive = len(snapshot.trials) - len(had)
        if untried and times_inactive <= _SHORT_LIST * 2:  # limited, because the setting may always be inactive
            unseen[key] = untried[0]
    # A conditional setting is active only if the settings that it depends on have an allowed value.
    for key in list(unseen):
        for other, allowed in spec.conditions.get(key, {}).items():
            if possible := [value for value in allowed if contains(spec.space.get(other, []), value)]:
                unseen.setdefault(other, possible[0])
    return unseen


def _learned(snapshot: Snapshot) -> Iterator[Params]:
    """The first trials repeat the best points of the earlier searches, moved into this space."""
    spec, lessons = snapshot.spec, snapshot.header.lessons
    sampled = len(snapshot.trials) - 1 - len(spec.include)
    if lessons and sampled < min(_LEARNED_POINTS, (spec.trials or math.inf) / 3):
        cube = Cube(spec.space)
        by_rank = zip_longest(*(lesson.curves[:_LEARNED_POINTS] for lesson in lessons))
        points = [curve.params for curves in by_rank for curve in curves if curve]
        yield from map(cube.nearest, points)


def suggestions(snapshot: Snapshot) -> Iterator[Params]:
    """Candidates for the next trial, the sampler's first. Random ones follow, in case those have all been tried."""
    spec = snapshot.spec
    yield from _learned(snapshot)
    rng = np.random.default_rng([spec.seed, len(snapshot.trials)])
    unseen = {} if spec.sampler == "random" else _unseen_choices(snapshot)
    for _ in range(_MODEL_TRIES):
        with warnings.catch_warnings(action="ignore"):
            params = SAMPLERS[spec.sampler](snapshot, spec.space, int(rng.integers(2**31)), rng)
        yield params | unseen
    for _ in range(_RANDOM_TRIES):
        yield _draw(spec.space, {}, rng)
