"""Which values the next trial gets."""

from collections.abc import Iterable
from itertools import islice

from pydantic import ValidationError

from tuner.policy.decisions import Accept, Create, End, EngineState
from tuner.policy.failures import failing_start
from tuner.record.model import Snapshot, Trial
from tuner.spec.checks import Checker
from tuner.spec.model import Params
from tuner.spec.plan import Plan
from tuner.spec.space import distance

_LEAVE_AFTER = 2  # failed trials without any result
_OFFERS = 50


def _identity(plan: Plan, params: Params) -> str | None:
    """None for values that the trainer refuses."""
    try:
        return plan.identity(params)
    except (ValidationError, KeyError):
        return None


def _tried(plan: Plan, snapshot: Snapshot) -> set[str | None]:
    return {_identity(plan, trial.own_values) for trial in snapshot.trials if trial.settings}


def _fixed_left(plan: Plan, snapshot: Snapshot) -> list[Params]:
    tried = _tried(plan, snapshot)
    return [point for key, point in plan.fixed_points.items() if key not in tried]


def unstarted(plan: Plan, snapshot: Snapshot, hours: float) -> int:
    """How many search trials are still to be created."""
    spec = plan.spec
    if spec.max_hours and hours >= spec.max_hours and snapshot.trials:
        return 0
    started = sum(not trial.is_stray for trial in snapshot.trials)
    sampled = spec.trials - started if spec.search and not spec.is_grid else 0
    return max(len(_fixed_left(plan, snapshot)), sampled)


def _first_new(plan: Plan, snapshot: Snapshot, offers: Iterable[Params]) -> Params:
    """All trials share a seed, so a repeated point would teach nothing. It is taken only if no other is found."""
    tried = _tried(plan, snapshot)
    repeated, refused = [], []
    for params in offers:
        identity = _identity(plan, params)
        if identity is None:
            refused.append(params)
        elif identity in tried:
            repeated.append(params)
        else:
            return params
    return (repeated or refused)[0]


def _farthest_first(plan: Plan, offers: Iterable[Params], failing: list[Trial]) -> list[Params]:
    space = plan.spec.search
    return sorted(offers, key=lambda offer: -min(distance(space, offer, trial.params) for trial in failing))


def _next_point(plan: Plan, snapshot: Snapshot, state: EngineState) -> Params:
    fixed, failing = _fixed_left(plan, snapshot), failing_start(snapshot, state)
    # The first trials lie close together. If they all fail, a part of the space would pass for the whole.
    leave = len(failing) >= _LEAVE_AFTER
    if fixed:
        return _farthest_first(plan, fixed, failing)[0] if leave and plan.spec.is_grid else fixed[0]
    from tuner.policy.samplers import suggestions  # tuner.train runs without Optuna

    offers = suggestions(snapshot)
    return _first_new(plan, snapshot, _farthest_first(plan, islice(offers, _OFFERS), failing) if leave else offers)


def new_trial(plan: Plan, snapshot: Snapshot, state: EngineState) -> Create:
    params = _next_point(plan, snapshot, state)
    if _identity(plan, params) is None:
        return Create(params, {})
    return Create(plan.complete(params), plan.settings(params), plan.inactive(params))


def accept_or_refuse(plan: Plan, trial: Trial, conditions: str) -> Accept | End:
    """For a trial without settings. Its values must pass the same checks as a point of `include`."""
    checker = Checker(plan)
    params = checker.point("enqueue_trial" if trial.from_optuna else "search", trial.params)
    if checker.problems:
        return End(trial, "failed", " ".join(checker.problems), conditions=conditions)
    return Accept(trial, plan.complete(params), plan.settings(params), plan.inactive(params))
