"""Writes to MLflow in as few calls as possible, because a call's overhead is far larger than its content."""

import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, RunTag
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.tracking.dbmodels.models import SqlLatestMetric, SqlMetric, SqlParam, SqlRun, SqlTag
from mlflow.utils.validation import MAX_ENTITIES_PER_BATCH, MAX_PARAMS_TAGS_PER_BATCH
from sqlalchemy import NullPool, create_engine

from tuner.record.study import sqlite_uri

_AT_ONCE = 6  # new runs, while a catch-up waits for a server
_MOST_ROWS = 20_000  # in one transaction, so that a running UI never waits long


@dataclass
class Batch:
    """All that one run lacks."""

    files: dict[str, bytes] = field(default_factory=dict)
    metrics: list[Metric] = field(default_factory=list)
    params: list[Param] = field(default_factory=list)
    tags: dict[str, str] = field(default_factory=dict)
    status: str | None = None  # None: it stays
    end_time: int | None = None


def _upload(files: dict[str, bytes], log_artifacts: Callable[[str], object]) -> None:
    if files:
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).parent.mkdir(exist_ok=True)
                Path(scratch, name).write_bytes(content)
            log_artifacts(scratch)


class Writer:
    """Writes through MLflow's client. It has no call for several runs, so new runs are filled in parallel."""

    def __init__(self, client: MlflowClient, experiment: Experiment) -> None:
        self._client, self._experiment = client, experiment
        self._threads = ThreadPoolExecutor(_AT_ONCE)
        self._filling: deque[Future[None]] = deque()

    def create(self, name: str, start_time: int, tags: dict[str, str], batch: Batch) -> str:
        """Creates a run with `tags`, and returns its id. `batch` is certain to be written only after `flush`."""
        run_id: str = self._client.create_run(self._experiment.experiment_id, start_time, tags, name).info.run_id
        if len(self._filling) == _AT_ONCE:
            self._filling.popleft().result()
        self._filling.append(self._threads.submit(self.update, run_id, batch))
        return run_id

    def update(self, run_id: str, batch: Batch) -> None:
        """The tags and the status go last, since they say what has been logged."""
        _upload(batch.files, lambda folder: self._client.log_artifacts(run_id, folder))
        metrics, params, tags = batch.metrics, batch.params, [RunTag(key, value) for key, value in batch.tags.items()]
        if len(metrics) + len(params) + len(tags) > MAX_ENTITIES_PER_BATCH or len(params) > MAX_PARAMS_TAGS_PER_BATCH:
            self._client.log_batch(run_id, metrics, params)  # the client would split it, and send the tags first
            metrics, params = [], []
        if metrics or params or tags:
            self._client.log_batch(run_id, metrics, params, tags)
        if batch.status and batch.end_time is not None:
            self._client.set_terminated(run_id, batch.status, batch.end_time)
        elif batch.status:
            self._client.update_run(run_id, batch.status)

    def flush(self) -> None:
        while self._filling:
            self._filling.popleft().result()


class BulkWriter(Writer):
    """For the output folder's own database. Many new runs go into MLflow's tables in one transaction."""

    def __init__(self, client: MlflowClient, experiment: Experiment, database: Path) -> None:
        super().__init__(client, experiment)
        self._engine = create_engine(sqlite_uri(database), poolclass=NullPool, connect_args={"timeout": 60})
        self._rows: dict[Any, list[dict[str, Any]]] = defaultdict(list)  # by table, the runs first

    def create(self, name: str, start_time: int, tags: dict[str, str], batch: Batch) -> str:
        run_id = uuid4().hex
        artifacts = f"{self._experiment.artifact_location}/{run_id}/artifacts"
        _upload(batch.files, get_artifact_repository(artifacts).log_artifacts)
        run = {
            "experiment_id": int(self._experiment.experiment_id),
            "name": name,
            "artifact_uri": artifacts,
            "user_id": "unknown",
            "status": batch.status or "RUNNING",
            "start_time": start_time,
            "end_time": batch.end_time,
        }
        metrics = [{"key": m.key, "value": m.value, "timestamp": m.timestamp, "step": m.step} for m in batch.metrics]
        all_tags = tags | batch.tags | {"mlflow.runName": name}
        by_table: dict[Any, Iterable[dict[str, Any]]] = {
            SqlRun: [run],
            SqlMetric: metrics,
            SqlLatestMetric: {row["key"]: row for row in metrics}.values(),  # each metric's steps rise
            SqlParam: [{"key": param.key, "value": param.value} for param in batch.params],
            SqlTag: [{"key": key, "value": value} for key, value in all_tags.items()],
        }
        for table, rows in by_table.items():
            self._rows[table] += [row | {"run_uuid": run_id} for row in rows]
        if sum(map(len, self._rows.values())) > _MOST_ROWS:
            self.flush()
        return run_id

    def flush(self) -> None:
        if self._rows:
            with self._engine.begin() as connection:
                for table, rows in self._rows.items():
                    if rows:
                        connection.execute(table.__table__.insert(), rows)
            self._rows.clear()
