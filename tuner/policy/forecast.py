"""How much of a search is left."""

from dataclasses import dataclass

from tuner.analysis.confirmation import baseline_is_a_seed
from tuner.policy import asha, points
from tuner.policy.decisions import EngineState
from tuner.policy.durations import Measured
from tuner.record.model import Snapshot
from tuner.spec.model import Spec
from tuner.spec.plan import Plan


@dataclass(frozen=True)
class Forecast:
    trials: int | None  # the most that the search will have; None: as many as its budget allows
    running: frozenset[str]
    seconds_left: float | None


def confirmation_runs(snapshot: Snapshot) -> int:
    confirm = snapshot.spec.confirm
    return confirm.new_runs(baseline_is_a_seed(snapshot)) if confirm else 0


def search_steps(spec: Spec, trials: int | None, runs: int) -> float | None:
    """The expected steps of the search trials, without the `runs` confirmation runs. None if only time limits them."""
    limits = []
    if trials:
        limits.append(spec.steps + asha.expected_steps(spec, trials - 1))
    if spec.total_steps:
        limits.append(spec.total_steps - runs * spec.steps)
    return min(limits, default=None)


def _steps_left_per_slot(snapshot: Snapshot, state: EngineState, planned: float, runs: int) -> float:
    """An even share of the remaining steps, but at least the longest remaining run."""
    spec = snapshot.spec
    running = [state.goals[trial.key] - trial.step for trial in snapshot.trials if trial.key in state.goals]
    searching = 0.0
    if not all(trial.ending for trial in snapshot.trials):
        spent = sum(map(snapshot.steps_spent, snapshot.trials))
        searching = max(planned - spent, sum(running))
    confirming = [spec.steps - run.step for run in snapshot.runs if not run.ending]
    confirming += [spec.steps] * (runs - len(snapshot.runs))
    return max((searching + sum(confirming)) / state.slots, *running, *confirming, 0)


def _seconds_left(snapshot: Snapshot, state: EngineState, trials: int | None) -> float | None:
    spec, runs = snapshot.spec, confirmation_runs(snapshot)
    limits = []
    if spec.max_hours:
        limits.append(max(0, spec.max_hours - state.hours) * 3600)
    planned = search_steps(spec, trials, runs) if snapshot.has_evaluations else None
    if planned is not None:
        steps = _steps_left_per_slot(snapshot, state, planned, runs)
        limits.append(steps * Measured(snapshot).of(None).step)
    return min(limits, default=None)


def forecast(plan: Plan, snapshot: Snapshot, state: EngineState) -> Forecast:
    unstarted = points.unstarted(plan, snapshot)
    trials = None if unstarted is None else len(snapshot.trials) + unstarted
    return Forecast(trials, frozenset(state.goals), _seconds_left(snapshot, state, trials))
