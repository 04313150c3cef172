import json
from statistics import fmean, stdev

import optuna
import pytest
from toy import Toy

from trainables import Diverged
from tuner.analysis.result import summarise
from tuner.errors import BadInput
from tuner.spec.load import load
from tuner.views import words


@pytest.fixture
def confirming(lab):
    lab.write(config={"noise": 0.01}, confirm={"finalists": 2, "seeds": 3, "also": {"samples": 1000}}, steps=30)
    return lab


def test_the_winner_is_the_best_mean_of_fresh_scores_on_unused_seeds(confirming):
    snapshot, result = confirming.drive(slots=3), confirming.result()
    candidates, best = result["confirmation"]["candidates"], result["best"]
    seeds = [seed["seed"] for candidate in candidates for seed in candidate["seeds"]]
    assert (len(set(seeds)), seeds[0], len(snapshot.runs)) == (9, 0, 8)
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
    confirming.write(config={"noise": 0.01}, confirm={"finalists": 2, "seeds": 3}, steps=30)
    plain = confirming.drive("confirm=null")
    assert "optimistic" in " ".join(words.findings(plain))
    first = confirming.drive("confirm.seeds=2")
    more = confirming.drive()
    assert (len(first.runs), len(more.runs), more.runs[:5]) == (5, 8, first.runs)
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
    assert "Seed 2001 of trial 1 diverged (blew up); its value counts." in words.findings(snapshot)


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
    assert len(confirming.drive(*ONE_FINALIST).runs) == 5
    assert confirming.result()["confirmation"]["verdict"] == "better"


def test_the_baselines_own_run_is_scored_again_and_counts_as_a_seed(confirming):
    confirming.drive("confirm=null", "asha=false")  # the baseline is far from the best, and its checkpoint stays
    snapshot = confirming.drive("confirm=true", "asha=false")
    baseline, finalist = confirming.result()["confirmation"]["candidates"]
    own = baseline["seeds"][0]
    assert (len(snapshot.runs), len(baseline["seeds"]), len(finalist["seeds"])) == (7, 4, 4)
    assert (own["run"], own["seed"]) == (None, 0)
    assert own["value"] != confirming.result()["trials"][0]["value"]
    assert not any("goes back" in line for line in confirming.said)


def test_the_baselines_own_run_is_handed_over_if_it_is_the_best(confirming, monkeypatch):
    monkeypatch.setattr(Toy, "rescore", lambda self, seed: {"score": self.config.x + seed / 1e6})
    snapshot = confirming.drive("config.x=-1", "confirm={seeds: 3, baseline_seeds: 4}")
    assert (confirming.result()["best"]["trial"], confirming.result()["best"]["seed"], len(snapshot.runs)) == (0, 0, 6)
    assert "over 4 seeds" in words.headline(summarise(snapshot))


def test_a_baseline_that_was_stopped_early_is_no_seed(confirming):
    confirming.drive(intervals=1)
    study = optuna.load_study(study_name="toy", storage=f"sqlite:///{confirming.output}/study.db")
    study.tell(0, state=optuna.trial.TrialState.PRUNED)
    confirming.drive()
    assert [seed["seed"] for seed in confirming.result()["confirmation"]["candidates"][0]["seeds"]] == [
        1000,
        1001,
        1002,
    ]


@pytest.mark.parametrize("noisy_scores", [False, True])
def test_a_trainer_that_ignores_its_seed_gets_no_verdict(confirming, monkeypatch, noisy_scores):
    if noisy_scores:
        monkeypatch.setattr(Toy, "rescore", lambda self, seed: {"score": self.config.x + seed % 7 / 1000})
    snapshot = confirming.drive("config.noise=0")
    confirmation = confirming.result()["confirmation"]
    assert (confirmation["verdict"], confirmation["interval"], confirmation["identical_runs"]) == (
        "unclear",
        None,
        True,
    )
    assert "the trainer ignores its seed" in words.findings(snapshot)[0]


@pytest.mark.parametrize(
    ("space", "setting"),
    [
        ("quickstart", "data=cifar10"),
        ("quickstart", "image_size=16"),
        ("gan_mae_quickstart", "data=cifar10"),
        ("gan_mae_quickstart", "validation_samples=100"),
        ("gan_mae_quickstart", "stage=finetune"),
        ("gan_mae_quickstart", "pretrained=runs/other"),
    ],
)
def test_also_refuses_other_data_and_names_what_is_safe(space, setting):
    with pytest.raises(BadInput, match=r"on other data.*Safe to score again: .*_samples"):
        load(space, [f"confirm.also.{setting}"])


def test_also_takes_a_path_only_where_the_trainer_says_that_it_is_safe(lab):
    assert load("quickstart", ["confirm.also={features: inception, feature_weights: /w.pt}"]).spec.confirm.also
    (lab.path / "own.py").write_text(
        "from toy import *\nclass Config(ToyConfig):\n    images: Annotated[Path | None, Measurement()] = None"
    )
    with pytest.raises(BadInput, match=r"also\.images: would score a run on other data"):
        lab.plan("trainer=own:Config", "confirm.also.images=held-out")


def test_a_trainer_that_gains_rescore_goes_on_being_scored_as_its_earlier_runs_were(confirming, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tuner.engine.worker.CanRescore", type("Nothing", (), {}))
        before = confirming.drive().scores
    after = confirming.drive("confirm.seeds=4").scores
    assert len(after) > len(before)
    assert not any(score.fresh_noise for score in after.values())
