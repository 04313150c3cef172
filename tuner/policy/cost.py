"""What a new search is expected to cost, from the durations of its baseline."""

import math
from dataclasses import dataclass

from tuner.policy import asha
from tuner.policy.durations import CLOSING_SECONDS, Durations, confirmation_seconds, in_hours, least_search_seconds
from tuner.policy.forecast import search_steps
from tuner.policy.retention import most_kept
from tuner.spec.model import Spec
from tuner.spec.plan import Plan
from tuner.spec.space import count_points

_MOST_TRIALS = 100_000


@dataclass(frozen=True)
class Cost:
    seconds: float
    steps: float
    trials: int
    runs: int
    checkpoints: int
    hours_needed: float | None  # if `max_hours` is too small


def _trials_within(spec: Spec, steps: float, most: int) -> int:
    """How many trials, up to `most`, are expected to fit into that many steps. The baseline counts as one."""
    for count in range(1, most):
        if spec.steps + asha.expected_steps(spec, count) > steps:
            return count
    return most


def cost(plan: Plan, durations: Durations, slots: int, starting_seconds: float) -> Cost:
    spec, confirm = plan.spec, plan.spec.confirm
    runs = confirm.new_runs() if confirm and spec.has_rivals else 0
    baseline_runs = confirm.seeds_of_baseline - 1 if confirm else 0
    fixed = starting_seconds + CLOSING_SECONDS + confirmation_seconds(spec, baseline_runs, durations, durations, slots)
    limit = (spec.max_hours or math.inf) * 3600
    least = fixed + least_search_seconds(spec, durations, slots, 0)
    most = int(min(spec.trials or _MOST_TRIALS, len(plan.fixed_points) + count_points(spec.space)))
    by_time = max(spec.steps, (limit - fixed) * slots / durations.step)
    steps = min(search_steps(spec, most, runs) or math.inf, by_time)
    trials = _trials_within(spec, steps, most)
    # While the last trials finish, the other slots are idle, on average for half of that time.
    last_part = spec.steps - max(asha.pauses(spec), default=0)
    idle = (slots - 1) * last_part / 2
    slot_seconds = (steps + idle) * durations.step + trials * durations.start
    searching = max(slot_seconds / slots, durations.training(spec.steps))
    return Cost(
        seconds=max(least, min(fixed + searching, limit)),
        steps=steps + runs * spec.steps,
        trials=trials,
        runs=runs,
        checkpoints=most_kept(spec, trials, slots),
        hours_needed=in_hours(least) if least > limit else None,
    )
