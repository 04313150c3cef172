"""One MLflow experiment, brought up to date with the record. Repeating any step duplicates nothing."""

from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, ViewType

from tuner.analysis import confirmation
from tuner.record.folder import Folder
from tuner.record.model import Group, Snapshot, Trial
from tuner.record.store import Store
from tuner.support.files import to_json
from tuner.views.mlflow import images, tracking, view
from tuner.views.mlflow.names import SEARCH_TAG, best_name, distinct, metric_name
from tuner.views.mlflow.writers import Batch, BulkWriter, Writer

_UID, _STEP = "tuner.uid", "tuner.step"
_STATUS = {"completed": "FINISHED", "stopped": "FINISHED", "diverged": "FAILED", "failed": "FAILED"}


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


@dataclass
class _Mirrored:
    run_id: str  # empty until it is created
    step: int  # -1 before the settings are logged
    status: str
    end_time: int | None = None
    best: float | None = None
    has_images: bool = False
    has_reason: bool = False
    deleted: bool = False
    seen: object = None  # the scores that were logged last


class Experiment:
    def __init__(self, client: MlflowClient, store: Store, snapshot: Snapshot, group: Group, folder: Folder) -> None:
        self._client, self._store = client, store
        root = None if tracking.server_uri() else tracking.artifact_root(folder)
        self.name, self.id = self._find(snapshot, group, root)
        experiment = client.get_experiment(self.id)
        self._writer = BulkWriter(client, experiment, folder.mlflow) if root else Writer(client, experiment)
        self._view = ""
        self._runs: dict[str, _Mirrored] = {}
        uids = {trial.uid for trial in snapshot.everything}
        for run in self._existing():
            uid, deleted = run.data.tags[_UID], run.info.lifecycle_stage == "deleted"
            if uid in uids and uid not in self._runs:
                info, tags = run.info, run.data.tags
                self._runs[uid] = _Mirrored(
                    info.run_id,
                    int(tags.get(_STEP, -1)),
                    info.status,
                    info.end_time,
                    best=run.data.metrics.get(best_name(snapshot.objective)),
                    has_images=images.TAG in tags,
                    has_reason="reason" in tags,
                    deleted=deleted,
                )
            elif not deleted:  # left by a restarted search, or duplicated by a call that timed out
                client.delete_run(run.info.run_id)

    def _find(self, snapshot: Snapshot, group: Group, root: str | None) -> tuple[str, str]:
        """The experiment's name and id. A name gets a suffix if another search has it: MLflow never frees a name."""
        search_id = snapshot.header.id
        base = snapshot.spec.name if group == "trial" else f"{snapshot.spec.name}-confirmation"
        for name in [base, *(f"{base}-{search_id}{'+' * attempt}" for attempt in range(100))]:
            found = self._client.get_experiment_by_name(name)
            if found is None:
                location = f"{root}/{group}s" if root else None
                return name, self._client.create_experiment(name, location, {SEARCH_TAG: search_id})
            if found.lifecycle_stage == "active" and found.tags.get(SEARCH_TAG, search_id) == search_id:
                self._client.set_experiment_tag(found.experiment_id, SEARCH_TAG, search_id)
                return name, found.experiment_id
        raise RuntimeError(f"every experiment name for {base!r} is taken")

    def _existing(self) -> list[Run]:
        runs, token = [], None
        while True:
            page = self._client.search_runs([self.id], run_view_type=ViewType.ALL, page_token=token)
            runs += [run for run in page if _UID in run.data.tags]
            if not (token := page.token):
                return sorted(runs, key=lambda run: (run.info.lifecycle_stage, -int(run.data.tags.get(_STEP, -1))))

    def run_id(self, trial: Trial) -> str | None:
        """None if the user has deleted the run."""
        mirrored = self._runs[trial.uid]
        return None if mirrored.deleted else mirrored.run_id

    def commit(self, snapshot: Snapshot) -> None:
        """Call it after `mirror`. A trial that went back to an earlier checkpoint has its former run deleted."""
        self._writer.flush()
        for uid in self._runs.keys() - {trial.uid for trial in snapshot.everything}:
            run = self._runs.pop(uid)
            if not run.deleted:
                self._client.delete_run(run.run_id)

    def save_view(self, snapshot: Snapshot) -> None:
        state = view.table(snapshot.objective, snapshot.spec.space) | view.charts(snapshot)
        if (saved := view.saved(state, snapshot.baseline.time)) != self._view:
            self._client.set_experiment_tag(self.id, view.TAG, saved)
            self._view = saved

    def mirror(self, snapshot: Snapshot, trial: Trial, interrupted: bool) -> None:
        """Logs what the trial's run lacks. After an error, this object is out of date and must be replaced."""
        if not trial.settings and not trial.ending:
            return  # an enqueued point that is still waiting
        run = self._runs.setdefault(trial.uid, _Mirrored("", -1, "RUNNING"))
        if run.deleted:
            return
        batch = self._what_it_lacks(run, snapshot, trial, interrupted)
        if run.run_id:
            self._writer.update(run.run_id, batch)
        else:
            number = trial.number if trial.repeats is None else trial.repeats
            tags = {_UID: trial.uid, "trial": str(number), "state": "unfinished"}
            run.run_id = self._writer.create(trial.label, _milliseconds(trial.time), tags, batch)

    def _what_it_lacks(self, run: _Mirrored, snapshot: Snapshot, trial: Trial, interrupted: bool) -> Batch:
        """`run` is changed as if the batch had been written."""
        batch = Batch()
        status = _STATUS.get(trial.state, "KILLED" if interrupted else "RUNNING")
        end_time = _milliseconds(trial.ending.time) if trial.ending else None
        has_other_status = run.status != status or (end_time is not None and run.end_time != end_time)
        if run.step < trial.step or has_other_status or not run.has_images:
            self._add_images(batch, run, trial)
            self._add_best(batch, run, snapshot, trial)
        if run.step < trial.step:
            self._add_progress(batch, run, snapshot, trial)
        if has_other_status:
            self._add_state(batch, run, trial)
            batch.status = run.status = status
            batch.end_time = run.end_time = end_time
        if trial.ending and trial.role != "candidate":
            self._add_scores(batch, run, snapshot, trial)
        return batch

    def _add_images(self, batch: Batch, run: _Mirrored, trial: Trial) -> None:
        """A run from release 0.1.0 has its pictures where the image grid does not look, so it gets them all."""
        if files := images.files(self._store, trial, run.step if run.has_images else -1):
            batch.files |= files
            batch.tags[images.TAG] = "True"
        run.has_images = True

    def _add_best(self, batch: Batch, run: _Mirrored, snapshot: Snapshot, trial: Trial) -> None:
        """MLflow's table shows the value of the latest step, and a new best always has a later one."""
        if trial.has_result and (peak := snapshot.peak(trial)).value != run.best:
            batch.metrics.append(Metric(best_name(snapshot.objective), peak.value, _milliseconds(peak.time), peak.step))
            run.best = peak.value

    def _add_progress(self, batch: Batch, run: _Mirrored, snapshot: Snapshot, trial: Trial) -> None:
        objective = snapshot.objective.name
        ours = [metric_name(f"{prefix}_{objective}") for prefix in ("best", "rescored", "also")]
        names = distinct([[objective], *(item.metrics for item in trial.evaluations)], reserved=ours)
        if run.step < 0:
            settings = trial.settings | trial.params
            batch.params += [Param(name, str(settings[key])) for key, name in distinct([settings]).items()]
            batch.files["spec.json"] = to_json(snapshot.spec.to_data()).encode()
            batch.files["versions.json"] = to_json(snapshot.header.versions).encode()
        for item in trial.evaluations:
            if item.step > run.step:
                when = _milliseconds(item.time)
                batch.metrics += [Metric(names[name], value, when, item.step) for name, value in item.metrics.items()]
        batch.tags |= {_STEP: str(trial.step), "protocol": snapshot.objective.protocol or ""}
        run.step = trial.step

    def _add_state(self, batch: Batch, run: _Mirrored, trial: Trial) -> None:
        if run.has_reason and not trial.reason:  # from before another try
            self._client.delete_tag(run.run_id, "reason")
        run.has_reason = bool(trial.reason)
        batch.tags["state"] = trial.state
        if trial.reason:
            batch.tags["reason"] = trial.reason
        if trial.ending and trial.ending.traceback:
            batch.files["traceback.txt"] = trial.ending.traceback.encode()

    def _add_scores(self, batch: Batch, run: _Mirrored, snapshot: Snapshot, trial: Trial) -> None:
        scores = {name: snapshot.scores.get(key) for name, key in confirmation.measurements(snapshot, trial).items()}
        if trial.ending and scores != run.seen:
            when = _milliseconds(trial.ending.time)
            batch.metrics += [
                Metric(metric_name(f"{prefix}_{snapshot.objective.name}"), score.value, when, snapshot.peak(trial).step)
                for prefix, score in scores.items()
                if score and score.value is not None
            ]
            run.seen = scores
