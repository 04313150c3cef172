"""Which settings are secret, and their values as they may be shown and stored."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import Any

from pydantic import Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo

from trainables.protocol import choices
from tuner.spec.fields import is_path, kinds
from tuner.support.redact import MASK, VARIABLE, is_secret_name, redact_urls, secrets_in_urls

PYDANTIC_MASK = "*" * 10
_SWITCH = re.compile(r"(\S+=)?(\d{1,5}|true|false)", re.IGNORECASE)  # as in --class-token 1


def is_free_text(field: FieldInfo) -> bool:
    """Whether the setting takes any text: it is neither a path nor a fixed set of choices."""
    allowed = kinds(field.annotation)
    has_choices = any(choices(kind) or (isinstance(kind, type) and issubclass(kind, Enum)) for kind in allowed)
    return not is_path(field) and (str in allowed or not has_choices)


def is_secret(key: str, field: FieldInfo | None) -> bool:
    """Whether all text in a setting is secret. Without its field, the name decides."""
    if field is None:
        return is_secret_name(key)
    return SecretStr in kinds(field.annotation) or (is_secret_name(key) and is_free_text(field))


def secret_option(words: Sequence[Any], index: int) -> tuple[str, str]:
    """The name and the secret, if this word of a command line follows `--api-key` or is `API_KEY=value`. Else ""."""
    word = words[index]
    if not isinstance(word, str) or VARIABLE.search(word) or _SWITCH.fullmatch(word):
        return "", ""
    before = str(words[index - 1]) if index else ""
    follows_secret_option = before.startswith("-") and "=" not in before and is_secret_name(before)
    if follows_secret_option and not word.startswith(("-", "{")):
        return before, word
    name, _, value = word.partition("=")
    if re.fullmatch(r"[\w.+-]+", name) and is_secret_name(name) and not value.startswith("{"):
        return name, value
    return "", ""


def _texts(value: Any, secret: bool) -> Iterator[tuple[str, bool]]:
    """Each text within a value, and whether it is secret."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, secret or is_secret_name(str(key)))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _, part = secret_option(value, index)
            if part and not secret:
                yield part, True
            else:
                yield from _texts(item, secret)
    elif isinstance(value, Secret | SecretStr | SecretBytes):
        yield from _texts(value.get_secret_value(), True)
    elif isinstance(value, str) and value:
        yield value, secret


def masked(value: Any, secret: bool = False) -> Any:
    """The value with stars in place of its secrets. A `${env:NAME}` stays, because it reveals nothing."""
    if isinstance(value, dict):
        return {key: masked(item, secret or is_secret_name(str(key))) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked_item(value, index, secret) for index in range(len(value))]
    if not isinstance(value, str) or not value:
        return value
    return MASK if secret and not VARIABLE.search(value) else redact_urls(value)


def _masked_item(items: Sequence[Any], index: int, secret: bool) -> Any:
    _, part = secret_option(items, index)
    if part and not secret:
        return items[index].removesuffix(part) + MASK
    return masked(items[index], secret)


def secrets_in(value: Any, secret: bool = False) -> list[str]:
    found = []
    for text, is_secret_text in _texts(value, secret):
        found += [text] if is_secret_text else secrets_in_urls(text)
    return found


def is_masked(value: Any, secret: bool = False) -> bool:
    """Whether the value holds stars in place of a secret."""
    return any(
        text == PYDANTIC_MASK or (whole and text == MASK) or MASK in secrets_in_urls(text)
        for text, whole in _texts(value, secret)
    )
