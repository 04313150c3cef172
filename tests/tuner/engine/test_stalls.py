"""Stalls: the rule with a made-up clock, and real hangs in `tuner.train`, which has the same slot as a search."""

import math
import signal
import time

import pytest
from toy import ToyConfig, expected

from tests.support.harness import alive, wait_for
from tuner.engine.process import Usage
from tuner.engine.watchdog import Watchdog
from tuner.policy.stalls import Pace

TRAIN = ("-m", "tuner.train", "toy.yaml", "--output", "runs/toy")
DOING = {
    "nothing": lambda second: Usage(second / 1000, 0, 0),
    "computing": lambda second: Usage(second, 0, 0),
    "downloading": lambda second: Usage(0, second // 60, 0),
}


def stalls_after(limits, doing):
    watchdog = Watchdog(limits, lambda: DOING[doing](int(watchdog.seconds)))
    return next((second for second in range(1, 30_000) if watchdog.tick(1)), math.inf)


@pytest.mark.parametrize(
    ("limits", "doing", "earliest"),
    [
        (Pace(20).for_interval(), "computing", 20),
        (Pace(own=1).for_interval(), "computing", 600),
        (Pace(own=300).for_interval(), "computing", 3000),
        (Pace(own=300, stalls=1).for_interval(), "computing", 6000),
        (Pace(others=100).for_interval(), "computing", 10_000),
        (Pace(others=100).for_interval(), "nothing", 1000),
        (Pace().for_interval(), "computing", math.inf),
        (Pace().for_interval(), "nothing", 1800),
        (Pace().for_start(), "nothing", 600),
        (Pace().for_start(), "downloading", math.inf),
        (Pace(20).for_start(), "computing", math.inf),
    ],
)
def test_when_a_worker_counts_as_stalled(limits, doing, earliest):
    assert earliest <= stalls_after(limits, doing) <= 1.25 * earliest


@pytest.mark.parametrize(
    ("place", "trouble", "said"),
    [
        ("train", "hang", "stalled in an interval"),
        ("train", "spin", "stalled in an interval"),
        ("save", "hang", "stalled in an interval"),
        ("prepare", "hang", "stalled in preparing"),
        ("train", "segfault", "it crashed"),
    ],
)
def test_a_worker_that_hangs_or_crashes_is_replaced_and_the_curve_is_whole(troubled, place, trouble, said):
    lab = troubled(stall_seconds=2)
    (lab.path / place).write_text(trouble)
    printed = lab.python(*TRAIN)
    assert said in printed and "in a fresh worker" in printed
    assert lab.result()["trials"][0]["history"] == [[step, expected(ToyConfig(), step)] for step in range(10, 70, 10)]
    log = lab.output / "logs" / ("prepare.log" if place == "prepare" else "trial-0.log")
    assert 'troubled.py", line' in log.read_text()  # where it was
    assert "trial 0 (baseline), from step 0" in (lab.output / "logs/trial-0.log").read_text()


def test_a_long_download_and_a_sleeping_machine_are_no_stall(troubled):
    lab = troubled(stall_seconds=3, steps=20, config={"trace": "trace.jsonl"})
    (lab.path / "prepare").write_text("download")
    lab.trace.with_suffix(".hold").touch()
    driver = lab.start(*TRAIN)
    wait_for(lab.events, pause=0.02)
    family = [driver, *driver.children()]
    for process in family:
        process.suspend()
    time.sleep(4)
    for process in family:
        process.resume()
    time.sleep(0.3)  # the interval is still running when the machine wakes
    lab.trace.with_suffix(".hold").unlink()
    assert "stalled" not in lab.finish(driver)


def test_a_hanging_worker_does_not_outlive_a_killed_command(troubled):
    lab = troubled()
    (lab.path / "train").write_text("hang")
    driver = lab.start(*TRAIN)
    wait_for((lab.path / "train.met").exists)
    (worker,) = driver.children()
    driver.send_signal(signal.SIGKILL)
    assert wait_for(lambda: not alive([worker]), 10)
