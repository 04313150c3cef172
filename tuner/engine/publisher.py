"""Updates the output folder from the record. It runs in a thread, because copying a checkpoint would delay trials."""

import logging
import threading
import time
from contextlib import suppress
from types import TracebackType
from typing import Self

from tuner.analysis.result import winner
from tuner.engine.checkpoints import Checkpoints
from tuner.record.base import Record
from tuner.record.folder import Folder
from tuner.record.model import Snapshot
from tuner.record.store import Damaged
from tuner.views import outputs

_SECONDS = 1.0
_REPORT_SECONDS = 600


class Publisher:
    """A context manager that publishes every second, and once more on exit."""

    def __init__(self, record: Record, folder: Folder, checkpoints: Checkpoints, *, with_report: bool) -> None:
        self._record, self._folder, self._checkpoints = record, folder, checkpoints
        self._published: Snapshot | None = None
        self._in_best = checkpoints.check_at_start()
        self._in_best_spec: str | None = None
        self._with_report, self._next_report = with_report, time.monotonic() + _REPORT_SECONDS
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._closing.set()
        self._thread.join()
        try:
            self._publish()
            self._write_report()
        except Exception:
            if error is None:  # otherwise the earlier error is the one to report
                raise

    def _write_report(self) -> None:
        if self._with_report:
            outputs.write_report(self._folder, self._record.snapshot, self._checkpoints.store)

    def _follow(self) -> None:
        while not self._closing.wait(_SECONDS):
            try:
                if self._record.snapshot is not self._published:
                    self._publish()
                if time.monotonic() > self._next_report:
                    self._next_report = time.monotonic() + _REPORT_SECONDS
                    self._write_report()
            except Exception:
                logging.getLogger(__name__).exception("Could not update the output folder; trying again")

    def _publish(self) -> None:
        snapshot = self._record.snapshot
        try:
            with suppress(Damaged):  # best/ stays. If this checkpoint still leads at the end, it is trained again
                self._update_best(snapshot)
        finally:
            outputs.write_result(self._folder, snapshot)
            self._checkpoints.prune()
        self._published = snapshot

    def _update_best(self, snapshot: Snapshot) -> None:
        won = winner(snapshot)
        if won is None:
            outputs.remove_best(self._folder)
            self._in_best = self._in_best_spec = None
            return
        may_be_written_to = snapshot.spec.is_script and not won.run.output
        if may_be_written_to and not self._closing.is_set():
            return
        if self._in_best != won.evaluation.checkpoint:
            outputs.write_best(self._folder, won, self._checkpoints.store)
            self._in_best = won.evaluation.checkpoint
        if self._in_best_spec != self._in_best:
            outputs.write_best_spec(self._folder, snapshot, won)
            self._in_best_spec = self._in_best
