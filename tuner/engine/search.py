"""The part of a running search that is the same with and without Ray."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tuner.engine.checkpoints import Checkpoints
from tuner.engine.dispatcher import Dispatcher
from tuner.engine.publisher import Publisher
from tuner.engine.session import Session
from tuner.errors import BadInput, RunFailed, Stopped
from tuner.views import progress, words
from tuner.views.terminal import Terminal

_LOOK_SECONDS = 2
_PROGRESS_SECONDS = 5


class Search:
    """`session.begin` must have been called."""

    def __init__(self, session: Session, terminal: Terminal) -> None:
        self._session, self._record, self._terminal = session, session.record, terminal
        self.checkpoints = Checkpoints(self._record, session.folder, terminal.say)
        self.dispatcher = Dispatcher(session, self.checkpoints, terminal.say)
        self._looked_at = self._told_at = 0.0

    @contextmanager
    def running(self, *, with_report: bool) -> Iterator[None]:
        """Inside the block, the caller runs the dispatcher's assignments, and calls `tick` often."""
        session, terminal = self._session, self._terminal
        terminal.introduce(self._record.snapshot, self.dispatcher.forecast(), session.plan.auto_in_baseline())
        with Publisher(self._record, session.folder, self.checkpoints, with_report=with_report), terminal:
            try:
                yield
            except Stopped, BadInput, RunFailed:
                with suppress(Exception):  # the earlier error is the one to report
                    self.dispatcher.store_time(0)
                raise
            self.dispatcher.store_time(0)
            terminal.update(self._record.snapshot, self.dispatcher.forecast)

    def tick(self, slots: int) -> None:
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._session.check_hold()
            self._record.refresh()
            self._looked_at = time.monotonic()
        self.dispatcher.store_time()
        self.dispatcher.require_slot(slots)
        self._terminal.update(self._record.snapshot, self.dispatcher.forecast)
        if time.monotonic() - self._told_at > _PROGRESS_SECONDS:
            progress.write(self._session.folder, self.dispatcher.forecast())
            self._told_at = time.monotonic()

    def conclude(self, mlflow_link: str | None = None) -> None:
        snapshot, session, dispatcher = self._record.snapshot, self._session, self.dispatcher
        notes = words.limits(snapshot, dispatcher.forecast().trials)
        self._terminal.conclude(snapshot, notes, dispatcher.retries, len(dispatcher.broken))
        self._terminal.point_to_results(snapshot, session.folder, session.command, mlflow_link)
        if not snapshot.ranking():
            way_out = "\nOnce the cause is fixed, add --retry-failed." if snapshot.has_evaluations else ""
            raise RunFailed(f"No trial gave a result.\n{words.failure(snapshot.baseline)}{way_out}")
