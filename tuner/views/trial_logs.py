"""`logs/`: what each trial's trainer has printed."""

from contextlib import suppress

from tuner.record.folder import Folder
from tuner.support.redact import redact

MAX_BYTES = 10 * 2**20


def append(folder: Folder, name: str, text: str) -> None:
    """A full log is renamed to `<name>.log.1`, which replaces any older one."""
    if not text:
        return
    path = folder.logs / f"{name}.log"
    with suppress(OSError):  # a full disk is reported when the record or a checkpoint is written
        folder.logs.mkdir(exist_ok=True)
        if path.exists() and path.stat().st_size > MAX_BYTES:
            path.replace(path.with_suffix(".log.1"))
        with path.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(redact(text))
