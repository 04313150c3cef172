"""Copies the record to MLflow from a thread, so that a slow or absent server never holds up training."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from tuner.analysis.result import winner
from tuner.errors import describe
from tuner.record.base import Record
from tuner.record.folder import Folder
from tuner.record.model import Group
from tuner.record.store import open_store
from tuner.spec.plan import Plan
from tuner.support.files import folder_size
from tuner.views.mlflow import tracking, view
from tuner.views.words import brief

if TYPE_CHECKING:
    from tuner.views.mlflow.experiment import Experiment

_SECONDS = 3
_SERVER_SECONDS = 60  # how long a finished search waits for a server to make progress, plus upload time
_SLOWEST_UPLOAD = 500_000  # bytes a second
_HURRY_SECONDS = 8
_PROGRESS_SECONDS = 5


class Mirror:
    def __init__(self, record: Record, folder: Folder, store: str, plan: Plan, say: Callable[[str], None]) -> None:
        self._record, self._folder, self._store, self._plan, self._say = record, folder, store, plan, say
        self._experiments: dict[Group, Experiment] = {}
        self._place = tracking.server_uri() or str(folder.mlflow)
        self._failing = self._interrupted = False
        self._mirrored = 0  # how often a run has been brought up to date
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    @property
    def link(self) -> str | None:
        """The search's address on the user's own server. None if MLflow's database is in the output folder."""
        uri, experiment = tracking.server_uri(), self._experiments.get("trial")
        if uri and experiment and uri.startswith("http"):
            return f"{tracking.without_login(uri).rstrip('/')}/{view.page(experiment.id)}"
        return uri

    def finish(self) -> None:
        """Waits until MLflow is up to date and has the winner, or until a server stops making progress."""
        size = folder_size(self._folder.best)
        timeout = _SERVER_SECONDS + 2 * size / _SLOWEST_UPLOAD if tracking.server_uri() else None
        self._closing.set()
        before = -1
        while self._thread.is_alive() and self._mirrored != before:
            before = self._mirrored
            self._thread.join(timeout)
        self._say_if_behind()

    def interrupt(self, hurry: bool) -> None:
        self._interrupted = True
        self._closing.set()
        self._thread.join(_HURRY_SECONDS if hurry else _SERVER_SECONDS)
        self._say_if_behind()

    def _say_if_behind(self) -> None:
        if self._failing or self._thread.is_alive():
            self._say(f"MLflow at {self._place} is not up to date. Run the same command again to update it.")

    def _follow(self) -> None:
        while True:
            last = self._closing.is_set()
            try:
                self._catch_up()
                if last and not self._interrupted:
                    self._hand_over()
            except Exception as error:
                self._experiments.clear()  # a call that failed may have taken effect, so look again
                if not self._failing:
                    logging.getLogger(__name__).exception("Could not write to MLflow")
                    self._say(f"Cannot write to MLflow at {self._place}; the search goes on. {brief(describe(error))}")
                self._failing = True
            else:
                if self._failing:
                    self._say("MLflow has caught up.")
                self._failing = False
            if last:
                return
            self._closing.wait(_SECONDS)

    def _catch_up(self) -> None:
        if not self._experiments:
            self._client = tracking.connect(self._folder)
        from tuner.views.mlflow.experiment import Experiment

        snapshot = self._record.snapshot
        told_at = time.monotonic()
        for done, trial in enumerate(snapshot.everything):
            if time.monotonic() - told_at > _PROGRESS_SECONDS:
                self._say(f"MLflow is catching up: {done} of {len(snapshot.everything)} runs.")
                told_at = time.monotonic()
            if trial.group not in self._experiments:
                store = open_store(self._store)
                self._experiments[trial.group] = Experiment(self._client, store, snapshot, trial.group, self._folder)
            self._experiments[trial.group].mirror(snapshot, trial, self._interrupted)
            self._mirrored += 1
        for experiment in self._experiments.values():
            experiment.commit(snapshot)
        self._experiments["trial"].save_view(snapshot)

    def _hand_over(self) -> None:
        from tuner.views.mlflow.handover import ExportFailed, hand_over

        snapshot = self._record.snapshot
        won = winner(snapshot)
        run_id = self._experiments["trial"].run_id(won.trial) if won else None
        if won and run_id:
            name = self._experiments["trial"].name
            try:
                hand_over(self._client, run_id, name, self._plan, snapshot, won, self._folder)
            except ExportFailed as failure:
                logging.getLogger(__name__).exception("Could not export the model")
                cause = describe(failure.__cause__ or failure)
                self._say(f"The winner could not be exported as a model: {brief(cause)}")
            if name != snapshot.spec.name:
                self._say(f"In MLflow the name {snapshot.spec.name!r} was taken, so this search is {name!r}.")
