"""The store in S3-compatible storage. Endpoint and credentials come from boto3's usual variables and files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import boto3
from botocore.config import Config

from tuner.record.store import Store

_MARK = ".complete"  # written last; it also lets a checkpoint without files exist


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
            for file in Path(scratch).rglob("*"):
                if file.is_file():
                    key = self._folder(checkpoint) + file.relative_to(scratch).as_posix()
                    self._client.upload_file(str(file), self._bucket, key)
            self._client.put_object(Bucket=self._bucket, Key=self._folder(checkpoint) + _MARK, Body=b"")

    def _download(self, checkpoint: str, to: Path) -> None:
        prefix = self._folder(checkpoint)
        names = {key.removeprefix(prefix) for key in self._keys(prefix)}
        if _MARK not in names:
            return
        to.mkdir()
        for name in names - {_MARK}:
            file = to / name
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
