"""Finds the files of the user's own trainer, and makes all workers of a command import the same version of them."""

import ast
import errno
import hashlib
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader, all_suffixes
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType

from tuner.errors import Unreadable
from tuner.spec.trainers import is_installed
from tuner.support.files import is_file

OUR_PACKAGES = ("tuner", "trainables", "search_spaces")


@dataclass(frozen=True)
class Code:
    sources: dict[str, bytes] = field(default_factory=dict)  # by module
    digests: dict[str, str] = field(default_factory=dict)  # by file


def digest(source: bytes) -> str:
    lines = b"\n".join(source.removeprefix(BOM_UTF8).splitlines())  # ignore Windows line ends and BOM
    return hashlib.sha256(lines).hexdigest()[:16]


def imported_names(source: bytes, package: str) -> Iterator[str]:
    """Every imported name that may be a module, including imports inside functions."""
    with suppress(SyntaxError, ValueError):  # the worker reports it on import
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    module = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{module}.{alias.name}" for alias in node.names)


def source_file(root: Path, module: str) -> Path | None:
    path = root.joinpath(*module.split("."))
    for file in (path / "__init__.py", path.with_name(f"{path.name}.py")):
        if is_file(file):
            return file
    return None


def is_users_package(path: Path) -> bool:
    """Python cannot import from a folder that it may not open, such as lost+found, so that one is no package."""
    if path.name in OUR_PACKAGES:
        return False
    try:
        return any(is_file(path / f"__init__{suffix}") for suffix in all_suffixes())
    except Unreadable as error:
        if error.errno == errno.EACCES:
            return False
        raise


def read_code(main: str, root: Path) -> Code:
    """The module `main` and the modules under `root` that it imports, directly or indirectly."""
    code = Code()
    pending, seen = [main], set()
    while pending:
        module = pending.pop()
        top = module.partition(".")[0]
        # The root of an installed trainer also holds every other library.
        is_library = is_installed(root) and top != main.partition(".")[0]
        if not module or module in seen or is_library or top in OUR_PACKAGES:
            continue
        seen.add(module)
        parent = module.rpartition(".")[0]
        pending.append(parent)
        if file := source_file(root, module):
            source = code.sources[module] = file.read_bytes()
            code.digests[file.relative_to(root).as_posix()] = digest(source)
            pending += imported_names(source, module if file.name == "__init__.py" else parent)
    return code


class _PinnedLoader(SourceFileLoader):
    source: bytes

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)


class _PinnedFinder:
    def __init__(self, sources: dict[str, bytes]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._sources else None
        if spec and spec.origin:
            spec.loader = loader = _PinnedLoader(name, spec.origin)
            loader.source = self._sources[name]
        return spec


def pin(sources: dict[str, bytes]) -> None:
    """Import these modules from the given text, so that saving a file while the search runs changes no worker."""
    sys.meta_path.insert(0, _PinnedFinder(sources))
