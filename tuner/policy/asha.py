"""ASHA as a function of the recorded curves, so that a resumed trial is simply judged again."""

from tuner.record.model import Snapshot, Trial
from tuner.spec.model import Spec


def rungs(spec: Spec) -> list[int]:
    """The evaluated steps at which trials are compared. Past half of `steps`, a stop would save too little."""
    if not spec.asha or not spec.asha.grace_steps:
        return []
    steps: set[int] = set()
    rung = spec.asha.grace_steps
    while (step := -(-rung // spec.evaluate_every) * spec.evaluate_every) <= spec.steps / 2:
        steps.add(step)
        rung *= spec.asha.reduction_factor
    return sorted(steps)


def stop_reason(snapshot: Snapshot, trial: Trial) -> str | None:
    """Why `trial` stops at its latest evaluation, if it does."""
    asha, step = snapshot.spec.asha, trial.step
    if not asha or step not in rungs(snapshot.spec) or step < trial.reached:  # it has passed that rung before
        return None

    def cost(other: Trial) -> tuple[bool, float]:  # early values are noisy, so take the best so far
        return min(snapshot.standing(item) for item in other.evaluations if item.step <= step)

    costs, own = [cost(other) for other in snapshot.trials if other.step >= step], cost(trial)
    places = len(costs) // asha.reduction_factor
    rank = 1 + sum(other < own for other in costs)
    if places == 0 or rank <= places:
        return None
    return f"ranked {rank} of {len(costs)} at step {step}"


def expected_steps(spec: Spec, start: int) -> float:
    """How much longer a trial that has come as far as `start` trains, on average."""
    total, share = 0.0, 1.0
    for end in [*rungs(spec), spec.steps]:
        if end > start:
            total += share * (end - start)
            share /= spec.asha.reduction_factor if spec.asha else 1
            start = end
    return total
