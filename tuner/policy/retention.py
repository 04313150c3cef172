"""Which checkpoints the store keeps."""

from collections.abc import Iterable

from tuner.record.model import Snapshot, Trial, checkpoint_origin

KEPT_BEST = 3
KEPT_FAILED = 10


def _to_continue(snapshot: Snapshot, trial: Trial) -> set[str]:
    """The latest and the best. Where they are one, the one before it, in case that one gets damaged."""
    latest, peak = trial.evaluations[-1], snapshot.peak(trial)
    return {item.checkpoint for item in (trial.evaluations[-2:] if peak is latest else (latest, peak))}


def expendable(snapshot: Snapshot, checkpoints: Iterable[str]) -> list[str]:
    """Those to delete, of checkpoints that were listed before the snapshot was taken."""
    evaluated = [trial for trial in snapshot.everything if trial.evaluations]
    unfinished = [trial for trial in evaluated if not trial.ending]
    failed = sorted((trial for trial in evaluated if trial.state == "failed"), key=lambda trial: -trial.step)
    leaders = [trial for trial in snapshot.ranking() if trial.ending][:KEPT_BEST]
    confirmed = [run for run in snapshot.runs if run.has_result]
    keep = {snapshot.peak(trial).checkpoint for trial in [*leaders, *confirmed]}
    for trial in [*unfinished, *failed[:KEPT_FAILED]]:
        keep |= _to_continue(snapshot, trial)

    trials = {trial.key: trial for trial in snapshot.everything}

    def is_settled(name: str) -> bool:
        """Not one that a worker is still writing or about to report, and not someone else's file."""
        key, step = checkpoint_origin(name) or ("", 0)
        return key in trials and (trials[key].ending is not None or step <= trials[key].step)

    return [name for name in checkpoints if name not in keep and is_settled(name)]
