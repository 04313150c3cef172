"""Which files a script consists of: to notice an edit, and to send them to a cluster."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from pathlib import Path

from trainables.script import ScriptConfig
from tuner.errors import BadInput
from tuner.spec.code import Code, digest, imported_names, read_code, source_file
from tuner.support.files import exists, files_in, is_file, is_folder

MAX_FILES, MAX_BYTES = 1000, 50 * 10**6
_CODE = (".py", ".sh", ".r", ".jl", ".lua", ".js", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin")
_MODULE = re.compile(r"\w+(\.\w+)*")


def _within(folder: Path, name: str) -> Path | None:
    path = Path(os.path.normpath(folder / name))
    is_inside = path != folder and path.is_relative_to(folder)
    return path if is_inside and exists(path) else None


def _named(words: list[str], folder: Path) -> list[Path]:
    paths = (_within(folder, name) for word in words for name in (word, word.partition("=")[2]))
    return [path for path in dict.fromkeys(paths) if path]


def named_paths(config: ScriptConfig, folder: Path) -> list[Path]:
    """The files and folders within `folder` that the command line names."""
    return _named(config.words("/"), folder)


def _is_code(path: Path) -> bool:
    """Only code counts as part of a script. Any other file that its command names may be an output."""
    if not is_file(path):
        return False
    if path.suffix.lower() in _CODE or (path.suffix == ".json" and "conf" in path.name):
        return True
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _modules(name: str, root: Path) -> set[Path]:
    return {root / file for file in read_code(name, root).digests}


def _reached(words: list[str], folder: Path, found: set[Path]) -> None:
    """Adds the code that the words name, and what that imports or runs in turn."""
    for option, module in pairwise(words):
        if option == "-m" and _MODULE.fullmatch(module):
            found |= _modules(f"{module}.__main__" if source_file(folder, f"{module}.__main__") else module, folder)
    for path in _named(words, folder):
        if path in found or not _is_code(path):
            continue
        found.add(path)
        source = path.read_bytes()
        if path.suffix == ".py" or re.match(rb"#!.*python", source):
            for name in imported_names(source, ""):
                found |= _modules(name, path.parent) or _modules(name, folder)
        elif path.suffix == ".sh" or source.startswith(b"#!"):
            _reached(re.findall(r"[\w./=-]+", os.fsdecode(source)), folder, found)


def _listed(config: ScriptConfig, folder: Path) -> Iterator[Path]:
    for name in config.files:
        path = _within(folder, name)
        if path is None:
            raise BadInput(f"config.files: {name} is not within {folder}")
        inside = files_in(path) if is_folder(path) else [path]
        yield from (file for file in inside if is_file(file) and "__pycache__" not in file.parts)


def read_script(config: ScriptConfig, folder: Path) -> Code:
    files = set(islice(_listed(config, folder), MAX_FILES + 1))
    if len(files) > MAX_FILES or sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise BadInput(
            f"config.files: is above the limit of {MAX_FILES:,} files or {MAX_BYTES // 10**6} MB. It is for code: put "
            "data where each node can read it."
        )
    reached: set[Path] = set()
    _reached(config.words("/"), folder, reached)
    return Code(digests={file.relative_to(folder).as_posix(): digest(file.read_bytes()) for file in files | reached})


def changed_files(digests: Mapping[str, str], folder: Path) -> list[str]:
    """The files of `digests` that are missing in `folder`, or have other content."""
    present = {name: digest((folder / name).read_bytes()) for name in digests if is_file(folder / name)}
    return sorted(name for name in digests if present.get(name) != digests[name])
