"""The store in S3-compatible storage. Endpoint and credentials come from boto3's usual variables and files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
from botocore.config import Config
from filelock import FileLock

from tuner.record.store import Damaged, Store, Workspace
from tuner.support.files import Changes, files_in, is_folder

_MARK = ".complete"  # written last. It lets a checkpoint without files exist, and holds a script's journal
_SCRATCH = "tuner-output-"
_NOT_THE_MARK = ".complete~own"  # a user's file that has the mark's name


def _name(file: Path, folder: Path | str) -> str:
    name = file.relative_to(folder).as_posix()
    return _NOT_THE_MARK if name == _MARK else name


@contextmanager
def _scratch() -> Iterator[str]:
    """A temporary folder for a script's output. It first removes those that killed workers have left behind."""
    for output in Path(tempfile.gettempdir()).glob(f"{_SCRATCH}*/output"):
        with suppress(OSError):  # the lock raises while it is held
            if output.parent.lstat().st_uid == os.getuid():
                with FileLock(output.with_name("lock"), timeout=0):
                    shutil.rmtree(output.parent)
    folder = tempfile.TemporaryDirectory(prefix=_SCRATCH, ignore_cleanup_errors=True)
    with folder as scratch, FileLock(Path(scratch, "lock")):
        yield scratch


class S3Store(Store):
    def __init__(self, uri: str) -> None:
        self._bucket, _, prefix = uri.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        config = Config(connect_timeout=10, retries={"mode": "standard", "max_attempts": 6})
        self._client = boto3.Session().client("s3", config=config)

    def _folder(self, checkpoint: str) -> str:
        return f"{self._prefix}checkpoints/{checkpoint}/"

    def _keys(self, prefix: str) -> list[str]:
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    @contextmanager
    def writing(self, checkpoint: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
            for file in files_in(Path(scratch)):
                self._client.upload_file(str(file), self._bucket, self._folder(checkpoint) + _name(file, scratch))
            self._client.put_object(Bucket=self._bucket, Key=self._folder(checkpoint) + _MARK, Body=b"")

    @contextmanager
    def working(self, checkpoint: str, is_new: bool) -> Iterator[Workspace]:
        prefix = self._folder(checkpoint)
        with _scratch() as scratch:
            folder, journal, copy = Path(scratch, "output"), Path(scratch, "journal"), Path(scratch, "copy")
            if is_new:
                folder.mkdir()
                journal.touch()
            else:
                self._download(checkpoint, folder)
                if not is_folder(folder):
                    raise Damaged(f"the checkpoint {checkpoint} is missing")
                self._client.download_file(self._bucket, prefix + _MARK, str(journal))
            changes = Changes(folder)

            def save() -> None:
                written, removed = changes.since_last_look()
                for file in written:
                    with suppress(FileNotFoundError):  # the script has removed it meanwhile
                        shutil.copyfile(file, copy)  # an upload fails if its file changes
                        self._client.upload_file(str(copy), self._bucket, prefix + _name(file, folder))
                # After the files, so that it holds every value that a script which resumes from them would skip.
                self._client.put_object(Bucket=self._bucket, Key=prefix + _MARK, Body=journal.read_bytes())
                for file in removed:
                    self._client.delete_object(Bucket=self._bucket, Key=prefix + _name(file, folder))

            yield Workspace(folder, journal, save)

    def _download(self, checkpoint: str, to: Path) -> None:
        prefix = self._folder(checkpoint)
        names = {key.removeprefix(prefix) for key in self._keys(prefix)}
        if _MARK not in names:
            return
        to.mkdir()
        for name in names - {_MARK}:
            file = to / (_MARK if name == _NOT_THE_MARK else name)
            if not file.resolve().is_relative_to(to.resolve()):
                raise OSError(f"s3://{self._bucket}/{prefix}{name} points outside its checkpoint")
            file.parent.mkdir(parents=True, exist_ok=True)
            self._client.download_file(self._bucket, prefix + name, str(file))

    def exists(self) -> bool:
        return True  # a bucket that is out of reach raises an error

    def checkpoints(self) -> list[str]:
        prefix = f"{self._prefix}checkpoints/"
        return sorted({key.removeprefix(prefix).partition("/")[0] for key in self._keys(prefix)})

    def delete(self, checkpoint: str) -> None:
        for key in self._keys(self._folder(checkpoint)):
            self._client.delete_object(Bucket=self._bucket, Key=key)

    def picture(self, file: str) -> bytes | None:
        try:
            stored = self._client.get_object(Bucket=self._bucket, Key=f"{self._prefix}pictures/{file}")
        except self._client.exceptions.NoSuchKey:
            return None
        return bytes(stored["Body"].read())

    def _put_picture(self, file: str, png: bytes) -> None:
        self._client.put_object(Bucket=self._bucket, Key=f"{self._prefix}pictures/{file}", Body=png)
