"""Control groups, as files laid out the way that the kernel has them."""

import os

import pytest

from tuner.support import limits

GB = 2**30


@pytest.fixture
def within(tmp_path, monkeypatch):
    def lay_out(membership, files):
        for name, text in ({"membership": membership} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "MOUNT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    return lay_out


def test_without_control_groups_only_the_affinity_counts(within):
    assert (limits.usable_cpus(), limits.share_of_memory_limit()) == (16, 0)


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/job/step", {"job/cpu.max": "400000 100000", "job/step/cpu.max": "max 100000"}, 4),
        ("0::/job", {"other/cpu.max": "100000 100000"}, 16),
        (
            "2:cpu,cpuacct:/job",
            {"cpu,cpuacct/job/cpu.cfs_quota_us": 3000, "cpu,cpuacct/job/cpu.cfs_period_us": 1000},
            3,
        ),
        ("2:cpu:/docker/abc", {"cpu/cpu.cfs_quota_us": 5000, "cpu/cpu.cfs_period_us": 1000}, 5),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 1000}, 16),
    ],
)
def test_the_tightest_quota_counts(membership, files, cpus, within):
    within(membership, files)
    assert limits.usable_cpus() == cpus


def test_a_jobs_memory_limit_counts_without_the_files_that_the_kernel_caches(within):
    files = {"job/memory.max": 8 * GB, "job/memory.current": 7 * GB, "job/step/memory.max": "max"}
    within("0::/job/step", files | {"job/memory.stat": f"anon {4 * GB}\nactive_file {GB}\ninactive_file {2 * GB}"})
    assert limits.share_of_memory_limit() == 0.5
    files = {"limit_in_bytes": 4 * GB, "usage_in_bytes": 4 * GB, "stat": f"inactive_file 0\ntotal_inactive_file {GB}"}
    within("4:memory:/job", {f"memory/job/memory.{name}": text for name, text in files.items()})
    assert limits.share_of_memory_limit() == 0.75
