import pytest

from benchmarks import divergence


def test_a_search_comes_whole_through_kills_of_the_driver_a_worker_and_everything_among_other_faults(lab):
    printed = lab.python("-m", "benchmarks.chaos", "--kills", 3)
    assert "{'driver': 1, 'worker': 1, 'everything': 1}" in printed
    assert "{'damaged checkpoint': 1, 'exception': 1, 'damaged winner': 1}" in printed
    assert "\n0 problems" in printed


@pytest.fixture(scope="module")
def at_random():
    return divergence.measure("random", 3)


@pytest.mark.xdist_group("divergence")
@pytest.mark.parametrize("sampler", ["curves", "tpe", "cmaes", "gp"])
def test_a_sampler_learns_to_avoid_a_diverging_region(sampler, at_random):
    share, distance = divergence.measure(sampler, 1 if sampler == "gp" else 3)  # which is slow
    random_share, random_distance = at_random
    assert share < 0.2 < random_share
    assert distance < random_distance
