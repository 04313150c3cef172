"""Validation errors in the user's terms: the key, the cause and how to fix it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from trainables.protocol import SettingError, choices
from tuner.spec.space import Range, Values
from tuner.support.redact import is_secret_name, redact

_CAUSES = {
    "missing": "is missing",
    "less_than": "must stay below {lt:g}",
    "less_than_equal": "must be at most {le:g}",
    "greater_than": "must be above {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "literal_error": "must be {expected}",
    "too_short": "must not be empty",
    **dict.fromkeys(["int_parsing", "int_type", "int_from_float"], "must be a whole number"),
    **dict.fromkeys(["float_parsing", "float_type"], "must be a number"),
    **dict.fromkeys(["bool_parsing", "bool_type"], "must be true or false"),
    **dict.fromkeys(["dict_type", "model_type"], "must hold `key: value` pairs"),
    "list_type": "must be a list",
}
_OTHER_NAMES = {"min": "low", "max": "high", "learning_rate": "lr", "choices": "values", "q": "step", "if": "when"}


def near_miss(word: object, known: Iterable[str]) -> str:
    spelt = str(word).casefold().replace("λ", "lambda_").replace("β", "beta")
    names = {name.casefold(): name for name in known}
    matches = get_close_matches(spelt, names, n=1, cutoff=0.6)
    return f" Did you mean {names[matches[0]]}?" if matches else ""


def unknown_key_hint(key: object, known: Iterable[str]) -> str:
    text = str(key)
    if unseen := [character for character in text if not character.isprintable()]:
        return f" It holds an invisible {unicodedata.name(unseen[0], 'control character').lower()}; type it again."
    if text.isdigit():
        return " Write numbers with a decimal point and without thousands separators."
    if ":" in text or "=" in text:
        return " Write `key: value`, with a space after the colon."
    return near_miss(_OTHER_NAMES.get(text, text), known)


def _cause(error: ErrorDetails, known: Any) -> str:
    kind, given = error["type"], error["input"]
    if kind in ("extra_forbidden", "invalid_key"):
        return f"no such key.{unknown_key_hint(error['loc'][-1], known)}"
    try:
        cause = _CAUSES[kind].format(**error.get("ctx", {}))
    except KeyError, ValueError, TypeError:
        cause = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if kind in ("missing", "too_short", "value_error"):
        return cause
    if any(is_secret_name(str(part)) for part in error["loc"]) and kind != "literal_error":
        return cause
    cause += f", not {redact(repr(given)):.80}" if given is not None else ", but is empty"
    if kind == "literal_error":
        return f"{cause}.{near_miss(given, known)}"
    if isinstance(given, str) and re.fullmatch(r"[\d., ]+[kKmM]?", given):
        return f"{cause}. Write it out, with a decimal point and without thousands separators."
    return cause


def _place(error: ErrorDetails, fields: Mapping[str, FieldInfo]) -> tuple[str, list[str]]:
    """The dotted key of an error, and the names or choices that the user may have meant."""
    parts = [str(part) for part in error["loc"] if part not in ("[range]", "[values]", "[list]", "[key]")]
    if "[range]" in error["loc"]:
        return ".".join(parts[:3]), list(Range.model_fields)
    if "[values]" in error["loc"]:
        return ".".join(parts[:3]), list(Values.model_fields)
    key, parent = ".".join(parts), ".".join(parts[:-1])
    if error["type"] in ("extra_forbidden", "invalid_key"):
        return key, [name.rpartition(".")[2] for name in fields if name.rpartition(".")[0] == parent]
    if key not in fields and parent in fields:
        has_items = str(fields[parent].annotation).startswith(("dict", "list", "tuple"))
        if not has_items:
            key = parent  # the last part only names a member of a union
    known = choices(fields[key].annotation) if key in fields else []
    return key, [str(choice) for choice in known]


def explain(failure: ValidationError, fields: Mapping[str, FieldInfo]) -> dict[str, str]:
    """The cause for each dotted key that failed. The key is empty where the settings fail together."""
    causes: dict[str, str] = {}
    for error in failure.errors():
        if error["type"] == "default_factory_not_called":
            continue  # it follows from another error
        if isinstance(raised := error.get("ctx", {}).get("error"), SettingError):
            causes[raised.key] = raised.cause
            continue
        key, known = _place(error, fields)
        if error["type"] == "literal_error" and key in causes:  # the setting takes a number or a word such as `auto`
            causes[key] = f"{causes[key].rstrip('.')}. It may also be {error['ctx']['expected']}."
        else:
            causes[key] = _cause(error, known)
    return causes
