from statistics import fmean

import numpy as np
import pytest
from scipy.stats import dunnett, ttest_ind

from benchmarks.verdict import share_better
from tuner.analysis.verdict import compare, pooled_verdict
from tuner.spec.bundled import released
from tuner.spec.model import Confirm


@pytest.mark.parametrize("ratio", [1 / 20, 1 / 4, 1, 4, 20])
@pytest.mark.parametrize(("finalists", "seeds"), [(1, 3), (2, 3), (5, 3), (1, 4), (5, 10)])
def test_luck_is_rarely_called_better_whatever_the_spreads(ratio, finalists, seeds):
    assert share_better(Confirm(finalists=finalists, seeds=seeds), ratio=ratio, count=1000) <= 0.05


def test_the_default_takes_seven_runs_and_finds_three_deviations():
    assert Confirm().new_runs() == 7
    assert share_better(Confirm(), gain=3, count=2000) >= 0.87


def test_no_bundled_space_costs_more_than_in_the_first_release():
    for name, space in released("format_1.json").items():
        if then := space.get("confirm"):
            assert Confirm(**released()[name]["confirm"]).new_runs() <= min(7, (then["finalists"] + 1) * then["seeds"])


@pytest.mark.parametrize("seed", range(20))
def test_the_interval_is_welchs_at_bonferronis_level(seed):
    rng = np.random.default_rng(seed)
    baseline = rng.normal(5, rng.uniform(0.1, 3), rng.integers(2, 9))
    finalists = rng.normal(3, rng.uniform(0.1, 3), (rng.integers(1, 6), rng.integers(2, 9)))
    best = max(finalists, key=fmean)
    wanted = ttest_ind(best, baseline, equal_var=False).confidence_interval(1 - 0.05 / len(finalists))
    found = compare(baseline.tolist(), finalists.tolist(), "max")
    assert found.interval == pytest.approx(tuple(wanted))
    assert found.verdict == ("better" if wanted.low > 0 else "worse" if wanted.high < 0 else "unclear")


def test_a_collapsed_run_of_a_third_candidate_hides_no_winner():
    baseline, finalists = [20, 20.2, 19.8], [[16, 16.1, 90], [15, 15.1, 14.9]]
    assert pooled_verdict(baseline, finalists, "min") == "unclear"
    found = compare(baseline, finalists, "min")
    assert (found.finalist, found.difference, found.verdict) == (1, -5, "better")


@pytest.mark.parametrize("finalist", [[1, 1], [2, 2], [0.1 + 0.2, 0.3]])
def test_values_without_any_spread_give_no_interval(finalist):
    assert compare([2, 2], [finalist], "min")[2:] == (None, "unclear")


@pytest.mark.parametrize("gain", [1.3, 1.6, 1.9, 2.2])
def test_the_first_releases_verdict_is_dunnetts(gain):
    baseline, finalists = [5.0, 6.5, 5.4], [[4.9, 5.8, 6.0], [value - gain for value in (5.2, 5.5, 6.3)]]
    high = dunnett(*finalists, control=baseline, rng=1).confidence_interval().high[1]
    assert pooled_verdict(baseline, finalists, "min") == ("better" if high < 0 else "unclear")
