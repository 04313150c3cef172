"""Which values the next trial gets."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from pydantic import ValidationError

from tuner.policy.decisions import Accept, Create, End, EngineState
from tuner.policy.failures import failing_start
from tuner.record.model import Snapshot, Trial
from tuner.spec.checks import MAX_GRID, Checker
from tuner.spec.model import Params
from tuner.spec.plan import Plan
from tuner.spec.space import count_points, distance, every_point

_LEAVE_AFTER = 2  # failed trials, after which the next point is taken far from them
_OFFERS = 50


def _identity(plan: Plan, params: Params) -> str | None:
    """None for values that the trainer refuses."""
    try:
        return plan.identity(params)
    except ValidationError, KeyError:
        return None


def _tried(plan: Plan, snapshot: Snapshot) -> set[str | None]:
    return {_identity(plan, trial.own_values) for trial in snapshot.trials if trial.settings}


def _fixed_left(plan: Plan, snapshot: Snapshot) -> list[Params]:
    tried = _tried(plan, snapshot)
    return [point for key, point in plan.fixed_points.items() if key not in tried]


def _untried(plan: Plan, tried: set[str | None]) -> Iterator[Params]:
    """The points of a finite space that no trial has had, and that the trainer accepts."""
    seen = {None, *tried}
    for point in every_point(plan.spec.space):
        if (identity := _identity(plan, point)) not in seen:
            seen.add(identity)
            yield point


def _is_listable(plan: Plan) -> bool:
    return count_points(plan.spec.space) <= MAX_GRID


def _may_sample(plan: Plan, snapshot: Snapshot) -> float:
    """How many more trials `trials` allows."""
    spec = plan.spec
    if not spec.search or spec.is_grid:
        return 0
    return (spec.trials or math.inf) - sum(not trial.is_stray for trial in snapshot.trials)


def unstarted(plan: Plan, snapshot: Snapshot) -> int | None:
    """The most search trials that are still to be created. None: as many as the budget allows."""
    fixed, sampled = _fixed_left(plan, snapshot), _may_sample(plan, snapshot)
    if sampled == math.inf:
        is_used_up = _is_listable(plan) and next(_untried(plan, _tried(plan, snapshot)), None) is None
        return len(fixed) if is_used_up else None
    if sampled > len(fixed) and _is_listable(plan):
        others = _untried(plan, {*_tried(plan, snapshot), *plan.fixed_points})
        return len(fixed) + len(list(islice(others, int(sampled) - len(fixed))))
    return int(max(len(fixed), sampled))


def _first_new(plan: Plan, tried: set[str | None], offers: Iterable[Params]) -> Params | None:
    """The first offer that is valid and untried: all trials share a seed, so a repeat would give the same result.

    If the trainer refuses every offer, this returns the first, so that the failed trial shows the reason.
    """
    refused, has_repeated = None, False
    for params in offers:
        identity = _identity(plan, params)
        if identity is None:
            refused = refused or params
        elif identity in tried:
            has_repeated = True
        else:
            return params
    return None if has_repeated else refused


def _farthest_first(plan: Plan, offers: Iterable[Params], failing: list[Trial]) -> list[Params]:
    def distance_to_nearest(offer: Params) -> float:
        return min(distance(plan.spec.space, offer, trial.params) for trial in failing)

    return sorted(offers, key=distance_to_nearest, reverse=True)


def _next_point(plan: Plan, snapshot: Snapshot, state: EngineState) -> Params | None:
    fixed, failing = _fixed_left(plan, snapshot), failing_start(snapshot, state)
    # The first trials are close together. If they all fail, another part of the space may still work.
    leave = len(failing) >= _LEAVE_AFTER
    if fixed:
        return _farthest_first(plan, fixed, failing)[0] if leave and plan.spec.is_grid else fixed[0]
    if _may_sample(plan, snapshot) <= 0:
        return None
    tried = _tried(plan, snapshot)
    last_resort = list(islice(_untried(plan, tried), 1)) if _is_listable(plan) else []
    if _is_listable(plan) and not last_resort:
        return None
    from tuner.policy.samplers import suggestions  # tuner.train runs without Optuna

    offers = suggestions(snapshot)
    ordered = _farthest_first(plan, islice(offers, _OFFERS), failing) if leave else offers
    return _first_new(plan, tried, chain(ordered, last_resort))


def new_trial(plan: Plan, snapshot: Snapshot, state: EngineState) -> Create | None:
    """None once `trials` or the space is used up."""
    params = _next_point(plan, snapshot, state)
    return None if params is None else create(plan, params)


def create(plan: Plan, params: Params) -> Create:
    if _identity(plan, params) is None:
        return Create(params, {})
    params = plan.applicable(params)
    return Create(plan.complete(params), plan.settings(params), plan.inactive(params))


def accept_or_refuse(plan: Plan, trial: Trial, conditions: str) -> Accept | End:
    """For a trial without settings. Its values must pass the same checks as a point of `include`."""
    checker = Checker(plan)
    params = checker.point("enqueue_trial" if trial.from_optuna else "search", trial.params)
    if checker.problems:
        return End(trial, "failed", " ".join(checker.problems), conditions=conditions)
    params = plan.applicable(params)
    return Accept(trial, plan.complete(params), plan.settings(params), plan.inactive(params))
