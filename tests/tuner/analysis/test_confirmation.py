import json
from statistics import fmean, stdev

import numpy as np
import pytest
from scipy.stats import dunnett
from toy import Toy

from trainables import Diverged
from tuner.analysis.result import summarise
from tuner.analysis.verdict import compare
from tuner.spec.load import load
from tuner.views import words


def _share_better(gain):
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(1000, 3, 3)) - np.array([0, 0, gain])[:, None]
    return fmean(compare(draw[0], list(draw[1:]), "min")[3] == "better" for draw in draws.tolist())


def test_better_is_rare_when_nothing_differs():
    assert _share_better(0) <= 0.05


def test_better_is_common_when_a_finalist_is_four_deviations_ahead():
    assert _share_better(4) >= 0.8


def test_the_interval_is_dunnetts():
    baseline, finalists = [5.0, 6.5, 5.4], [[4.9, 5.8, 6.0], [3.0, 3.3, 4.1]]
    low, high = dunnett(*finalists, control=baseline, rng=1).confidence_interval()
    index, difference, interval, verdict = compare(baseline, finalists, "min")
    assert (index, verdict) == (1, "better")
    assert (difference, *interval) == pytest.approx((-13 / 6, low[1], high[1]), abs=0.02)
    assert compare(baseline, finalists[1:], "max")[3] == "worse"


def test_seeds_that_all_agree_give_a_verdict_without_nan():
    assert compare([2, 2], [[2, 2]], "min") == (0, 0, (0, 0), "unclear")
    assert compare([2, 2], [[1, 1]], "min") == (0, -1, (-1, -1), "better")


@pytest.fixture
def confirming(lab):
    lab.write(config={"noise": 0.01}, confirm={"finalists": 2, "seeds": 3, "also": {"samples": 1000}}, steps=30)
    return lab


def test_the_winner_is_the_best_mean_of_fresh_scores_on_unused_seeds(confirming):
    snapshot, result = confirming.drive(slots=3), confirming.result()
    candidates, best = result["confirmation"]["candidates"], result["best"]
    seeds = [seed["seed"] for candidate in candidates for seed in candidate["seeds"]]
    assert len(set(seeds) - {0}) == 9
    assert {run.step for run in snapshot.runs} == {30}
    won = min(candidates, key=lambda candidate: candidate["mean"])
    values = [seed["value"] for seed in won["seeds"]]
    assert (best["trial"], best["value"], best["std"]) == (won["trial"], fmean(values), stdev(values))
    assert best["seed"] == won["seeds"][values.index(min(values))]["seed"]
    assert not set(values) & {item.value for run in snapshot.runs for item in run.evaluations}
    assert won["also"]["protocol"] == "1000 samples"
    assert won["also"]["mean"] == pytest.approx(won["mean"] - 1 / 10 + 1 / 1000)


def test_best_yaml_names_the_handed_over_run(confirming):
    confirming.drive("search.optimiser.rate=[3]")
    best, config = (
        confirming.result()["best"],
        load(str(confirming.output / "best.yaml"), baseline_only=True).config({}),
    )
    assert (config.x, config.seed, config.steps) == (best["params"]["x"], best["seed"], 30)
    assert config.optimiser.model_dump() == {"rate": 3, "warmup": 7}
    assert json.loads((confirming.output / "best/state.json").read_text()) == {"step": best["step"], "x": config.x}


def test_the_baseline_wins_if_it_is_best(confirming):
    confirming.drive("config.x=0.2", "config.y=0.3", "search.x={low: 0.7, high: 1}")
    result = confirming.result()
    assert (result["best"]["trial"], result["confirmation"]["verdict"]) == (0, "worse")
    assert result["confirmation"]["difference"] > 0


def test_confirm_can_be_added_given_more_seeds_and_follows_an_extension(confirming):
    confirming.write(confirm={"finalists": 2, "seeds": 3}, steps=30)
    plain = confirming.drive("confirm=null")
    assert "optimistic" in " ".join(words.findings(summarise(plain), False))
    first = confirming.drive("confirm.seeds=2")
    more = confirming.drive()
    assert (len(first.runs), len(more.runs), more.runs[:6]) == (6, 9, first.runs)
    confirming.drive("trials=9", "include=[{x: 0.2, y: 0.3}]", intervals=1)
    assert confirming.result()["confirmation"] is None
    confirming.drive("trials=9", "include=[{x: 0.2, y: 0.3}]")
    assert 8 in [candidate["trial"] for candidate in confirming.result()["confirmation"]["candidates"]]


def test_held_out_data_scores_only_the_winner_and_only_once(confirming):
    for _ in range(2):
        confirming.drive(f"config.trace={confirming.trace}")
    best = confirming.result()["best"]
    assert [event["x"] for event in confirming.events() if event["event"] == "test"] == [best["params"]["x"]]
    assert best["test"] == {"held_out": best["params"]["x"]}


def _break_seed(monkeypatch, seed, after, error):
    train = Toy.train

    def breaking(self, steps):
        if self.config.seed == seed and self.step >= after:
            raise error
        return train(self, steps)

    monkeypatch.setattr(Toy, "train", breaking)


ONE_FINALIST = ("search={}", "include=[{x: 0.2}]", "trials=2")


def test_a_seed_that_diverges_late_counts_with_its_best_checkpoint(confirming, monkeypatch):
    _break_seed(monkeypatch, 2001, 10, Diverged("blew up"))
    snapshot = confirming.drive(*ONE_FINALIST)
    finalist = confirming.result()["confirmation"]["candidates"][1]
    assert [(seed["state"], seed["step"]) for seed in finalist["seeds"]][1] == ("diverged", 10)
    assert finalist["mean"] == fmean(seed["value"] for seed in finalist["seeds"])
    assert "Seed 2001 of trial 1 diverged (blew up); its value counts." in words.findings(summarise(snapshot), True)


@pytest.mark.parametrize(("seed", "best"), [(2001, 0), (1001, 1)])
def test_a_seed_without_a_value_is_not_dropped_to_get_a_verdict(confirming, monkeypatch, seed, best):
    _break_seed(monkeypatch, seed, 0, Diverged("blew up"))
    confirming.drive(*ONE_FINALIST)
    result = confirming.result()
    assert (result["confirmation"]["verdict"], result["confirmation"]["interval"]) == ("unclear", None)
    assert result["best"]["trial"] == best
    assert [len(candidate["seeds"]) for candidate in result["confirmation"]["candidates"]] == [3, 3]


def test_a_seed_that_failed_runs_again_the_next_time(confirming, monkeypatch):
    _break_seed(monkeypatch, 2001, 10, MemoryError())
    confirming.drive(*ONE_FINALIST)
    assert confirming.result()["confirmation"]["verdict"] == "unclear"
    monkeypatch.undo()
    assert len(confirming.drive(*ONE_FINALIST).runs) == 6
    assert confirming.result()["confirmation"]["verdict"] == "better"
