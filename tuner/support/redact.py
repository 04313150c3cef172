"""Masks secrets in text that is shown or stored: those in URLs, and the values registered with `hide`."""

import re
from collections.abc import Mapping

MASK = "***"
VARIABLE = re.compile(r"\$\{env:(?P<name>[A-Za-z_]\w*)\}")

_SHORTEST_HIDDEN = 6  # characters. A shorter value would be found in ordinary words and numbers
_WORD_START = r"(?:(?<![A-Za-z])|(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z]))"  # api_key, APIKey and apiKey, but not monkey
_SECRET_WORD = rf"{_WORD_START}(?i:key|token|secret|password|apikey|passwd|pwd|sslpassword)"
# A password runs to the last "@", as people do not escape theirs. "host:5000/a@b" is a port and a path.
_IN_AUTHORITY = re.compile(rf"(?P<before>://(?:{VARIABLE.pattern}|[^\s:/])*+:)(?!\d{{1,5}}/)(?P<secret>\S*)(?=@)")
_IN_QUERY = re.compile(rf"(?P<before>[?&;#][\w.%\[-]*{_SECRET_WORD}\]?=)(?P<secret>[^\s&]+)")

_hidden: dict[str, str] = {}


def is_secret_name(name: str) -> bool:
    return re.search(rf"{_SECRET_WORD}$", name) is not None


def secrets_in_urls(text: str) -> list[str]:
    return [match["secret"] for pattern in (_IN_AUTHORITY, _IN_QUERY) for match in pattern.finditer(text)]


def _mask(match: re.Match[str]) -> str:
    return match[0] if VARIABLE.fullmatch(match["secret"]) else match["before"] + MASK


def redact_urls(text: str) -> str:
    return _IN_QUERY.sub(_mask, _IN_AUTHORITY.sub(_mask, text))


def hide(values: Mapping[str, str]) -> None:
    """From now on, `redact` replaces each of these values, as when a trainer's error repeats its key."""
    _hidden.update({value: shown for value, shown in values.items() if len(value) >= _SHORTEST_HIDDEN})


def redact(text: str) -> str:
    """Mask the secrets in free text, such as a log or an error."""
    for value in sorted(_hidden, key=len, reverse=True):
        text = text.replace(value, _hidden[value])
    return redact_urls(text)
