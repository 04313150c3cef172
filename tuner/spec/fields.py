"""A trainer's settings by dotted key: their types, their marks and their paths."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from trainables.protocol import Measurement, PathSetting, choices, members
from tuner.support.redact import VARIABLE


def nested_model(field: FieldInfo) -> type[BaseModel] | None:
    allowed = members(field.annotation)
    return next((kind for kind in allowed if isinstance(kind, type) and issubclass(kind, BaseModel)), None)


def all_fields(model: type[BaseModel], within: tuple[type[BaseModel], ...] = ()) -> dict[str, FieldInfo]:
    """Every field by its dotted key, those of nested models included."""
    fields = {}
    for name, field in model.model_fields.items():
        fields[name] = field
        if (inner := nested_model(field)) and inner not in within:
            fields |= {f"{name}.{key}": item for key, item in all_fields(inner, (*within, model)).items()}
    return fields


def _marks_in(metadata: Iterable[Any], mark: type) -> list[Any]:
    return [item for item in metadata if item is mark or isinstance(item, mark)]


def _own_marks(field: FieldInfo, mark: type) -> list[Any]:
    return _marks_in(field.metadata, mark)


def marks(fields: Mapping[str, FieldInfo], key: str, mark: type) -> list[Any]:
    """The marks of one kind on a setting, and on the models that hold it; the innermost last."""
    found = []
    for name, field in fields.items():
        if f"{key}.".startswith(f"{name}."):
            found += _own_marks(field, mark)
    return found


def is_marked(fields: Mapping[str, FieldInfo], key: str, mark: type) -> bool:
    return bool(marks(fields, key, mark))


def kinds(annotation: Any) -> list[Any]:
    """The types that a setting allows, also as items of a list or a mapping."""
    found = members(annotation)
    for member in members(annotation):
        for item in get_args(member):
            found += kinds(item)
    return found


def is_path(field: FieldInfo) -> bool:
    return bool(_own_marks(field, PathSetting)) or Path in kinds(field.annotation)


def can_rescore(fields: Mapping[str, FieldInfo], key: str) -> bool:
    """Whether a trained checkpoint may be scored under another value of this setting."""
    found = marks(fields, key, Measurement)
    if not found or nested_model(fields[key]):
        return False
    rescore = found[-1].rescore
    return not is_path(fields[key]) if rescore is None else bool(rescore)


def flatten(values: Mapping[Any, Any], fields: Mapping[str, FieldInfo], prefix: str = "") -> dict[str, Any]:
    """Dotted keys for the values within nested models. A field that holds a plain mapping stays whole."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        key = f"{prefix}{name}"
        if isinstance(value, dict) and value and key in fields and nested_model(fields[key]):
            flat |= flatten(value, fields, f"{key}.")
        else:
            flat[key] = value
    return flat


def unflatten(flat: Mapping[str, Any], fields: Mapping[str, FieldInfo]) -> dict[str, Any]:
    """The inverse of `flatten`. A nested model starts from its field's default, so its other values stay."""
    values: dict[str, Any] = {}
    for key, value in flat.items():
        parts = key.split(".")
        level, last = values, key
        for depth, name in enumerate(parts[:-1], 1):
            parent = fields.get(".".join(parts[:depth]))
            if parent is None or not nested_model(parent):
                break  # a script's argument may have dots in its name
            if not isinstance(level.get(name), dict):
                default = parent.get_default(call_default_factory=True, validated_data={})
                level[name] = default.model_dump(exclude_unset=True) if isinstance(default, BaseModel) else {}
            level, last = level[name], ".".join(parts[depth:])
        level[last] = dict(value) if isinstance(value, dict) else value
    return values


def absolute(path: str, base: Path) -> str:
    return os.path.normpath(base / os.path.expanduser(path))  # noqa: PTH111 (Path's raises on an unknown user)


def _anchor(value: Any, annotation: Any, found: list[PathSetting], base: Path) -> Any:
    allowed = members(annotation)
    if get_origin(annotation) is Annotated:
        found = found + _marks_in(get_args(annotation), PathSetting)
    if isinstance(value, dict | list | tuple):
        return _anchor_items(value, allowed, found, base)
    if isinstance(value, bool) or not isinstance(value, str | int | Path) or value == "":
        return value
    if not found and Path not in allowed:
        return value
    text = str(value)
    is_name = text in choices(annotation) or any(text.casefold() in map(str.casefold, mark.names) for mark in found)
    if is_name or "://" in text or VARIABLE.match(text):  # a variable's value may be an absolute path
        return value
    return absolute(text, base)


def _anchor_items(value: Any, allowed: list[Any], found: list[PathSetting], base: Path) -> Any:
    """Each item is handled by its own type: in a tuple or a model, only some items may be paths."""
    for kind in allowed:
        origin, arguments = get_origin(kind), get_args(kind)
        is_model = origin is None and isinstance(kind, type) and issubclass(kind, BaseModel)
        if is_model and isinstance(value, dict):
            return {key: anchor(item, kind.model_fields.get(key), base) for key, item in value.items()}
        if not arguments or not isinstance(origin, type) or issubclass(origin, Mapping) != isinstance(value, dict):
            continue
        if isinstance(value, dict):
            return {key: _anchor(item, arguments[-1], found, base) for key, item in value.items()}
        is_fixed_tuple = origin is tuple and len(arguments) == len(value) and ... not in arguments
        types = arguments if is_fixed_tuple else [arguments[0]] * len(value)
        return [_anchor(item, item_type, found, base) for item, item_type in zip(value, types, strict=True)]
    return value


def anchor(value: Any, field: FieldInfo | None, base: Path) -> Any:
    """A setting's value with each path made absolute, because trials run in another folder."""
    return _anchor(value, field.annotation, _own_marks(field, PathSetting), base) if field else value
