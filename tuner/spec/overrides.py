"""`--set KEY=VALUE`."""

import copy
from collections.abc import Sequence
from typing import Any

from tuner.errors import BadInput
from tuner.spec.document import parse


def _path(key: str) -> list[str]:
    section, _, rest = key.partition(".")
    if section != "search" or not rest:
        return key.split(".")
    setting, _, end = rest.rpartition(".")  # under `search`, a dotted setting is a single key
    return [section, setting, end] if setting and end in ("low", "high", "log") else [section, rest]


def apply(data: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    data = copy.deepcopy(data)
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not all(key.strip().split(".")):
            raise BadInput(f"--set {override}: write it as KEY=VALUE, such as config.width=0.5")
        try:
            value, problems = parse(text)
            if problems:
                raise BadInput(*problems)
        except BadInput as error:
            raise error.within(f"--set {key}") from None
        *parents, last = _path(key.strip())
        level = data
        for name in parents:
            # A copy, since a YAML alias may share this mapping with another key.
            level[name] = dict(level[name]) if isinstance(level.get(name), dict) else {}
            level = level[name]
        if value is None and parents == ["search"]:
            level.pop(last, None)
        else:
            level[last] = value
    return data
