"""Decides whether the code that an output folder's spec names may run.

The folder may come from anyone, so the user must have run that code before, or pass `--trust-code`.
"""

import hashlib
import json
import shlex
import sys
from contextlib import suppress
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_state_path

from trainables.script import ScriptConfig
from tuner.errors import BadInput
from tuner.spec.code import is_users_package, pin, read_code, source_file
from tuner.spec.script_files import read_script
from tuner.spec.trainers import is_installed, split_name
from tuner.support.files import entries, exists, is_file


def came_with_a_folder(spec: Path) -> bool:
    """Whether the file is one that a search writes into its output folder."""
    if spec.name not in ("best.yaml", "spec.json"):
        return False
    return exists(spec.parent / "owner.json") or exists(spec.parent / "best")


def _root(module: str, folder: str) -> Path | None:
    """Where the module would be imported from, found without running any of it."""
    roots = [Path(entry).absolute() for entry in [folder, *sys.path]]
    with suppress(ImportError, ValueError):  # an editable install is not on the path
        found = find_spec(module.partition(".")[0])
        if found and found.submodule_search_locations:
            roots += [Path(package).parent for package in found.submodule_search_locations]
    return next((root for root in roots if source_file(root, module)), None)


def _modules(folder: Path) -> list[Path]:
    """The modules in a folder and its packages. Any of them could be imported in place of a library."""
    files = []
    for path in entries(folder):
        if path.name.endswith(tuple(all_suffixes())) and is_file(path):
            files.append(path)
        elif is_users_package(path):
            files += _modules(path)
    return files


def _entry(*facts: object) -> Path:
    name = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
    return user_state_path("gan-tuner") / "trusted" / name


def _by_place(trainer: str, root: Path, digests: dict[str, str]) -> Path:
    """The entry that trusts the trainer's own files in this folder. Other files there may change."""
    return _entry(trainer, str(root.resolve()), digests)


def _by_content(trainer: str, root: Path, digests: dict[str, str]) -> Path:
    """The entry that trusts all the code in a folder, wherever the folder is moved."""
    files = [] if is_installed(root) else _modules(root)
    beside = {file.relative_to(root).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    return _entry(trainer, digests, beside)


def _record(entry: Path) -> None:
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    entry.touch()


def remember_own(trainer: str, root: Path, digests: dict[str, str]) -> None:
    """Trust a trainer that the user's own spec names. A read-only home folder must not stop the search."""
    with suppress(OSError):
        _record(_by_place(trainer, root, digests))
        _record(_by_content(trainer, root, digests))


def remember_script(config: ScriptConfig, folder: Path, digests: dict[str, str]) -> None:
    with suppress(OSError):
        _record(_by_place(shlex.join(config.command), folder, digests))


def admit_script(config: ScriptConfig, folder: Path) -> None:
    """Refuse a script that was not run in this same folder. A command can run any file, so a digest is not enough."""
    command = shlex.join(config.command)
    if not _by_place(command, folder, read_script(config, folder).digests).exists():
        shown = repr(" ".join(config.command))  # escapes terminal control characters
        raise BadInput(
            f"config.command: would run {shown} in {folder}, which you have not run there in this form. It can do "
            "anything that you can. If you trust it, its arguments and the files there, add --trust-code."
        )


def admit(trainer: str, folder: str, trust_code: bool) -> str:
    """Refuses code that is not trusted, before any of it runs. Returns the folder to import it from."""
    module, _ = split_name(trainer)
    root = _root(module, folder)
    if root is None:
        if trust_code:
            return folder
        raise BadInput(
            f"trainer: {module}.py is not in {folder}, and not installed. Name its folder with --set trainer_path=..., "
            "and add --trust-code if you have not run it here before."
        )
    code = read_code(module, root)
    if trust_code:
        with suppress(OSError):
            _record(_by_content(trainer, root, code.digests))
    elif not any(entry(trainer, root, code.digests).exists() for entry in (_by_place, _by_content)):
        raise BadInput(
            f"trainer: would run the Python code in {source_file(root, module)}, which you have not run here in this "
            "form. It can do anything that you can. If you trust it and the files beside it, add --trust-code."
        )
    pin(code.sources)  # otherwise a compiled copy in __pycache__ could run in place of the text that was checked
    return str(root)
