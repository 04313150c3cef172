import math

import pytest

from benchmarks import step_subjects, time_to_quality
from benchmarks.time_to_quality import OURS, RIVAL, Point, report, seconds_to

CURVE = [Point(1, 10, 200), Point(2, 20, 120), Point(3, 30, 100), Point(4, 40, 130)]


@pytest.mark.parametrize(("goal", "seconds"), [(250, 10), (120, 20), (105, 27.5), (99, math.inf)])
def test_the_time_is_where_the_curve_first_crosses_the_goal(goal, seconds):
    assert seconds_to(goal, CURVE) == seconds


def test_a_rival_that_never_arrives_gives_a_lower_bound(capsys):
    report({OURS: [CURVE], RIVAL: [[Point(1, 110, 150)]]}, 105)
    assert "is at least 4.0× as fast" in capsys.readouterr().out


def test_it_trains_each_subject_and_writes_the_curves(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(time_to_quality.MEASUREMENT, "fake_samples", 16)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0})  # each process of its pool imports torch
    options = f"--seeds 1 --steps 2 --rival-steps 2 --evaluations 1 --features pixels --goal 1e9 --to {tmp_path}/c.csv"
    with step_subjects.noise_images(8) as data:
        time_to_quality.main([data, *options.split()])
    assert "× as fast" in capsys.readouterr().out
    rows = (tmp_path / "c.csv").read_text().splitlines()
    assert [row.split(",")[:3] for row in rows[1:3]] == [[OURS, "0", "2"], [RIVAL, "0", "2"]]
