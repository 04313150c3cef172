"""The bundled spaces, both as files that a user may edit and as they were released.

`make reference` copies the files into `released.json`. Any difference from that copy is the user's edit.
"""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

from tuner.spec.document import parse

FOLDER = Path(str(files("search_spaces")))


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}


def released(file: str = "released.json") -> dict[str, dict[str, Any]]:
    spaces: dict[str, dict[str, Any]] = json.loads((FOLDER / file).read_bytes())
    return spaces


def with_edits(target: dict[str, Any], original: dict[str, Any], edited: dict[str, Any]) -> dict[str, Any]:
    """`target`, with the changes that turn `original` into `edited`."""
    result = {key: value for key, value in target.items() if key in edited or key not in original}
    for key, value in edited.items():
        if key in original and original[key] == value:
            continue
        if all(isinstance(level.get(key), dict) for level in (target, original, edited)):
            result[key] = with_edits(target[key], original[key], value)
        else:
            result[key] = value
    return result


def as_released() -> str:
    """The text of `released.json`, with one line per space."""
    lines = [f"{json.dumps(name)}: {json.dumps(parse(path.read_bytes())[0])}" for name, path in bundled().items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"
