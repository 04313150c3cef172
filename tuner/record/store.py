"""Where checkpoints and pictures are stored: a folder, or S3-compatible storage."""

import hashlib
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tuner.record.model import Evaluation, Header
from tuner.support.files import (
    Changes,
    copy_folder,
    entries,
    files_in,
    flush,
    is_file,
    is_folder,
    remove,
    replacing,
    slug,
)


def checksums(folder: Path) -> dict[str, str]:
    """The checksum of each file in a checkpoint, by relative path."""
    found = {}
    for path in files_in(folder):
        with path.open("rb") as file:
            found[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return found


def is_intact(folder: Path, expected: dict[str, str] | None) -> bool:
    """Whether the expected files are unchanged. Extra files are allowed: a file manager may have left them."""
    return is_folder(folder) and (expected is None or expected.items() <= checksums(folder).items())


class Damaged(Exception):
    """A checkpoint is missing, or is not as it was saved."""


@dataclass(frozen=True)
class Workspace:
    """A checkpoint that a script keeps writing to."""

    folder: Path
    journal: Path  # what the script has reported, which may be more than is recorded yet
    save: Callable[[], None]  # stores the present state of both durably


class Store(ABC):
    @abstractmethod
    def working(self, checkpoint: str, is_new: bool) -> AbstractContextManager[Workspace]:
        """Open a checkpoint for a script to write to. Raises `Damaged` if it is missing, unless `is_new`."""

    @abstractmethod
    def writing(self, checkpoint: str) -> AbstractContextManager[Path]:
        """An empty folder, whose content is safely stored when the block ends."""

    @abstractmethod
    def _download(self, checkpoint: str, to: Path) -> None:
        """Copy a checkpoint to `to`. If there is no such checkpoint, `to` is not created."""

    @abstractmethod
    def exists(self) -> bool:
        """False if the whole store is missing, as on a drive that is not mounted."""

    @abstractmethod
    def checkpoints(self) -> list[str]: ...

    @abstractmethod
    def delete(self, checkpoint: str) -> None: ...

    @abstractmethod
    def picture(self, file: str) -> bytes | None:
        """The PNG, or None if it has been deleted."""

    @abstractmethod
    def _put_picture(self, file: str, png: bytes) -> None: ...

    def fetch(self, evaluation: Evaluation, to: Path) -> None:
        """Copy an evaluation's checkpoint to a new folder. Raises `Damaged`."""
        self._download(evaluation.checkpoint, to)
        if not is_intact(to, evaluation.checksums):
            raise Damaged(f"the checkpoint {evaluation.checkpoint} is {'damaged' if to.exists() else 'missing'}")

    @contextmanager
    def reading(self, evaluation: Evaluation) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            self.fetch(evaluation, Path(scratch, "checkpoint"))
            yield Path(scratch, "checkpoint")

    def add_picture(self, png: bytes) -> str:
        """Store a picture and return its file name. That is a hash, so an unchanged picture is stored once."""
        file = f"{hashlib.sha256(png).hexdigest()[:24]}.png"
        self._put_picture(file, png)
        return file


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self._checkpoints = root / "checkpoints"
        self._pictures = root / "pictures"
        self._journals = root / "journals"

    @contextmanager
    def working(self, checkpoint: str, is_new: bool) -> Iterator[Workspace]:
        folder, journal = self._checkpoints / checkpoint, self._journals / checkpoint
        if is_new:
            folder.mkdir(parents=True)
        elif not is_folder(folder):
            raise Damaged(f"the checkpoint {checkpoint} is missing")
        self._journals.mkdir(exist_ok=True)
        journal.touch()
        changes = Changes(folder)

        def save() -> None:
            written, _ = changes.since_last_look()
            for file in [*written, folder, self._checkpoints, journal]:
                with suppress(FileNotFoundError):  # the script has removed it meanwhile
                    flush(file)

        yield Workspace(folder, journal, save)

    @contextmanager
    def writing(self, checkpoint: str) -> Iterator[Path]:
        folder = self._checkpoints / checkpoint
        folder.mkdir(parents=True)
        try:
            yield folder
            flush(*folder.rglob("*"), folder, self._checkpoints)
        except BaseException:
            remove(folder)
            raise

    def _download(self, checkpoint: str, to: Path) -> None:
        if is_folder(self._checkpoints / checkpoint):
            copy_folder(self._checkpoints / checkpoint, to)

    def exists(self) -> bool:
        return is_folder(self._checkpoints.parent)

    def checkpoints(self) -> list[str]:
        return [path.name for path in entries(self._checkpoints)]

    def delete(self, checkpoint: str) -> None:
        remove(self._journals / checkpoint)
        remove(self._checkpoints / checkpoint)

    def picture(self, file: str) -> bytes | None:
        path = self._pictures / Path(file).name
        return path.read_bytes() if is_file(path) else None

    def _put_picture(self, file: str, png: bytes) -> None:
        if not (self._pictures / file).exists():
            self._pictures.mkdir(parents=True, exist_ok=True)
            with replacing(self._pictures / file) as draft:
                draft.write_bytes(png)


def store_location(header: Header, output: Path) -> str:
    """Searches that share a bucket or folder each get their own part of it."""
    if header.checkpoints is None:
        return str(output)
    return f"{header.checkpoints.rstrip('/')}/{slug(header.spec.name)}-{slug(header.id)}"


def open_store(location: str) -> Store:
    if location.startswith("s3://"):
        from tuner.record.s3 import S3Store

        return S3Store(location)
    return FolderStore(Path(location))
