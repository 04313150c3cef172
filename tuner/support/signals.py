"""Turns SIGINT, SIGTERM and SIGHUP into `Stopped`, at a moment when the record and its snapshot agree."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tuner.errors import Stopped

_GRACE_SECONDS = 25


class Signals:
    def __init__(self) -> None:
        self._received: int | None = None
        self._deferred = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._handle)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._handle)

    def _handle(self, number: int, frame: object) -> None:
        if self._received is not None:
            return  # make and shells pass a signal on, so it often comes twice
        self._received = number
        backstop = threading.Timer(_GRACE_SECONDS, os._exit, [128 + number])  # the record survives a kill
        backstop.daemon = True
        backstop.start()
        if not self._deferred:
            self.check()

    def check(self) -> None:
        if self._received is not None:
            raise Stopped(self._received)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Inside the block, a signal raises `Stopped` only when `check` is called."""
        self._deferred = True
        try:
            yield
        finally:
            self._deferred = False
        self.check()
