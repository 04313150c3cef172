"""Which checkpoints the store keeps."""

from collections.abc import Iterable

from tuner.analysis.ranking import ranked_points
from tuner.policy.asha import pauses
from tuner.record.model import Snapshot, Trial, checkpoint_origin
from tuner.spec.model import Spec

KEPT_BEST = 3
KEPT_FAILED = 10
KEPT_PAUSED = 8  # plus one for each slot


def most_kept(spec: Spec, trials: int, slots: int) -> int:
    """About how many checkpoints a search holds at its end, if no trial fails."""
    stops = pauses(spec)
    paused = min(KEPT_PAUSED + slots, trials - 1) if stops else 0
    # A paused trial keeps a second one, unless it has had only one evaluation.
    with_two = min(paused, trials // 3) if stops[:1] == [spec.evaluate_every] else paused
    finished = min(1 + KEPT_BEST, trials - paused)
    return paused + with_two + finished + (spec.confirm.new_runs() if spec.confirm else 0)


def _to_continue(snapshot: Snapshot, trial: Trial) -> set[str]:
    """The latest and the best checkpoint. If they are the same, also the previous one, in case of damage."""
    latest, peak = trial.evaluations[-1], snapshot.peak(trial)
    kept = trial.evaluations[-2:] if peak is latest else (latest, peak)
    return {item.checkpoint for item in kept}


def _contenders(snapshot: Snapshot) -> list[Trial]:
    """The search trials whose best checkpoint may become `best/`, or be scored for a confirmation."""
    points = ranked_points(snapshot)
    best_runs = [trial for trial in snapshot.ranking() if trial.ending][:KEPT_BEST]
    best_points = [point.best for point in points if point.is_settled][:KEPT_BEST]
    still_open = [trial for point in points if not point.is_settled for trial in point.trials]
    return [trial for trial in [*snapshot.trials[:1], *best_runs, *best_points, *still_open] if trial.has_result]


def expendable(snapshot: Snapshot, checkpoints: Iterable[str]) -> list[str]:
    """The checkpoints to delete. `checkpoints` must have been listed before the snapshot was taken."""
    evaluated = [trial for trial in snapshot.everything if trial.evaluations]
    unfinished = [trial for trial in evaluated if not trial.ending or trial.can_resume]
    failed = sorted((trial for trial in evaluated if trial.state == "failed"), key=lambda trial: -trial.step)
    confirmed = [run for run in snapshot.runs if run.has_result]
    keep = {snapshot.peak(trial).checkpoint for trial in [*_contenders(snapshot), *confirmed]}
    for trial in [*unfinished, *failed[:KEPT_FAILED]]:
        keep |= _to_continue(snapshot, trial)

    trials = {trial.key: trial for trial in snapshot.everything}

    def is_settled(name: str) -> bool:
        """False for a checkpoint that a worker is still writing or has not reported yet, and for unrelated files."""
        key, step = checkpoint_origin(name) or ("", 0)
        return key in trials and (trials[key].ending is not None or step <= trials[key].step)

    return [name for name in checkpoints if name not in keep and is_settled(name)]
