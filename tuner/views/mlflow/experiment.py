"""One MLflow experiment, brought up to date with the record. Every step can be repeated without doubling anything."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from tuner.analysis import confirmation
from tuner.record.model import Group, Snapshot, Trial
from tuner.record.store import Store
from tuner.support.files import slug, to_json
from tuner.views.mlflow.names import distinct, metric_name

_STATUS = {"completed": "FINISHED", "stopped": "FINISHED", "diverged": "FAILED", "failed": "FAILED"}
_SEARCH, _UID, _STEP = "tuner.search", "tuner.uid", "tuner.step"
_LONGEST_FOLDER = 60  # characters, each of up to four bytes


def _picture_folders(trial: Trial) -> dict[str, str]:
    final = [trial.output.pictures] if trial.output else []
    return distinct([*(item.pictures for item in trial.evaluations), *final], lambda name: slug(name[:_LONGEST_FOLDER]))


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


@dataclass
class _Mirrored:
    run_id: str
    step: int  # -1 before the settings are logged
    status: str
    end_time: int | None = None
    has_reason: bool = False
    deleted: bool = False
    seen: object = None


class Experiment:
    def __init__(self, client: MlflowClient, store: Store, snapshot: Snapshot, group: Group, root: str | None) -> None:
        self._client, self._store = client, store
        self.name, self._id = self._find(snapshot, group, root)
        self._runs: dict[str, _Mirrored] = {}
        uids = {trial.uid for trial in snapshot.everything}
        for run in self._existing():
            uid, deleted = run.data.tags[_UID], run.info.lifecycle_stage == "deleted"
            if uid in uids and uid not in self._runs:
                info, tags = run.info, run.data.tags
                step = int(tags.get(_STEP, -1))
                self._runs[uid] = _Mirrored(info.run_id, step, info.status, info.end_time, "reason" in tags, deleted)
            elif not deleted:  # of a search that began again, or made twice by a call that timed out
                client.delete_run(run.info.run_id)

    def _find(self, snapshot: Snapshot, group: Group, root: str | None) -> tuple[str, str]:
        """The search's name, unless another search has it or it was deleted: MLflow never frees a name."""
        search_id, base = snapshot.header.id, snapshot.spec.name + ("" if group == "trial" else "-confirmation")
        for name in [base, *(f"{base}-{search_id}{'+' * attempt}" for attempt in range(100))]:
            found = self._client.get_experiment_by_name(name)
            if found is None:
                return name, self._client.create_experiment(name, root and f"{root}/{group}s", {_SEARCH: search_id})
            if found.lifecycle_stage == "active" and found.tags.get(_SEARCH, search_id) == search_id:
                self._client.set_experiment_tag(found.experiment_id, _SEARCH, search_id)
                return name, found.experiment_id
        raise RuntimeError(f"every experiment name for {base!r} is taken")

    def _existing(self) -> list[Run]:
        runs, token = [], None
        while True:
            page = self._client.search_runs([self._id], run_view_type=ViewType.ALL, page_token=token)
            runs += [run for run in page if _UID in run.data.tags]
            if not (token := page.token):
                return sorted(runs, key=lambda run: (run.info.lifecycle_stage, -int(run.data.tags.get(_STEP, -1))))

    def run_id(self, trial: Trial) -> str | None:
        """None if the user has deleted the run."""
        mirrored = self._runs[trial.uid]
        return None if mirrored.deleted else mirrored.run_id

    def drop_replaced(self, snapshot: Snapshot) -> None:
        """Deletes the run of a trial that has gone back to an earlier checkpoint, and so has a new one."""
        for uid in self._runs.keys() - {trial.uid for trial in snapshot.everything}:
            run = self._runs.pop(uid)
            if not run.deleted:
                self._client.delete_run(run.run_id)

    def mirror(self, snapshot: Snapshot, trial: Trial, interrupted: bool) -> None:
        if not trial.settings and not trial.ending:
            return  # an enqueued point that is still waiting
        if trial.uid not in self._runs:
            number = trial.number if trial.repeats is None else trial.repeats
            tags = {_UID: trial.uid, "trial": str(number), "state": "unfinished"}
            created = self._client.create_run(self._id, _milliseconds(trial.time), tags, trial.label).info
            self._runs[trial.uid] = _Mirrored(created.run_id, -1, created.status)
        run = self._runs[trial.uid]
        status = _STATUS.get(trial.state, "KILLED" if interrupted else "RUNNING")
        if run.deleted:
            return
        if run.step < trial.step:
            self._log_progress(run, snapshot, trial)
        ended_anew = trial.ending and run.end_time != _milliseconds(trial.ending.time)
        if run.status != status or ended_anew:
            self._log_status(run, snapshot, trial, status)
        if trial.ending and trial.role != "candidate":
            self._log_scores(run, snapshot, trial)

    def _pictures(self, pictures: dict[str, str], step: int, folders: dict[str, str]) -> dict[str, bytes]:
        found = {name: self._store.picture(file) for name, file in pictures.items()}
        return {f"pictures/{folders[name]}/step-{step:07d}.png": png for name, png in found.items() if png}

    def _log_files(self, run: _Mirrored, files: dict[str, bytes]) -> None:
        if files:
            with tempfile.TemporaryDirectory() as scratch:
                for name, content in files.items():
                    Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(scratch, name).write_bytes(content)
                self._client.log_artifacts(run.run_id, scratch)

    def _log_progress(self, run: _Mirrored, snapshot: Snapshot, trial: Trial) -> None:
        files: dict[str, bytes] = {}
        earlier: dict[str, str] = {}
        metrics, params = [], []
        objective, folders = snapshot.objective.name, _picture_folders(trial)
        ours = [metric_name(f"{prefix}_{objective}") for prefix in ("best", "rescored", "also")]
        names = distinct([[objective], *(item.metrics for item in trial.evaluations)], reserved=ours)
        if run.step < 0:
            settings = trial.settings | trial.params
            params = [Param(name, str(settings[key])) for key, name in distinct([settings]).items()]
            files["spec.json"] = to_json(snapshot.spec.to_data()).encode()
            files["versions.json"] = to_json(snapshot.header.versions).encode()
        for item in trial.evaluations:
            if item.step > run.step:
                when = _milliseconds(item.time)
                metrics += [Metric(names[name], value, when, item.step) for name, value in item.metrics.items()]
                files |= self._pictures(dict(item.pictures.items() - earlier.items()), item.step, folders)
            earlier = item.pictures
        self._log_files(run, files)
        self._client.log_batch(run.run_id, metrics, params)
        tags = {_STEP: str(trial.step), "protocol": snapshot.objective.protocol or ""}
        self._client.log_batch(run.run_id, tags=[RunTag(key, value) for key, value in tags.items()])
        run.step = trial.step

    def _log_status(self, run: _Mirrored, snapshot: Snapshot, trial: Trial, status: str) -> None:
        if run.has_reason and not trial.reason:  # from before another try
            self._client.delete_tag(run.run_id, "reason")
        run.has_reason = bool(trial.reason)
        if ending := trial.ending:
            if ending.traceback:
                self._client.log_text(run.run_id, ending.traceback, "traceback.txt")
            if ending.output:
                self._log_files(run, self._pictures(ending.output.pictures, trial.step, _picture_folders(trial)))
            peak = [snapshot.peak(trial)] if trial.has_result else []
            name = metric_name(f"best_{snapshot.objective.name}")
            self._client.log_batch(
                run.run_id,
                metrics=[Metric(name, item.value, _milliseconds(item.time), item.step) for item in peak],
                tags=[
                    RunTag(key, value) for key, value in (("state", ending.state), ("reason", ending.reason)) if value
                ],
            )
            self._client.set_terminated(run.run_id, status, _milliseconds(ending.time))
            run.end_time = _milliseconds(ending.time)
        else:
            self._client.set_tag(run.run_id, "state", trial.state)
            self._client.update_run(run.run_id, status)
        run.status = status

    def _log_scores(self, run: _Mirrored, snapshot: Snapshot, trial: Trial) -> None:
        scores = {name: snapshot.scores.get(key) for name, key in confirmation.measurements(snapshot, trial).items()}
        if trial.ending and scores != run.seen:
            when = _milliseconds(trial.ending.time)
            metrics = [
                Metric(metric_name(f"{prefix}_{snapshot.objective.name}"), score.value, when, snapshot.peak(trial).step)
                for prefix, score in scores.items()
                if score and score.value is not None
            ]
            self._client.log_batch(run.run_id, metrics)
            run.seen = scores
