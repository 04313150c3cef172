"""Our own processes get our `sys.path`. A user's script must not: it may run in another Python."""

import os
from collections.abc import Iterable

_USERS = "TUNER_USERS_PYTHONPATH"


def users() -> str:
    entries = os.environ.get(_USERS, os.environ.get("PYTHONPATH", "")).split(os.pathsep)
    return os.pathsep.join(os.path.abspath(entry) for entry in entries if entry)  # noqa: PTH100 (text in, text out)


def replaced_by(entries: Iterable[str]) -> dict[str, str]:
    """The variables that give a child process these entries, and remember the user's own."""
    return {"PYTHONPATH": os.pathsep.join(entries), _USERS: users()}
