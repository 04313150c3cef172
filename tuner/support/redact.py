"""Keeps the passwords in URIs out of everything that is shown or stored."""

import re
from typing import Any

# A password runs to the last "@", as people do not escape theirs. "host:5000/a@b" is a port and a path.
_IN_AUTHORITY = re.compile(r"(://[^\s:/]*:)(?!\d{1,5}/)\S*(?=@)")
_IN_QUERY = re.compile(r"([?&;](?:ssl)?(?:password|passwd|pwd)=)[^\s&]*", re.IGNORECASE)


def redact(text: str) -> str:
    return _IN_QUERY.sub(r"\1***", _IN_AUTHORITY.sub(r"\1***", text))


def redact_values(value: Any) -> Any:
    """`redact` on every text within JSON-like data."""
    if isinstance(value, dict):
        return {key: redact_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_values(item) for item in value]
    return redact(value) if isinstance(value, str) else value
