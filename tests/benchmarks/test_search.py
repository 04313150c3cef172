import pytest

from benchmarks import divergence, replay
from tuner.spec.load import load


def test_a_search_comes_whole_through_kills_of_the_driver_a_worker_and_everything_among_other_faults(lab):
    printed = lab.python("-m", "benchmarks.chaos", "--kills", 3)
    assert "{'driver': 1, 'worker': 1, 'everything': 1}" in printed
    assert "{'damaged checkpoint': 1, 'exception': 1, 'damaged winner': 1}" in printed
    assert "\n0 problems" in printed


@pytest.mark.parametrize("sampler", ["tpe", "cmaes", "gp"])
def test_a_sampler_learns_to_avoid_a_diverging_region(sampler):
    share, distance = divergence.measure(sampler, 5)
    random_share, random_distance = divergence.measure("random", 5)
    assert share < 0.2 < random_share
    assert distance < random_distance


def test_the_table_gives_a_recorded_setting_its_own_curve_once():
    plan = load(replay.SPACE)
    first = replay.TABLE.read_text().splitlines()[1].split(",")
    table = replay.Table(plan)
    own, next_nearest = ([table.value(plan.complete({}), step) for step in range(100, 1300, 100)] for _ in range(2))
    assert own == [float(value) for value in first[-12:]] != next_nearest


@pytest.mark.parametrize("method", replay.METHODS)
def test_each_replayed_method_arrives(method):
    assert replay.steps_needed(replay.METHODS[method], range(1), [])[0] < replay.MAX_STEPS
