"""Masked values that are clearly not credentials, such as `split_key: train` or `pad_token: <pad>`.

They are masked because of their names. But they change a result, so they must stay the same when a search continues.
"""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import SecretStr

from trainables import Operational
from tuner.spec.fields import is_marked, kinds
from tuner.spec.plan import Plan, slow_digest
from tuner.spec.secrets import PYDANTIC_MASK, secret_option
from tuner.support.redact import is_secret_name

_PLAIN_WORD = re.compile(r"\D{1,15}")
_CREDENTIAL_WORDS = {
    *("secret", "secrets", "password", "passwd", "pwd", "sslpassword", "credential", "credentials", "login"),
    *("api", "apikey", "access", "auth", "authorization", "oauth", "bearer", "refresh", "session", "hf"),
    *("private", "ssh", "signing", "encryption", "license", "licence"),
}


def _is_credential_name(place: str) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", place)]
    is_bare = re.split(r"[. ]", place)[-1].strip("-").lower() in ("key", "token")
    return is_bare or not _CREDENTIAL_WORDS.isdisjoint(words)


def _masked_texts(place: str, value: Any, is_secret: bool) -> Iterator[tuple[str, str]]:
    """The place and the text of each part of a value that is masked because of its name."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _masked_texts(f"{place}.{key}", item, is_secret or is_secret_name(str(key)))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            option, text = secret_option(value, index)
            if text:
                yield f"{place} {option}", text
            else:
                yield from _masked_texts(f"{place}.{index}", item, is_secret)
    elif is_secret and isinstance(value, str | None):
        yield place, value or ""


def word_fingerprints(plan: Plan) -> dict[str, str]:
    """A digest of each masked plain word of the baseline, by place. Any other value has "", as it may be a secret."""
    secrets = [PYDANTIC_MASK, *(value for name, value in plan.variables.items() if is_secret_name(name))]
    fingerprints = {}
    for key, value in plan.dump({}).items():
        field = plan.fields.get(key)
        if field is None or SecretStr in kinds(field.annotation) or is_marked(plan.fields, key, Operational):
            continue
        for place, text in _masked_texts(key, value, key in plan.secret_keys):
            if _is_credential_name(place) or any(secret in text for secret in secrets):
                continue
            fingerprints[place] = slow_digest(text, f"{plan.spec.name} {place}") if _PLAIN_WORD.fullmatch(text) else ""
    return fingerprints
