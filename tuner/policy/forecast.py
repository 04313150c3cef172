"""How much of a search is left."""

from tuner.analysis.confirmation import baseline_is_a_seed
from tuner.policy import asha
from tuner.record.model import Snapshot


def confirmation_runs(snapshot: Snapshot) -> int:
    confirm = snapshot.spec.confirm
    return confirm.new_runs(baseline_is_a_seed(snapshot)) if confirm else 0


def seconds_left(snapshot: Snapshot, unstarted: int, slots: int) -> float | None:
    spec = snapshot.spec
    done = sum(trial.step for trial in snapshot.everything)
    if not done:
        return None
    pace = sum(item.seconds for trial in snapshot.everything for item in trial.evaluations) / done
    searching = [
        spec.steps - trial.step if trial.role == "baseline" else asha.expected_steps(spec, trial.step)
        for trial in snapshot.trials
        if not trial.ending
    ]
    confirming = [spec.steps - run.step for run in snapshot.runs if not run.ending]
    confirming += [spec.steps] * (confirmation_runs(snapshot) - len(snapshot.runs))
    total = sum(searching) + unstarted * asha.expected_steps(spec, 0) + sum(confirming)
    return pace * max(total / slots, *searching, *confirming, 0)
