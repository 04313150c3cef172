"""What the samplers pick, in spaces as people write them, and with earlier searches as a prior."""

import math
from statistics import fmean

import numpy as np
import pytest

from benchmarks.simulate import Simulation
from tuner.analysis.lessons import lesson
from tuner.policy.curve_model import fit

SQUARE = {"x": {"low": 0, "high": 1}, "y": {"low": 0, "high": 1}}
MODELS = ["curves", "tpe", "cmaes"]


def near(x, y, scale=1.0):
    return lambda trial, step: scale * (math.dist((trial.setting("x"), trial.setting("y")), (x, y)) + 0.01 / step)


def search(lab, curve, lessons=(), workers=1, **keys):
    lab.write(**keys)
    return Simulation(lab.plan(), curve, workers, lessons).run()


def best(snapshot):
    return snapshot.peak(snapshot.ranking()[0]).value


def test_the_default_sampler_comes_closer_than_random_search(lab):
    found = {
        sampler: fmean(best(search(lab, near(0.2, 0.3), trials=25, sampler=sampler, seed=seed)) for seed in range(8))
        for sampler in ("curves", "random")
    }
    assert found["curves"] < found["random"] / 2


@pytest.mark.parametrize("sampler", MODELS)
def test_every_value_of_a_short_list_is_tried_also_under_a_condition(lab, sampler):
    space = SQUARE | {"layers": [2, 3, 4, 5], "message": {"values": ["a", "b", "c"], "when": {"layers": [5]}}}
    trials = search(lab, near(0.2, 0.3), search=space, trials=7, sampler=sampler).trials
    assert {trial.params["layers"] for trial in trials} == {2, 3, 4, 5}
    assert {trial.params["message"] for trial in trials if trial.params["layers"] == 5} == {"a", "b", "c"}


def test_slots_that_are_free_together_get_different_regions(lab):
    lab.write(trials=30)
    simulation = Simulation(lab.plan(), lambda trial, step: 1.0, workers=6)
    trials = next(snapshot for snapshot in simulation.intervals() if len(snapshot.trials) == 30).trials[-5:]
    places = [(trial.params["x"], trial.params["y"]) for trial in trials]
    assert min(math.dist(a, b) for a in places for b in places if a != b) > 0.05


@pytest.mark.parametrize("sampler", [*MODELS, "random", "grid"])
def test_a_finite_space_ends_once_each_distinct_point_has_run(lab, sampler):
    space = {"layers": [2, 3], "x": {"low": 0.1, "high": 0.45, "step": 0.1, "when": {"layers": 3}}}
    trials = search(lab, near(0.2, 0.3), search=space, trials=18, sampler=sampler, workers=2).trials
    found = sorted(list(trial.params.values()) for trial in trials)
    assert found == [[2], [3, 0.1], [3, 0.2], [3, 0.3], [3, 0.4]]
    assert trials[0].settings["x"] == 0.9


def test_a_continuous_setting_that_is_inactive_gives_one_trial_and_the_baselines_value(lab):
    space = {"layers": [1, 2, 3], "x": {"low": 0, "high": 1, "when": {"layers": [3]}}}
    trials = search(lab, near(0.2, 0.3), search=space, trials=18).trials
    inactive = [trial for trial in trials if trial.params["layers"] != 3]
    assert len(trials) == 18
    assert [(trial.params, trial.settings["x"]) for trial in inactive] == [({"layers": 2}, 0.9), ({"layers": 1}, 0.9)]


@pytest.fixture
def taught(lab):
    """An earlier search of other data, another length and a wider range, whose best point is (0.2, 0.3)."""
    wider = SQUARE | {"x": {"low": -1, "high": 1}}
    return lesson(search(lab, near(0.2, 0.3, scale=1e-6), search=wider, trials=30, steps=200), "old", {"x": 0, "y": 0})


def test_an_earlier_search_finds_the_optimum_in_few_trials(lab, taught):
    def mean(lessons):
        return fmean(best(search(lab, near(0.2, 0.3), lessons, trials=5, seed=seed)) for seed in range(3))

    assert mean([taught]) < mean([]) / 3


def test_an_earlier_search_that_misleads_loses_its_weight(lab, taught):
    snapshot = search(lab, near(0.8, 0.7), [taught], trials=30)
    then, now = fit(snapshot).predict(np.array([[0.2, 0.3], [0.8, 0.7]]), 1.0)[0]
    assert now < then
    assert 1e-3 < best(snapshot) < 0.1  # and none of the earlier values, which are all below 1e-5


def test_earlier_points_are_moved_into_the_new_space(lab, taught):
    space = {"x": {"low": 0.5, "high": 1}, "y": [0.0, 0.25, 1.0]}
    assert search(lab, near(0.2, 0.3), [taught], search=space, trials=9).trials[1].params == {"x": 0.5, "y": 0.25}
