"""`${env:NAME}`: a value, or a part of one, from an environment variable."""

from collections.abc import Iterator, Mapping
from typing import Any

from tuner.errors import BadInput
from tuner.support.redact import VARIABLE


def _texts(value: Any, place: str) -> Iterator[tuple[str, str]]:
    """Each text within a value, after its dotted key."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            yield from _texts(item, f"{place}.{key}".lstrip("."))
    elif isinstance(value, str):
        yield place, value


def names_in(value: Any) -> list[str]:
    return [name for _, text in _texts(value, "") for name in VARIABLE.findall(text)]


def read(data: dict[str, Any], environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that a spec names."""
    problems = []
    for place, text in _texts(data, ""):
        if "${env:" in VARIABLE.sub("", text):
            problems.append(f"{place}: write a variable as ${{env:NAME}}, with only letters, digits and _ in its name")
        for name in VARIABLE.findall(text):
            if not environment.get(name):
                state = "empty" if name in environment else "not set"
                problems.append(f"{place}: the environment variable {name} is {state}")
    if problems:
        raise BadInput(*problems)
    return {name: environment[name] for name in names_in(data)}


def substitute(value: Any, variables: Mapping[str, str]) -> Any:
    """Replace each variable by its value. The result is text, which the setting then converts to its own type."""
    if isinstance(value, dict):
        return {key: substitute(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, variables) for item in value]
    return VARIABLE.sub(lambda match: variables[match["name"]], value) if isinstance(value, str) else value
