"""Writes the spec's JSON Schema and the settings reference from the models, and the copy of the bundled spaces.

python -m tuner.spec.reference docs
"""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from trainables import Measurement, Operational
from trainables.protocol import choices, members
from tuner.spec import bundled
from tuner.spec.fields import all_fields, is_marked, nested_model
from tuner.spec.model import SCRIPT, Spec
from tuner.spec.trainers import BUILT_IN, find_config
from tuner.support.files import to_json

_FILLED_IN = ("steps", "seed")
# Their defaults are in their descriptions.
_DERIVED = ("name", "trials", "steps", "evaluate_every", "asha")
_DERIVED_RESOURCES = ("cpus", "processes")
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_KINDS = {"int": "whole number", "float": "number", "str": "text", "bool": "true or false", "Path": "path"}
_KINDS |= {"dict": "mapping", "list": "list"}


def _trainer_rule(name: str, dimension: dict[str, Any]) -> dict[str, Any]:
    """Narrows `config` and `search` to one built-in trainer's settings."""
    model = find_config(name, None)
    fields, config = all_fields(model), model.model_json_schema()
    for key in _FILLED_IN:
        del config["properties"][key]
    fixed = [
        key for key in fields if key == "steps" or any(is_marked(fields, key, m) for m in (Measurement, Operational))
    ]
    search = {key: dimension | {"description": field.description} for key, field in fields.items() if key not in fixed}
    searchable = {"properties": search, "additionalProperties": False}
    if name == SCRIPT:
        config["properties"]["args"] = config.pop("$defs")["Arguments"]
        config["patternProperties"] = searchable["patternProperties"] = {r"^args\.": {}}
    return {
        "if": {"properties": {"trainer": {"const": name}}, "required": [] if name == Spec().trainer else ["trainer"]},
        "then": {"properties": {"config": config, "search": searchable}},
    }


def schema() -> dict[str, Any]:
    whole = Spec.model_json_schema()
    keys = whole["properties"]
    for key in _DERIVED:
        del keys[key]["default"]
    for key in _DERIVED_RESOURCES:
        del whole["$defs"]["Resources"]["properties"][key]["default"]
    for key in ("asha", "confirm"):
        keys[key]["anyOf"].append({"type": "boolean"})
    keys["seed"] = {"anyOf": [keys["seed"], {"type": "array", "items": keys["seed"]}]}
    keys["trainer"]["examples"] = list(BUILT_IN)
    rules = [_trainer_rule(name, keys["search"]["additionalProperties"]) for name in BUILT_IN]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **whole, "allOf": rules}


def _values(field: FieldInfo) -> str:
    names = [f"`{choice}`" for choice in choices(field.annotation)]
    names += [_KINDS[name] for kind in members(field.annotation) if (name := getattr(kind, "__name__", "")) in _KINDS]
    limits = [
        f"{sign} {getattr(mark, bound)}"
        for mark in field.metadata
        for bound, sign in _BOUNDS.items()
        if hasattr(mark, bound)
    ]
    return ", ".join([*names, *limits]) or "mapping"


def _default(field: FieldInfo) -> str:
    if field.default_factory or field.is_required() or nested_model(field) or field.default is None:
        return ""
    as_typed = field.default if isinstance(field.default, str) else json.dumps(field.default)
    return f"`{as_typed}`"


def _table(model: type[BaseModel], left_out: tuple[str, ...], derived: tuple[str, ...]) -> list[str]:
    rows, fields = ["| Key | Values | Default | Meaning |", "|---|---|---|---|"], all_fields(model)
    for key, field in fields.items():
        if key in left_out:
            continue
        meaning = str(field.description).replace("|", "\\|")
        for marker in (Measurement, Operational):
            if is_marked(fields, key, marker):
                meaning += f" *{marker.__name__}.*"
        default = "" if key in derived else _default(field)
        rows.append(f"| `{key}` | {_values(field)} | {default} | {meaning} |")
    return rows


def reference() -> str:
    lines = [
        "# Settings",
        "",
        "Every key of a spec. A trainer's settings go under `config`, or under `search` to vary them.",
        "",
        "- A *measurement* setting changes how trials are scored, so it cannot be searched.",
        "- An *operational* setting changes no result, so it may differ when a search continues.",
        "- A default that depends on other settings is worked out for each trial, from that trial's values.",
        "",
        "`make reference` generates this page and [spec.schema.json](../spec.schema.json) from the code.",
        "",
        "## The spec",
        "",
        *_table(Spec, (), (*_DERIVED, *(f"resources.{key}" for key in _DERIVED_RESOURCES))),
    ]
    for name in BUILT_IN:
        lines += ["", f"## `trainer: {name}`", "", *_table(find_config(name, None), _FILLED_IN, ())]
    return "\n".join(lines) + "\n"


def generated() -> dict[str, str]:
    return {"reference/settings.md": reference(), "spec.schema.json": to_json(schema())}


if __name__ == "__main__":
    for file, text in generated().items():
        Path(sys.argv[1], file).write_text(text, encoding="utf-8")
    (bundled.FOLDER / "released.json").write_text(bundled.as_released(), encoding="utf-8")
