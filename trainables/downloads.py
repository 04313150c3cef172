"""Downloads that show their progress, resume after an interruption, and are verified by their hash."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from trainables.cache import cache_root, locked, usual_root
from trainables.notes import progress
from trainables.protocol import SettingError

STALL_SECONDS = 30
PAUSES = (1, 3)  # seconds before each retry; the sequence restarts whenever a try makes progress
_CHUNK_BYTES = 2**16


@dataclass(frozen=True)
class Remote:
    url: str
    name: str  # of the file in the cache
    algorithm: str
    digest: str

    def is_in(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, self.algorithm).hexdigest() == self.digest


def downloads_folder() -> Path:
    return cache_root() / "downloads"


def _places(name: str) -> list[Path]:
    """Where the file may already be. A read-only cache may still contain it."""
    return list(dict.fromkeys([downloads_folder() / name, usual_root() / "downloads" / name]))


def download(remote: Remote) -> Path:
    """The file in the cache. It is downloaded if it is missing or has the wrong hash."""
    if found := next(filter(remote.is_in, _places(remote.name)), None):
        return found
    target = downloads_folder() / remote.name
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.part")
    with locked(target.with_name(f"{target.name}.lock")):
        if remote.is_in(target):
            return target
        if target.exists() and not partial.exists():
            target.rename(partial)  # most often a copy that was cut off
        # Bytes from an earlier attempt may be wrong, so a resumed download gets a second try from the start.
        for _ in range(2 if partial.exists() else 1):
            _complete(remote, partial)
            if remote.is_in(partial):
                return partial.replace(target)
            partial.unlink()
    raise OSError(f"what {remote.url} sent does not have the {remote.algorithm} hash {remote.digest}")


def download_from_hub(repository: str, file: str) -> Path:
    """A large file from Hugging Face, verified by its published hash. The Hub's client cannot resume across runs."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    in_hub_cache = try_to_load_from_cache(repository, file)
    if isinstance(in_hub_cache, str):
        return Path(in_hub_cache)
    name = f"{repository}/{file}".replace("/", "--")
    if ours := next(filter(Path.is_file, _places(name)), None):
        return ours
    about = get_hf_file_metadata(hf_hub_url(repository, file), timeout=STALL_SECONDS)
    return download(Remote(about.location, name, "sha256", str(about.etag)))


def _complete(remote: Remote, partial: Path) -> None:
    partial.touch()
    pauses, most = iter(PAUSES), partial.stat().st_size
    while True:
        try:
            return _append(remote, partial)
        except requests.RequestException as error:
            if partial.stat().st_size > most:
                pauses, most = iter(PAUSES), partial.stat().st_size
            is_final = error.response is not None and error.response.status_code < 500
            pause = next(pauses, None)
            if is_final or pause is None:
                raise
        time.sleep(pause)


def _append(remote: Remote, partial: Path) -> None:
    have = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(remote.url, headers=headers, stream=True, timeout=STALL_SECONDS) as response:
        if response.status_code == requests.codes.range_not_satisfiable:
            return  # nothing is missing
        response.raise_for_status()
        if response.status_code != requests.codes.partial_content:
            have = 0  # the server cannot resume
        length = response.headers.get("Content-Length")
        total = have + int(length) if length else None
        shown = progress(f"Downloading {remote.name}", initial=have, total=total, unit="B", unit_scale=True)
        with shown, partial.open("ab" if have else "wb") as file:
            for chunk in response.iter_content(_CHUNK_BYTES):
                shown.update(file.write(chunk))


@contextmanager
def getting(key: str, what: str, way_out: str) -> Iterator[None]:
    """Turns any failure into a `SettingError` for the setting `key`."""
    try:
        yield
    except SettingError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise SettingError(key, f"cannot get {what}: {cause}. {way_out}") from error
