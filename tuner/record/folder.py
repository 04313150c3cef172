"""The output folder: its paths, the search that owns it, and its lock."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from tuner.errors import BadInput
from tuner.record.base import Record, check_format
from tuner.record.json_file import JsonRecord
from tuner.record.model import FORMAT, Frozen, Header, Snapshot
from tuner.record.store import Store, open_store, store_location
from tuner.spec.fields import absolute
from tuner.support.files import check_writable, exists, is_file, remove, slug, to_json, write_text
from tuner.support.redact import redact

Command = Literal["run", "train"]

_OURS = ("best", "best.yaml", "checkpoints", "result.json", "report.html", "spec.json", "study.db", "mlflow.db")


class Owner(Frozen):
    format: int = FORMAT
    command: Command
    name: str
    id: str
    storage: str | None  # None: in this folder


def storage_uri(command: Command) -> str | None:
    return (os.environ.get("TUNER_STORAGE") or None) if command == "run" else None


class Folder:
    def __init__(self, path: str) -> None:
        self.path = Path(absolute(path, Path.cwd()))
        self.best = self.path / "best"
        self.best_spec = self.path / "best.yaml"
        self.result = self.path / "result.json"
        self.report = self.path / "report.html"
        self.trials = self.path / "trials.csv"
        self.progress = self.path / ".progress.json"
        self.spec = self.path / "spec.json"
        self.mlflow = self.path / "mlflow.db"
        self.log = self.path / "tuner.log"
        self.logs = self.path / "logs"
        self.start_weights = self.path / "start-weights"
        self._owner = self.path / "owner.json"
        self._lock = self.path / ".lock"

    @classmethod
    def for_spec(cls, name: str, command: Command, output: str | None) -> Folder:
        return cls(output or f"runs/{slug(name)}{'-train' if command == 'train' else ''}")

    def owner(self) -> Owner | None:
        if not is_file(self._owner):
            return None
        stored = json.loads(self._owner.read_bytes())
        check_format(stored, self.path)
        return Owner.model_validate(stored)

    def check_usable(self, command: Command, name: str) -> None:
        """Refuse a folder in which this command would overwrite something that is not its own."""
        check_writable(self.path, "--output")
        owner = self.owner()
        if owner is None:
            if clashes := [entry for entry in _OURS if exists(self.path / entry)]:
                raise BadInput(
                    f"--output: {self.path} already holds {clashes[0]}, but is not a search. Choose another."
                )
        elif owner.command != command:
            raise BadInput(f"--output: {self.path} belongs to tuner.{owner.command}. Choose another.")
        elif owner.name != name:
            raise BadInput(f"name: {self.path} holds the search {owner.name!r}, not {name!r}. Choose another --output.")
        else:
            self._check_storage(owner)

    def _check_storage(self, owner: Owner) -> None:
        if (owner.storage is None) != (storage_uri(owner.command) is None):
            raise BadInput(f"TUNER_STORAGE: the study of {self.path} is in {owner.storage or 'its own study.db'}")

    def claim(self, command: Command, name: str, search_id: str) -> None:
        uri = storage_uri(command)
        owner = Owner(command=command, name=name, id=search_id, storage=uri and redact(uri))
        write_text(self._owner, to_json(owner.model_dump()))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create and lock the folder. The lock is released when the process ends, even if it is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        with refusing_lock(self._lock, f"{self.path}: another run is already using this folder"):
            for entry in (*_OURS, "owner.json", "train.json", self.trials.name, self.progress.name):
                for leftover in self.path.glob(f".{entry}.*.tmp*"):
                    remove(leftover)
            remove(self.progress)
            yield

    def is_in_use(self) -> bool:
        """Whether a command holds the lock. This check takes it for an instant, and a starting command waits."""
        try:
            with self._lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def record(self, command: Command, name: str) -> Record:
        return self._record(command, name, storage_uri(command))

    def _record(self, command: Command, name: str, uri: str | None) -> Record:
        if command == "train":
            return JsonRecord(self.path / "train.json")
        from tuner.record.study import StudyRecord

        return StudyRecord(name, uri or self.path / "study.db")

    def store(self, header: Header) -> Store:
        return open_store(store_location(header, self.path))

    def read(self) -> Snapshot:
        """The record, for a command that only reads it."""
        owner = self.owner()
        if owner is None:
            raise BadInput(f"{self.path}: is not the output folder of a search")
        if owner.storage:
            self._check_storage(owner)
        snapshot = self._record(owner.command, owner.name, owner.storage and storage_uri(owner.command)).read()
        if snapshot is None:
            raise BadInput(f"{self.path}: nothing is recorded yet")
        return snapshot


@contextmanager
def refusing_lock(path: Path, refusal: str) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(timeout=2)  # a process that was just killed may take a moment to let go
    except Timeout:
        raise BadInput(refusal) from None
    try:
        yield
    finally:
        lock.release()
