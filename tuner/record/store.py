"""Where checkpoints and pictures lie: a folder, or S3-compatible storage."""

import hashlib
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from uuid import uuid4

from tuner.files import flush, remove, replacing, slug
from tuner.record.model import Header


def checkpoint_name(trial_key: str, step: int) -> str:
    """Never the same twice: a worker that outlives its driver must not write into a later worker's checkpoint."""
    return f"{trial_key}_step-{step}_{uuid4().hex[:8]}"


def checkpoint_origin(name: str) -> tuple[str, int] | None:
    """The trial's key and the step, unless `name` is not one of ours."""
    trial_key, _, rest = name.partition("_step-")
    step = rest.partition("_")[0]
    return (trial_key, int(step)) if step.isdecimal() else None


class Store(ABC):
    @abstractmethod
    def writing(self, checkpoint: str) -> AbstractContextManager[Path]:
        """An empty folder, whose content is safely stored when the block ends."""

    @abstractmethod
    def fetch(self, checkpoint: str, to: Path) -> None:
        """Copy a checkpoint to a new folder."""

    @abstractmethod
    def checkpoints(self) -> list[str]: ...

    @abstractmethod
    def delete(self, checkpoint: str) -> None: ...

    @abstractmethod
    def picture(self, file: str) -> bytes: ...

    @abstractmethod
    def _put_picture(self, file: str, png: bytes) -> None: ...

    @contextmanager
    def reading(self, checkpoint: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            self.fetch(checkpoint, Path(scratch, "checkpoint"))
            yield Path(scratch, "checkpoint")

    def add_picture(self, png: bytes) -> str:
        """Named by its content, so a picture that never changes is stored once."""
        file = f"{hashlib.sha256(png).hexdigest()[:24]}.png"
        self._put_picture(file, png)
        return file


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self._checkpoints = root / "checkpoints"
        self._pictures = root / "pictures"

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

    def fetch(self, checkpoint: str, to: Path) -> None:
        shutil.copytree(self._checkpoints / checkpoint, to)

    def checkpoints(self) -> list[str]:
        return [path.name for path in self._checkpoints.glob("*")]

    def delete(self, checkpoint: str) -> None:
        remove(self._checkpoints / checkpoint)

    def picture(self, file: str) -> bytes:
        return (self._pictures / Path(file).name).read_bytes()

    def _put_picture(self, file: str, png: bytes) -> None:
        if not (self._pictures / file).exists():
            self._pictures.mkdir(parents=True, exist_ok=True)
            with replacing(self._pictures / file) as draft:
                draft.write_bytes(png)


def store_location(header: Header, output: Path) -> str:
    """Searches that share a bucket or folder each get their own part of it."""
    if header.checkpoints is None:
        return str(output)
    return f"{header.checkpoints.rstrip('/')}/{slug(header.spec.name)}-{header.id}"


def open_store(location: str) -> Store:
    if location.startswith("s3://"):
        from tuner.record.s3 import S3Store

        return S3Store(location)
    return FolderStore(Path(location))
