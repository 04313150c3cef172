"""Keeps `result.json`, `best/`, `best.yaml` and the report in step with the record, and drops old checkpoints."""

import logging
import threading
import time
from contextlib import suppress
from types import TracebackType
from typing import Any, Self
from uuid import uuid4

from ruamel.yaml import YAML

from tuner.files import flush, remove, replacing, to_json, write_text
from tuner.record.folder import Folder
from tuner.record.ledger import Ledger
from tuner.record.model import Snapshot
from tuner.record.result import Winner, summarise, winner
from tuner.record.retention import prune
from tuner.record.store import open_store

_SECONDS = 1.0
_REPORT_SECONDS = 600


def best_spec(snapshot: Snapshot, won: Winner) -> dict[str, Any]:
    """The spec that trains the handed-over run again."""
    spec = snapshot.spec.to_data()
    settings = spec["config"] | won.run.settings  # the baseline's supply those that do not change a result
    nested = {key.partition(".")[0] for key in settings if "." in key}
    return {
        "name": f"{spec['name']}-best"[-120:],
        **{key: spec[key] for key in ("trainer", "trainer_path") if spec[key]},
        "config": {key: value for key, value in settings.items() if key not in {"steps", "seed", *nested}},
        **{key: spec[key] for key in ("steps", "evaluate_every", "resources")},
        "seed": settings["seed"],
    }


class Publisher:
    """Works in a thread, since a large copy would hold up every trial. Leaving the block publishes once more."""

    def __init__(self, ledger: Ledger, folder: Folder, store: str, *, with_report: bool) -> None:
        self._ledger, self._folder, self._store = ledger, folder, open_store(store)
        self._published: Snapshot | None = None
        self._best: str | None = None
        self._with_report, self._next_report = with_report, time.monotonic() + _REPORT_SECONDS
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._closing.set()
        self._thread.join()
        with suppress(*([Exception] if error else [])):  # the first error says more
            self._publish()
            self._write_report()

    def _write_report(self) -> None:
        if self._with_report:
            from tuner.views.report import render

            write_text(self._folder.report, render(self._ledger.snapshot, self._store))

    def _follow(self) -> None:
        while not self._closing.wait(_SECONDS):
            try:
                self._publish()
                if time.monotonic() > self._next_report:
                    self._next_report = time.monotonic() + _REPORT_SECONDS
                    self._write_report()
            except Exception:
                logging.getLogger(__name__).exception("Could not update the output folder; trying again")

    def _publish(self) -> None:
        snapshot = self._ledger.snapshot
        if snapshot is self._published:
            return
        try:
            self._hand_over(snapshot, winner(snapshot))
        finally:
            write_text(self._folder.result, to_json(summarise(snapshot).model_dump(mode="json")))
            prune(self._store, snapshot)
        self._published = snapshot

    def _hand_over(self, snapshot: Snapshot, won: Winner | None) -> None:
        best = self._folder.best
        if won is None:
            remove(best)
            remove(self._folder.best_spec)
        elif won.evaluation.checkpoint != self._best:
            new, old = (best.with_name(f".best.{uuid4().hex[:8]}.tmp") for _ in range(2))
            try:
                self._store.fetch(won.evaluation.checkpoint, new)
                flush(*new.rglob("*"), new)
                if best.exists():
                    best.rename(old)
                new.rename(best)
            finally:
                remove(new)
                remove(old)
            with replacing(self._folder.best_spec) as draft:
                YAML().dump(best_spec(snapshot, won), draft)
        self._best = won.evaluation.checkpoint if won else None
