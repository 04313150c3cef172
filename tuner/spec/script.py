"""Reads and checks a spec with `trainer: script`. No class declares a script's arguments, so they are inferred."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from trainables.script import ScriptConfig, command
from tuner.spec.model import Spec
from tuner.spec.space import Range
from tuner.support.files import exists, is_file
from tuner.support.redact import VARIABLE

ARGUMENT = "args."


def _as_text(value: Any) -> Any:
    """YAML reads an unquoted {seed} as a mapping."""
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, dict) and list(value.values()) == [None]:
        text = f"{{{next(iter(value))}}}"
        return text if command.PLACEHOLDER.fullmatch(text) else value
    return value


def _dotted(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, given in values.items():
        key, value = f"{prefix}{name}", _as_text(given)
        if isinstance(value, dict) and f"{key}.".startswith(ARGUMENT):
            yield from _dotted(value, f"{key}.")
        else:
            yield key, value


def normalise(data: dict[str, Any]) -> dict[str, Any]:
    """Give each argument a dotted key, and split the command into words, so that a variable's value stays one word."""
    data = dict(data)
    if isinstance(data.get("config"), dict):
        config = data["config"] = dict(_dotted(data["config"]))
        if config.get("args", {}) is None:
            del config["args"]
        if isinstance(config.get("command"), str) and not VARIABLE.fullmatch(config["command"]):
            with suppress(ValueError):  # the config's validation reports it
                config["command"] = command.split(config["command"])
    if isinstance(data.get("include"), list):
        data["include"] = [dict(_dotted(point)) if isinstance(point, dict) else point for point in data["include"]]
    return data


def _is_continuous(spec: Spec, key: str) -> bool:
    dimension = spec.space.get(key)
    ends = [dimension.low, dimension.high, dimension.step] if isinstance(dimension, Range) else []
    return any(isinstance(value, float) for value in [spec.config.get(key), *ends])


def argument_fields(spec: Spec) -> dict[str, FieldInfo]:
    """A field for each argument that the spec names. A range is of whole numbers, unless any number has a point."""
    keys = [*spec.config, *spec.search, *(key for point in spec.include for key in point)]
    number: Any = {key: float if _is_continuous(spec, key) else int for key in keys if key.startswith(ARGUMENT)}
    return {key: FieldInfo.from_annotation(kind | str) for key, kind in number.items()}


def _missing_script(words: list[str], folder: Path) -> str | None:
    """The script's name, if it is not in `folder`. An absolute path is not checked: it may exist only on a cluster."""
    name = next((word for word in words[1:] if word != "-u"), "")
    is_plain = name.endswith((".py", ".sh")) and not name.startswith(("/", "~", "-")) and "{" not in name
    return name if is_plain and not is_file(folder / name) else None


def problems(spec: Spec, config: ScriptConfig, given: tuple[str, ...]) -> dict[str, str]:
    """The cause for each key that cannot work with this command."""
    causes = {}
    folder = Path(str(spec.trainer_path))
    if name := _missing_script(config.command, folder):
        causes["config.command"] = f"{name} is not in {folder}, where it would run. trainer_path names another folder."
    if missing := [name for name in config.files if not exists(folder / name)]:
        causes["config.files"] = f"{missing[0]} is not in {folder}"
    if "steps" not in given and (config.holds("steps") or spec.has_budget):
        causes["steps"] = "is missing. Say how many times a full run prints the metric."
    if spec.evaluate_every != 1:
        causes["evaluate_every"] = "has no effect on a script, whose step is one printed value. Remove it."
    needs_seeds = "needs {seed} in the command, as in --seed {seed}, or each run could be the same."
    if spec.confirm and not config.holds("seed"):
        causes["confirm"] = needs_seeds
    if "seed" in spec.search and not config.holds("seed"):
        causes["seed"] = f"a list {needs_seeds}"
    for key, dimension in spec.space.items():
        is_0_to_1 = isinstance(dimension, Range) and (dimension.low, dimension.high, dimension.step) == (0, 1, None)
        if is_0_to_1 and not _is_continuous(spec, key) and key.startswith(ARGUMENT):
            causes[f"search.{key}"] = "may be whole numbers or not. Write {low: 0.0, high: 1.0}, or [0, 1]."
    return causes
