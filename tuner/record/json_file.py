"""The record of `tuner.train`: one JSON file, since that command runs without Optuna."""

import json
from pathlib import Path
from typing import Any

from tuner.record.base import Change, Record, check_format
from tuner.record.model import Snapshot, Trial
from tuner.support.files import is_file, write_text


class JsonRecord(Record):
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> Snapshot | None:
        if not is_file(self._path):
            return None
        stored = json.loads(self._path.read_bytes())
        check_format(stored["header"], self._path)
        return Snapshot.model_validate(stored)

    def _store_header(self, after: Snapshot, afresh: bool) -> None:
        write_text(self._path, after.model_dump_json())

    def _store_trial(self, after: Snapshot, trial: Trial, change: Change) -> None:
        write_text(self._path, after.model_dump_json())

    def _store_note(self, after: Snapshot, key: str, value: Any) -> None:
        write_text(self._path, after.model_dump_json())
