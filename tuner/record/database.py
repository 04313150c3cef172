"""Locks a study in a shared database, so that only one driver on any machine can run it."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import NullPool, create_engine, make_url, text
from sqlalchemy.exc import SQLAlchemyError

from tuner.errors import BadInput, RunFailed, describe
from tuner.record.folder import refusing_lock


@contextmanager
def exclusive(uri: str, name: str) -> Iterator[Callable[[], None]]:
    """Take the lock, and yield a function that raises if it has been lost."""
    key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
    refusal = f"name: another driver is already running the search {name!r}"
    try:
        url = make_url(uri)
    except SQLAlchemyError, ValueError:
        raise BadInput("TUNER_STORAGE: is not a URI such as postgresql://user@host/database") from None
    if url.get_backend_name() == "sqlite" and url.database:
        with refusing_lock(Path(f"{url.database}.{key:x}.lock"), refusal):
            yield lambda: None
        return
    if url.get_backend_name() != "postgresql":
        raise BadInput("TUNER_STORAGE: must be a postgresql:// or sqlite:/// URI")
    if "@" in (url.host or ""):  # the rest of the password would show in errors, as a host's name
        raise BadInput("TUNER_STORAGE: write an @ in the password as %40, or use PGPASSWORD")
    try:
        engine = create_engine(
            url, poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args={"connect_timeout": 15}
        )
        connection = engine.connect()
    except (SQLAlchemyError, ImportError) as error:
        raise BadInput(f"TUNER_STORAGE: cannot connect to {uri}: {describe(getattr(error, 'orig', error))}") from None

    def check() -> None:
        try:
            connection.execute(text("SELECT 1"))
        except SQLAlchemyError:
            raise RunFailed("The connection to TUNER_STORAGE was lost. The same command continues.") from None

    with connection:
        # The server then frees the lock of a machine that vanished within a minute, not within two hours.
        for setting in ("tcp_keepalives_idle = 20", "tcp_keepalives_interval = 10", "tcp_keepalives_count = 3"):
            connection.execute(text(f"SET {setting}"))
        if not connection.scalar(text("SELECT pg_try_advisory_lock(:key)"), {"key": key}):
            raise BadInput(refusal)
        yield check
