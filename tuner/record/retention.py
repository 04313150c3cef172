"""Which checkpoints the store keeps."""

from tuner.record.model import Snapshot
from tuner.record.store import Store, checkpoint_origin

KEPT_BEST = 3


def prune(store: Store, snapshot: Snapshot) -> None:
    """Keep each unfinished trial's latest and best, the best of the few best trials, and each confirmation run's best.

    Safe with an outdated snapshot: what was written after it is left alone.
    """
    unfinished = [trial for trial in snapshot.everything if not trial.ending and trial.evaluations]
    leaders = [trial for trial in snapshot.ranking() if trial.ending][:KEPT_BEST]
    confirmed = [run for run in snapshot.runs if run.has_result]
    keep = {snapshot.peak(trial).checkpoint for trial in [*unfinished, *leaders, *confirmed]}
    keep |= {trial.evaluations[-1].checkpoint for trial in unfinished}
    trials = {trial.key: trial for trial in snapshot.everything}
    for name in store.checkpoints():
        key, step = checkpoint_origin(name) or ("", 0)
        if name not in keep and (trial := trials.get(key)) and (trial.ending or step <= trial.step):
            store.delete(name)
