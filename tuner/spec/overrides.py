"""`--set KEY=VALUE`."""

import copy
from collections.abc import Sequence
from typing import Any

from tuner.errors import BadInput
from tuner.spec.document import parse
from tuner.spec.space import Range, Values


def _path(key: str, data: dict[str, Any]) -> list[str]:
    section, _, rest = key.partition(".")
    if section != "search" or not rest:
        return key.split(".")
    # Under `search`, a dotted setting is a single key.
    setting, when, other = rest.partition(".when.")
    if when:
        return [section, setting, "when", other]
    setting, _, end = rest.rpartition(".")
    # A nested setting may itself be called `step` or `values`.
    is_searched = isinstance(data.get("search"), dict) and setting in data["search"]
    is_part = end in ("low", "high", "log") or (is_searched and end in Range.model_fields | Values.model_fields)
    return [section, setting, end] if setting and is_part else [section, rest]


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
        *parents, last = _path(key.strip(), data)
        level = data
        for name in parents:
            if isinstance(level.get(name), list) and (last == "values" or "when" in (last, *parents)):
                level[name] = {"values": level[name]}
            # A copy, since a YAML alias may share this mapping with another key.
            level[name] = dict(level[name]) if isinstance(level.get(name), dict) else {}
            level = level[name]
        if value is None and parents == ["search"]:
            level.pop(last, None)
        else:
            level[last] = value
    return data
