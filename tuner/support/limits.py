"""What this process may use of its machine, under `taskset`, Slurm, systemd or a container.

Ray reads only the top control group, which is a container's own but not a Slurm job's, and it ignores CPU affinity.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, each of which may set a limit."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # cgroup v2 names no controller
                own = Path(path.lstrip("/"))
                yield from (MOUNT / controllers / group for group in (own, *own.parents))


def _numbers(group: Path, *files: str) -> list[int] | None:
    """The numbers in these files, or None if a file is missing or says `max`."""
    try:
        return [int(word) for file in files for word in (group / file).read_text().split()]
    except OSError, ValueError:
        return None


def usable_cpus() -> int:
    cpus = len(os.sched_getaffinity(0))
    for group in _groups("cpu"):
        match _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                cpus = min(cpus, max(1, quota // period))
    return cpus


def share_of_memory_limit() -> float:
    """The largest used fraction of any memory limit, not counting the page cache. 0 if there is no limit."""
    shares = [0.0]
    for group in _groups("memory"):
        newer = _numbers(group, "memory.current", "memory.max")
        match newer or _numbers(group, "memory.usage_in_bytes", "memory.limit_in_bytes"):
            case [used, limit] if limit > 0:
                counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                prefix = "" if newer else "total_"
                cached = sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
                shares.append((used - cached) / limit)
    return max(shares)
