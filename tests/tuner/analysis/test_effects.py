"""What the report may claim about settings, on curves whose true effects are known."""

import math
import random

import pytest

from benchmarks import effects as benchmark
from benchmarks.replay_search import plan
from benchmarks.simulate import Simulation
from tuner.analysis import agreement, hints
from tuner.analysis.compute import best_against_compute, compute
from tuner.analysis.effects import effects
from tuner.analysis.equal_steps import sections
from tuner.spec.space import Range

UNIT = Range(low=0.0, high=1.0)


def search(value, space=None, steps=12, noise=0.01, **keys):
    """`value` takes the step and the settings."""
    space = space or {"x": UNIT, "y": UNIT}

    def curve(trial, step):
        found = value(step, **trial.settings)
        return None if found is None else found + random.Random(f"{trial.number} {step}").gauss(0, noise)

    keys = {"config": dict.fromkeys(space, 0.9), "trials": 32, "sampler": "random"} | keys
    return Simulation(plan("test", space, steps, keys), curve).run()


def bowl(step, x, **others):
    return (x - 0.4) ** 2 + 3 / step


@pytest.mark.parametrize("case", benchmark.CASES[:2], ids=lambda case: case.name)
def test_the_setting_that_matters_is_found_and_no_other_in_nine_of_ten_searches_with_asha(case):
    searches = [benchmark.search(case, seed) for seed in range(10)]
    assert all(len({trial.step for trial in snapshot.trials}) >= 3 for snapshot in searches)
    assert sum(benchmark.measurable(snapshot) == {"x"} for snapshot in searches) >= 9


def test_an_idle_setting_is_not_credited_with_the_larger_noise_of_bad_trials():
    case = next(case for case in benchmark.CASES if case.luck_growth)
    found = [benchmark.measurable(benchmark.search(case, seed)) for seed in range(20)]
    assert sum(not keys <= {"x", "y"} for keys in found) <= 1 and sum(map(bool, found)) >= 18


def test_an_effect_has_its_true_place_and_size():
    (found,) = effects(search(bowl))
    x, y = found.by_setting["x"], found.by_setting["y"]
    _, low, high = x.gap(x.best, x.worst)
    assert x.at[x.best] == pytest.approx(0.4, abs=0.08)
    assert (x.at[x.worst] - 0.4) ** 2 == pytest.approx((low + high) / 2, rel=0.25)
    assert not y.is_measurable and 0 < y.largest_possible < 0.05


def test_values_that_differ_only_by_rounding_count_as_one():
    space = {"x": UNIT, "y": Range(low=0.001, high=1.0, log=True)}
    points = [{"x": index / 10, "y": math.nextafter(0.002, index % 2)} for index in range(9)]
    (found,) = effects(search(bowl, space, config={"x": 0.9, "y": 0.002}, include=points, trials=10, asha=False))
    assert list(found.by_setting) == ["x"] and found.by_setting["x"].is_measurable


def test_the_interval_of_a_gap_holds_the_true_gap_about_nineteen_times_in_twenty():
    def holds(seed):
        rng = random.Random(seed)
        space, config = {"x": [0.0, 0.25], "y": UNIT}, {"x": 0.0, "y": 0.5}
        snapshot = search(lambda step, x, **_: 1 + x + rng.gauss(0, 0.05), space, 1, 0, trials=18, config=config)
        _, low, high = effects(snapshot)[0].by_setting["x"].gap(0, 1)
        return low <= 0.25 <= high

    assert 0.85 <= sum(map(holds, range(60))) / 60 < 1


def test_a_setting_that_only_follows_one_that_matters_gets_no_credit():
    rng = random.Random(0)
    include = [{"x": (x := rng.random()), "y": min(1, max(0, x + rng.gauss(0, 0.15)))} for _ in range(31)]
    assert benchmark.measurable(search(lambda step, x, **_: x + 1 / step, include=include)) == {"x"}


def test_a_setting_that_makes_trials_diverge_has_an_effect():
    snapshot = search(lambda step, y, **_: None if y < 0.3 else 1 / step)
    assert math.inf in sections(snapshot)[0].costs
    assert benchmark.measurable(snapshot) == {"y"}


def test_a_large_search_is_also_compared_at_a_later_step_where_a_late_effect_shows():
    early, late = effects(search(lambda step, x, y, **_: x / 20 + y * (step > 1) + 3 / step, trials=150))
    assert (early.section.step, len(early.section.trials)) == (1, 150) and 20 <= len(late.section.trials) < 75
    assert (early.by_setting["y"].is_measurable, late.by_setting["y"].is_measurable) == (False, True)


def test_equal_values_show_no_effect_and_few_trials_show_nothing():
    (flat,) = effects(search(lambda step, **_: 1.0, noise=0))
    assert [(effect.is_measurable, effect.largest_possible) for effect in flat.by_setting.values()] == [(False, 0)] * 2
    assert effects(search(bowl, trials=7))[0].by_setting == {}


@pytest.mark.parametrize(("optimum", "ends"), [(-0.5, ["lower"]), (1.5, ["upper"]), (0.5, []), (0.08, [])])
def test_an_edge_gets_a_hint_only_if_the_optimum_lies_beyond_it(optimum, ends):
    snapshot = search(lambda step, x, **_: (x - optimum) ** 2 + 1 / step, sampler="curves")
    assert [(edge.key, edge.end) for edge in hints.edges(snapshot, effects(snapshot))] == [("x", end) for end in ends]


def test_the_last_value_of_a_list_gets_no_hint_for_having_been_tried_most():
    include = [{"x": number / 30, "beta2": 0.999} for number in range(29)]
    space, config = {"x": UNIT, "beta2": [0.9, 0.99, 0.999]}, {"x": 0.9, "beta2": 0.9}
    snapshot = search(bowl, space, include=include, config=config)
    assert snapshot.ranking()[0].params["beta2"] == 0.999
    assert hints.edges(snapshot, effects(snapshot)) == []


@pytest.mark.parametrize(
    ("shape", "is_improving"),
    [
        (lambda step: 10 / step, True),
        (lambda step: max(1, 7 - step), False),
        (lambda step: 1 + (step - 10) ** 2, False),
        (lambda step: 1000 + 1 / step, False),
    ],
    ids=["falling", "flat from half-way", "past its best", "by next to nothing"],
)
def test_only_leaders_that_still_improve_get_a_hint(shape, is_improving):
    assert bool(hints.still_improving(search(lambda step, x, **_: shape(step) + x / 100))) == is_improving


def test_ranks_are_compared_only_if_no_trial_was_stopped():
    def late_bloomer(step, x, **_):
        return x if step < 4 else -x

    assert agreement.rank_agreement(search(late_bloomer, trials=150)) == []
    by_step = {item.step: item for item in agreement.rank_agreement(search(late_bloomer, asha=False, noise=0))}
    assert (by_step[3].correlation, by_step[4].correlation) == pytest.approx((-1, 1))
    assert by_step[3].interval[1] < 0 < by_step[4].interval[0]


def test_compute_follows_from_the_curves():
    snapshot = search(bowl)
    stopped = [trial.step for trial in snapshot.trials if trial.state == "stopped"]
    assert compute(snapshot).saved_steps == 12 * len(stopped) - sum(stopped) > 0
    first, *_, last = best_against_compute(snapshot)
    assert (first.steps, first.seconds, first.value) == (1, 3600, snapshot.baseline.evaluations[0].value)
    assert (last.steps, last.value) == (compute(snapshot).search_steps, snapshot.peak(snapshot.ranking()[0]).value)
