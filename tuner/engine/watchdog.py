"""Tells a stalled worker from a slow one."""

from collections.abc import Callable

from tuner.engine.process import Usage
from tuner.policy.stalls import Limits

_LONGEST_TICK = 1.0
_LOOKS = 4  # within one idle limit
_BUSY_SHARE = 0.01  # of one core; a loop that only sleeps stays below it


def _was_active(before: Usage, after: Usage, seconds: float) -> bool:
    computed = abs(after.cpu_seconds - before.cpu_seconds) > _BUSY_SHARE * seconds
    return computed or after.io_bytes != before.io_bytes or after.memory > before.memory


class Watchdog:
    def __init__(self, limits: Limits, usage: Callable[[], Usage]) -> None:
        self.seconds = 0.0
        self._limits, self._usage = limits, usage
        self._last: Usage | None = None
        self._looked_at = self._active_at = 0.0

    def tick(self, seconds: float) -> str | None:
        """Why the worker has stalled, if it has. A long tick means that the whole machine slept, and counts little."""
        self.seconds += min(seconds, _LONGEST_TICK)
        if self.seconds > self._limits.total:
            return f"it did not finish within {self._limits.total:.0f} s"
        since_look = self.seconds - self._looked_at
        if since_look < self._limits.idle / _LOOKS:
            return None
        usage = self._usage()
        if self._last is None or _was_active(self._last, usage, since_look):
            self._active_at = self.seconds
        self._last, self._looked_at = usage, self.seconds
        is_idle = self.seconds - self._active_at >= self._limits.idle
        return f"it did nothing for {self._limits.idle:.0f} s" if is_idle else None
