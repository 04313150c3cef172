"""Standard output may be closed, as after `| head` or a lost terminal. That must not stop a command."""

import errno
import io
import os
import sys
from typing import Any

_NOBODY_READS = (errno.EPIPE, errno.ECONNRESET, errno.EIO)


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno in _NOBODY_READS:
                return len(data)
            raise


def survive_closed_output() -> None:
    # Fill closed standard descriptors, or the next file that we open would become stdout or stderr.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        encoding = getattr(getattr(sys, name), "encoding", None)
        buffer = io.BufferedWriter(_Forgiving(descriptor, "w", closefd=False))
        setattr(sys, name, io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True))
