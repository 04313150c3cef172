"""The study, changed through Optuna's own calls."""

import math

import optuna
import pytest
from optuna.trial import TrialState

from tests.support.harness import take_turn, updates
from tuner.record.folder import Folder


def study(lab, name="toy"):
    return optuna.load_study(study_name=name, storage=f"sqlite:///{lab.output}/study.db")


def test_an_enqueued_point_is_added_to_a_finished_search(lab):
    lab.drive("trials=2")
    study(lab).enqueue_trial({"x": 0.2, "layers": 3})
    assert Folder(str(lab.output)).read().trials[2].state == "unfinished"
    lab.python("-m", "tuner.report", lab.output)
    snapshot = lab.drive("trials=2", "asha=false")
    assert (snapshot.trials[2].params, snapshot.trials[2].state) == ({"x": 0.2, "y": 0.9, "layers": 3}, "completed")
    assert (study(lab).trials[2].params, study(lab).trials[2].state) == ({"x": 0.2, "y": 0.9}, TrialState.COMPLETE)
    assert Folder(str(lab.output)).read() == snapshot


def test_a_point_that_takes_the_next_number_just_before_the_search_does_is_kept_apart(lab):
    with lab.open("trials=3") as (dispatcher, record, _):
        take_turn(dispatcher)
        study(lab).enqueue_trial({"x": 0.2, "y": 0.3})
        assert dispatcher.next_assignment().label == "trial 1"
        assert [trial.from_optuna for trial in record.snapshot.trials] == [False, True, False]
    assert lab.drive("trials=3").ranking()[0].params == {"x": 0.2, "y": 0.3}


@pytest.mark.parametrize(
    ("point", "cause"),
    [
        ({"layer": 3}, "Did you mean layers?"),
        ({"x": 99}, "enqueue_trial"),
        ({"x": math.nan}, "enqueue_trial"),
        ({"samples": 5}, "changes how the objective is measured"),
    ],
)
def test_a_bad_enqueued_point_fails_alone_and_takes_no_trials_place(lab, point, cause):
    lab.drive("trials=3", intervals=1)
    study(lab).enqueue_trial(point)
    states = [trial.state for trial in lab.drive("trials=3", "asha=false").trials]
    assert states == ["completed", "failed", "completed", "completed"]
    assert cause in lab.result()["trials"][1]["reason"]


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("told", [{"state": TrialState.PRUNED}, {"state": TrialState.FAIL}, {"values": -5}])
def test_a_trial_that_is_told_stops_with_what_it_has(lab, told, running):
    with lab.open("trials=3") as (dispatcher, _, _):
        assignment = take_turn(dispatcher)
        study(lab).tell(0, **told)
        if running:
            assert not dispatcher.report(assignment, next(updates(assignment)))
    baseline, *others = lab.drive("trials=3").trials
    assert (baseline.state, baseline.step, len(others)) == ("stopped", 10, 2)
    assert "through Optuna" in baseline.reason
    assert lab.result()["trials"][0]["value"] == baseline.evaluations[0].value


def test_trials_of_another_program_do_no_harm(lab):
    keys = ("trials=3", "confirm={finalists: 1, seeds: 2}")
    before = lab.drive(*keys)
    for name in ("toy", "toy-confirmation"):
        study(lab, name).ask()
        study(lab, name).add_trial(optuna.trial.create_trial(value=-5))
    study(lab, "toy-confirmation").enqueue_trial({"x": 0.2})
    lab.python("-m", "tuner.report", lab.output)
    snapshot = lab.drive(*keys, "trials=4")
    assert [trial.evaluations for trial in snapshot.trials[:3]] == [trial.evaluations for trial in before.trials]
    assert [trial.has_result for trial in snapshot.trials[3:]] == [False, False, True]
    assert lab.result()["best"]["confirmed"]
