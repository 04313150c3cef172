"""Budgets, extensions and `learn_from`, on the real study and with real workers."""

import re
import shutil

import optuna
import pytest
from toy import ToyConfig, expected

from tests.support.harness import curves, take_turn
from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.views import words

CONFIRMED = {"trials": None, "steps": 30, "confirm": {"seeds": 2}, "config": {"noise": 0.001}}


def steps_of(snapshot):
    return sum(trial.step for trial in snapshot.everything)


@pytest.fixture
def hours_pass(monkeypatch):
    """Each interval seems to take an hour. Append to the list for more."""
    from tuner.engine import dispatcher, worker

    factor, now = [1], [0.0]
    interval = worker._Training._interval

    def slow(training):
        now[0] += factor[-1]
        return interval(training).model_copy(update={"seconds": 3600 * factor[-1]})

    monkeypatch.setattr(worker._Training, "_interval", slow)
    monkeypatch.setattr(dispatcher.Dispatcher, "_hours", property(lambda self: now[0]))
    return factor


def test_a_budget_in_steps_counts_over_all_runs_and_raising_it_goes_on(lab):
    lab.write(**CONFIRMED, total_steps=200)
    lab.drive(intervals=5)
    first = lab.drive(slots=2)
    assert (steps_of(first), lab.result()["confirmation"]["verdict"]) == (200, "better")
    assert lab.drive().trials == first.trials
    later = lab.drive("total_steps=340")
    assert 280 <= steps_of(later) <= 340
    assert len(later.trials) > len(first.trials)
    assert lab.result()["confirmation"]


def test_a_space_that_is_used_up_within_the_budget_says_so(lab):
    lab.write(trials=None, search={"layers": [1, 2]}, steps=10, total_steps=1000)
    with lab.open() as (dispatcher, record, _):
        while not dispatcher.forecast().trials:
            take_turn(dispatcher)
        assert words.limits(record.snapshot, dispatcher.forecast().trials)[0].startswith("The space is used up")


def test_a_paused_trial_is_unfinished_then_stopped_and_resumes_in_an_extension(lab):
    points = [{"x": x, "y": 0.3} for x in (0.2, 0.21, 0.22)]
    lab.write(search=None, trials=None, include=points, steps=40, config={"trace": "trace.jsonl"})
    lab.drive(intervals=6)
    assert [trial["state"] for trial in lab.result()["trials"]][:3] == ["completed", "unfinished", "unfinished"]
    lab.drive()
    assert [trial["state"] for trial in lab.result()["trials"]] == ["completed", "completed", "stopped", "stopped"]
    snapshot = lab.drive("asha=false")
    curve = {step: expected(ToyConfig(**points[2]), step) for step in (10, 20, 30, 40)}
    frozen = optuna.load_study(study_name="toy", storage=f"sqlite:///{lab.output}/study.db").trials[3]
    assert (frozen.intermediate_values, frozen.value) == (curve, curve[40])
    assert sum(event["event"] == "begin" for event in lab.events()) == 16  # nothing was trained twice
    assert Folder(str(lab.output)).read() == snapshot


def test_too_few_hours_are_refused_after_two_intervals_and_the_named_number_is_enough(lab, hours_pass):
    lab.write(**CONFIRMED, max_hours=5)
    with pytest.raises(BadInput, match=r"max_hours: 5 is too small .* 3 confirmation runs") as refusal:
        lab.drive()
    assert lab.evaluations() == 2
    lab.drive(f"max_hours={re.search(r'at least ([0-9]+)', str(refusal.value))[1]}")
    assert lab.result()["confirmation"]["verdict"]


def test_seconds_that_would_not_even_start_ray_are_refused_before_it(lab):
    lab.write(max_hours=0.002)
    assert "max_hours: 0.002 is too small" in lab.run(status=2)
    assert not lab.output.exists()


def test_a_machine_that_slows_down_does_not_break_the_budget(lab, hours_pass):
    lab.write(**CONFIRMED, max_hours=24)
    lab.drive(intervals=16)
    hours_pass.append(3)
    cut = lab.drive()
    assert 24 <= cut.hours <= 24 * 1.05 + 3
    assert lab.result()["confirmation"] is None
    assert curves(lab.drive()) == curves(cut)
    assert lab.drive("max_hours=42").hours <= 42 * 1.05 + 3
    assert lab.result()["confirmation"]["verdict"]


def test_learn_from_starts_at_the_earlier_best_and_needs_the_folder_only_once(lab):
    earlier = lab.drive("steps=20", "config.mode=max")
    lab.output.rename(lab.path / "earlier")
    lab.write(learn_from="earlier", trials=3, steps=10, config={"samples": 5})
    learned = lab.drive()
    assert learned.trials[1].params == earlier.ranking()[0].params
    assert len(lab.result()["trials"]) == 3
    shutil.rmtree(lab.path / "earlier")
    assert lab.drive("trials=4").header.lessons == learned.header.lessons


def test_learn_from_does_not_repeat_the_baseline_with_a_rounding_error(lab):
    keys = {"config": {"x": 0.2}, "search": {"x": {"low": 0.001, "high": 1, "log": True}}, "steps": 10}
    lab.write(**keys, trials=3)
    assert lab.drive().ranking()[0].number == 0
    lab.output.rename(lab.path / "earlier")
    lab.write(**keys, trials=2, learn_from="earlier")
    assert lab.drive().trials[1].params["x"] != pytest.approx(0.2)


def test_a_folder_of_the_first_release_can_be_learned_from(lab):
    best = lab.unpack("run_finished")["trials"]
    lab.output.rename(lab.path / "earlier")
    lab.write(learn_from=["earlier"], trials=2, steps=10)
    assert len(lab.drive().header.lessons[0].curves) == len(best)


def test_a_folder_that_teaches_nothing_is_refused_before_anything_is_made(lab):
    lab.drive("trials=2", "steps=10")
    shutil.copytree(lab.output, lab.path / "broken")
    (lab.path / "broken/study.db").write_text("not a database")
    with pytest.raises(BadInput, match=r"learn_from: .* own output folder"):
        lab.drive("steps=10", f"learn_from={lab.output}")
    lab.output.rename(lab.path / "earlier")
    lab.write(search={"layers": [1, 3]}, learn_from=["earlier", "nowhere", "broken"])
    with pytest.raises(BadInput) as refusal:
        lab.drive()
    causes = ["none of the searched settings (layers)", "is not the output folder", "its record cannot be read"]
    assert all(cause in problem for cause, problem in zip(causes, refusal.value.problems, strict=True))
    assert not lab.output.exists()


def test_an_estimate_counts_the_steps_and_checkpoints_and_leaves_nothing(lab):
    lab.write(trials=4, asha=False, config={"ballast": 10**7, "trace": "trace.jsonl"}, confirm={"seeds": 2})
    printed = lab.run("--estimate")
    assert "for 420 steps in 4 trials and 3 confirmation runs" in printed
    assert 90 < float(re.search(r"Disk: +([\d.]+) MB", printed)[1]) < 110  # nine checkpoints of 10 MB
    assert "Memory:" in printed
    assert not lab.output.parent.exists()
    assert lab.refused_calls() == []
