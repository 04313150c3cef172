"""Sends a script to a cluster, and finds it there."""

import shutil
import sys
from pathlib import Path

from trainables.script import ScriptConfig
from tuner.engine.messages import Outage, PackedConfig
from tuner.engine.outcomes import Interrupt
from tuner.spec.script_files import MAX_BYTES, changed_files, named_paths, read_script
from tuner.support.files import is_file

_MARK = ".script-travelled"


def pack_script(config: ScriptConfig, folder: Path, to: Path) -> list[str]:
    """Copy a script's code, and the small files that its command names. Returns the named paths that are not copied."""
    code = [folder / name for name in read_script(config, folder).digests]
    named = named_paths(config, folder)
    small = [path for path in named if is_file(path) and path.stat().st_size <= MAX_BYTES / len(named)]
    for file in {*code, *small}:
        copy = to / file.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    (to / _MARK).touch()
    relative = (path.relative_to(folder) for path in named)
    return [str(path) for path in relative if not (to / path).exists()]


def _make_runnable(folder: Path, names: list[str]) -> None:
    """Ray's archive drops the execute permission."""
    for file in (folder / name for name in names):
        if file.read_bytes().startswith(b"#!"):
            file.chmod(0o700)


def after_an_edit(files: list[str]) -> Outage:
    """A script reads its files again for each trial, so the search cannot continue with their earlier version."""
    return Outage(f"{', '.join(files)} changed while the search ran. Restore the code, or add --accept-changes.")


def script_folder(packed: PackedConfig) -> Path:
    """The script's own folder, with its data, if this machine has it unchanged. Otherwise the copy that was sent."""
    own, digests = Path(str(packed.folder)), packed.code.digests
    copies = [Path(entry) for entry in sys.path if Path(entry, _MARK).exists()]  # Ray puts its `working_dir` there
    for folder in [own, *copies]:
        if folder.is_dir() and not changed_files(digests, folder):
            if (folder / _MARK).exists():
                _make_runnable(folder, list(digests))
            return folder
    raise Interrupt(after_an_edit(changed_files(digests, own) or [str(own)]))
