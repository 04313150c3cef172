"""Image files in a zip or tar archive. They are read without unpacking, and numbered as in the unpacked folder."""

import io
import json
import lzma
import os
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from compression.zstd import ZstdError
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from trainables.cache import cached
from trainables.data.files import Stored
from trainables.data.sources.base import (
    Classes,
    Originals,
    Source,
    cache_key,
    classes_by_folder,
    fingerprint,
    is_hidden,
    is_image,
    kind_of_file,
    reading,
    train_and_held_out,
)
from trainables.data.sources.spans import Spans, gather
from trainables.notes import progress
from trainables.protocol import SettingError

MOST_MEMBERS = 2_000_000
MOST_BYTES = 256 * 2**30  # of all members, unpacked
MOST_FILE_BYTES = 256 * 2**20  # of one image file, which is held in memory
_BAD_COMPRESSION = (zlib.error, lzma.LZMAError, ZstdError)
# zipfile raises RuntimeError for a password, and for a compression that it lacks.
ZIP_DAMAGE = (zipfile.BadZipFile, RuntimeError, *_BAD_COMPRESSION)
_TAR_DAMAGE = (tarfile.TarError, *_BAD_COMPRESSION)
_ENCRYPTED, _UTF_8_NAME = 0x1, 0x800  # flags of a zip's member
_MOST_LINKS_IN_A_ROW = 8
_MOST_PADDING = 2**24  # zeros after the end of a tar


class Member(NamedTuple):
    name: str
    position: int  # in a zip its number, and in a tar its first byte; -1 if it has no content
    size: int


def check_limits(path: Path, members: int, size: int) -> None:
    if members > MOST_MEMBERS:
        raise SettingError("data", f"{path} has more than {MOST_MEMBERS:,} members. Unpack it, and give the folder.")
    if size > MOST_BYTES:
        raise SettingError("data", f"{path} is too large: it unpacks to more than {MOST_BYTES // 2**30} GB")


class Archive(Source):
    """The members below `prefix`."""

    def __init__(self, path: Path, members: list[Member], prefix: str) -> None:
        self.path, self.prefix, self._all = path, prefix, members
        self.members, skipped = [], Counter[str]()
        for member in members:
            if not member.name.startswith(prefix):
                continue
            if any(map(is_hidden, member.name[len(prefix) :].split("/"))):
                skipped["hidden"] += 1
            elif is_image(member.name):
                self.members.append(self._checked(member))
            else:
                skipped[kind_of_file(member.name) if member.position >= 0 else "links"] += 1
        super().__init__(f"{path}/{prefix}".rstrip("/"), [str(path)], len(self.members))
        self.skipped = skipped

    def _checked(self, member: Member) -> Member:
        name = f"{self.path}/{member.name}"
        if member.position < 0:
            raise SettingError("data", f"{name} is a link or a special file, and its image is not in the archive")
        if member.size > MOST_FILE_BYTES:
            limit = f"{MOST_FILE_BYTES // 2**20} MB"
            raise SettingError("data", f"the image {name} is too large for an archive: over {limit}. Unpack it.")
        return member

    @classmethod
    def of(cls, path: Path, members: list[Member]) -> Self:
        """The whole archive. Names are relative to the folder that contains all the images, if there is one."""
        members = sorted({member.name: member for member in members}.values())  # of duplicates, the last one counts
        whole = cls(path, members, "")
        folders = {posixpath.dirname(member.name) for member in whole.members}
        whole.prefix = posixpath.join(posixpath.commonpath(list(folders) or [""]), "")
        return whole

    @property
    def names(self) -> list[str]:
        return [member.name[len(self.prefix) :] for member in self.members]

    @property
    def order(self) -> NDArray[np.int64]:
        return np.argsort([member.position for member in self.members], kind="stable")

    def classes(self) -> Classes:
        return classes_by_folder(self.place, self.names)

    def divided(self) -> tuple[Source, Source] | None:
        folders = train_and_held_out(sorted({name.partition("/")[0] for name in self.names}))
        if not folders:
            return None
        train, held_out = (type(self)(self.path, self._all, f"{self.prefix}{folder}/") for folder in folders)
        return train, held_out

    def _in_order(self) -> Iterator[tuple[str, Member]]:
        start = str(self.path)
        return ((f"{start}/{self.members[index].name}", self.members[index]) for index in self.order)


def _plain_name(name: str) -> str:
    """Without a leading "./", "../" or "/"."""
    return posixpath.normpath(f"/{name}").lstrip("/")


def _listed_once(path: Path, list_members: Callable[[Path], list[Member]]) -> list[Member]:
    """The members, from the cache if possible, because listing a compressed tar reads all of it."""

    def fill(entry: Path) -> None:
        (entry / "members.json").write_text(json.dumps(list_members(path)))

    entry = cached(f"images/{cache_key(path)}-members", fingerprint([str(path)]), fill)
    return [Member(*member) for member in json.loads((entry / "members.json").read_bytes())]


def open_zip(path: Path) -> Zip:
    return Zip.of(path, _listed_once(path, _list_zip))


def _list_zip(path: Path) -> list[Member]:
    with reading(path, *ZIP_DAMAGE), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    check_limits(path, len(entries), sum(entry.file_size for entry in entries))
    members = []
    for number, entry in enumerate(entries):
        # macOS writes UTF-8 without saying so, and PowerShell writes backslashes.
        name = entry.orig_filename
        if not entry.flag_bits & _UTF_8_NAME:
            name = os.fsdecode(name.encode("cp437"))
        name = name.replace("\\", "/")
        if not name.endswith("/"):
            is_link = stat.S_ISLNK(entry.external_attr >> 16)
            members.append(Member(_plain_name(name), -1 if is_link else number, entry.file_size))
    return members


@lru_cache(maxsize=2)
def _opened_zip(path: Path, version: str, process: int) -> zipfile.ZipFile:
    """Opened once per process, because forked processes would share one position in the file."""
    return zipfile.ZipFile(path)


@dataclass(frozen=True, eq=False)
class _Zipped:
    path: Path
    version: str
    numbers: NDArray[np.int64]

    def __getitem__(self, index: int) -> Stored:
        with reading(self.path, *ZIP_DAMAGE):
            archive = _opened_zip(self.path, self.version, os.getpid())
            entry = archive.infolist()[self.numbers[index]]
            return Stored(f"{self.path}/{entry.filename}", archive.read(entry))


class Zip(Archive):
    def stream(self) -> Iterator[Stored]:
        with reading(self.path, *ZIP_DAMAGE), zipfile.ZipFile(self.path) as archive:
            entries = archive.infolist()
            for name, member in self._in_order():
                if entries[member.position].flag_bits & _ENCRYPTED:
                    raise ValueError("it is protected by a password")
                yield Stored(name, archive.read(entries[member.position]))

    def originals(self) -> Originals:
        return _Zipped(self.path, self.version, np.array([member.position for member in self.members]))


def open_tar(path: Path) -> Tar:
    return Tar.of(path, _listed_once(path, _list_tar))


def _list_tar(path: Path) -> list[Member]:
    members: dict[str, Member] = {}
    links: dict[str, str] = {}
    count = size = 0
    with reading(path, *_TAR_DAMAGE), tarfile.open(path) as archive:
        for entry in progress(f"Listing {path}", iterable=iter(archive.next, None), delay=2, leave=False):
            archive.members.clear()  # type: ignore[attr-defined]  # or it keeps a kilobyte for each
            count, size = count + 1, size + entry.size
            check_limits(path, count, size)
            name = _plain_name(entry.name)
            if entry.issym() or entry.islnk():
                relative_to = posixpath.dirname(name) if entry.issym() else ""
                links[name] = _plain_name(posixpath.join(relative_to, entry.linkname))
            if not entry.isdir():
                is_plain = entry.isreg() and not entry.issparse()
                members[name] = Member(name, entry.offset_data if is_plain else -1, entry.size)
        _check_end(archive)
    for name, target in links.items():
        for _ in range(_MOST_LINKS_IN_A_ROW):
            target = links.get(target, target)
        if target in members and members[name].position < 0:
            members[name] = members[target]._replace(name=name)
    return list(members.values())


def _check_end(archive: tarfile.TarFile) -> None:
    """tarfile treats a damaged or missing header as the end, and would silently drop all later members."""
    stream = archive.fileobj
    assert stream
    if stream.tell() < archive.offset + tarfile.BLOCKSIZE:
        raise ValueError("it is cut off")
    padding = stream.read(_MOST_PADDING)
    if padding.strip(b"\0") or stream.read(1):
        raise ValueError("it is damaged, or several archives joined")


class Tar(Archive):
    def stream(self) -> Iterator[Stored]:
        with reading(self.path, *_TAR_DAMAGE), tarfile.open(self.path) as archive:
            stream, position, content = archive.fileobj, -1, b""
            assert stream
            for name, member in self._in_order():
                # A link has its target's position. Seeking back would decompress from the start again.
                if member.position != position:
                    position = member.position
                    stream.seek(position)
                    content = stream.read(member.size)
                yield Stored(name, content)

    def originals(self) -> Originals:
        with reading(self.path, *_TAR_DAMAGE), tarfile.open(self.path) as archive:
            is_compressed = not isinstance(archive.fileobj, io.BufferedReader)
        spans = np.array([(member.position, member.size) for member in self.members])
        return gather(self, int(spans[:, 1].sum())) if is_compressed else Spans(self.place, self.path, spans)
