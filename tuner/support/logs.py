"""Keeps the libraries' log lines off the terminal. They go to the output folder, without secrets."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from tuner.support.redact import redact

_MAX_BYTES = 2 * 2**20


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def adopt(*libraries: str) -> None:
    """Call after importing a library that installs a handler of its own."""
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # on a full disk, each line would print a traceback
    if not logging.root.handlers:
        logging.root.addHandler(logging.NullHandler())
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if name.partition(".")[0] in libraries and isinstance(logger, logging.Logger):
            logger.handlers.clear()
            logger.propagate = True


def keep_in(path: Path) -> None:
    handler = RotatingFileHandler(path, maxBytes=_MAX_BYTES, backupCount=1, encoding="utf-8")
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    handler.setLevel(logging.WARNING)
    logging.root.addHandler(handler)
