"""What a search does with a trainer's disqualifications, inactive settings, `auto` values and start files."""

import math
from pathlib import Path
from typing import Literal

import optuna
import pytest
from toy import Toy, ToyConfig, expected

from tuner.analysis.result import summarise
from tuner.errors import BadInput, RunFailed
from tuner.spec.load import load
from tuner.views.words import findings


@pytest.fixture
def use(monkeypatch):
    return lambda config: monkeypatch.setattr("toy.ToyConfig", config)


class Copying(ToyConfig):
    """Every value below `copies_below` comes from copying."""

    copies_below: float = 0.45

    def disqualification(self, metrics):
        return "it copies" if metrics["score"] < self.copies_below else None


GRID = {"sampler": "grid", "search": {"x": [0.2, 0.45]}, "config": {"x": 0.9, "y": 0.3}, "trials": None}


def test_a_disqualified_checkpoint_does_not_win_while_there_is_another(lab, use):
    use(Copying)
    lab.write(**GRID | {"config": GRID["config"] | {"copies_below": 0.11}})
    snapshot = lab.drive()
    # Trial 1 is better at every step, and copies from the first. Trial 2 copies from its third evaluation.
    assert (lab.result()["best"]["trial"], lab.result()["best"]["step"]) == (2, 20)
    assert '"step": 20' in (lab.output / "best/state.json").read_text()
    assert [trial.number for trial in snapshot.ranking()] == [2, 0, 1]
    study = optuna.load_study(study_name="toy", storage=f"sqlite:///{lab.output}/study.db")
    assert (study.best_trial.number, study.trials[1].value) == (2, math.inf)


def test_it_is_no_finalist_and_asha_does_not_prefer_it(lab, use):
    use(Copying)
    keys = {"search": {"x": [0.2, 0.21, 0.22, 0.6]}, "config": GRID["config"] | {"copies_below": 0.11}}
    lab.write(**GRID | keys, asha={"grace_steps": 10}, confirm={"finalists": 2, "seeds": 2})
    snapshot = lab.drive()
    assert [trial.state for trial in snapshot.trials[2:]] == ["stopped", "stopped", "completed"]
    assert [candidate["trial"] for candidate in lab.result()["confirmation"]["candidates"]] == [0, 4]


def test_a_finalist_that_copies_on_a_new_seed_does_not_win(lab, use):
    class OnNewSeeds(ToyConfig):
        def disqualification(self, metrics):
            return "it copies" if self.seed and self.x == 0.2 else None

    use(OnNewSeeds)
    lab.write(**GRID, confirm={"finalists": 2, "seeds": 2})
    result = summarise(lab.drive())
    assert (result.best.trial, result.confirmation.trial) == (2, 2)
    assert any("it copies" in line for line in findings(lab.drive()))


def test_if_all_are_disqualified_the_best_wins_and_the_search_says_so(lab, use):
    use(Copying)
    lab.write(**GRID | {"config": GRID["config"] | {"copies_below": 9}})
    result = summarise(lab.drive())
    assert result.best.trial == 1
    assert "every other is disqualified too: it copies" in findings(lab.drive())[1]


def test_the_winner_is_scored_once_without_its_average(lab, use):
    class Averaging(Toy):
        def evaluate_raw(self):
            calls.append(self.config.x)
            return {"score": expected(self.config, self.step) + 1}

    class Config(ToyConfig):
        def build(self, device):
            return Averaging(self, device)

    calls = []
    use(Config)
    lab.write(**GRID)
    lab.drive()
    result = summarise(lab.drive())
    assert (calls, result.best_checkpoint.raw_value) == ([0.2], pytest.approx(1 + 1 / 60))
    assert "Its score is 0.01667 with the weight average, and 1.017 without it." in findings(lab.drive())


@pytest.mark.parametrize(("mode", "sign"), [("min", 1), ("max", -1)])
def test_the_confirmation_tells_how_much_of_the_lead_is_the_averages(lab, use, mode, sign):
    class Averaging(Toy):
        def evaluate_raw(self):
            if self.config.fault_at and self.config.seed % 2:
                raise ValueError("only the average is finite")
            loss = 0.1 + 0.01 * (self.config.seed % 2)
            return {"score": self.rescore(self.config.seed)["score"] + sign * loss} if self.config.x < 0.5 else None

    class Config(ToyConfig):
        def build(self, device):
            return Averaging(self, device)

    use(Config)
    lab.write(**GRID | {"config": GRID["config"] | {"noise": 1e-5, "mode": mode}, "confirm": {"seeds": 4}})
    # The differences are 0.1, 0.11, 0.1 and 0.11, and t is 3.182.
    line = (
        "Of the lead of 0.49 over the baseline, the weight average gives 0.105 (95% interval 0.0958 to 0.114), or 21%."
    )
    assert line in findings(lab.drive())
    lab.output = lab.path / "again"
    snapshot = lab.drive("config.fault_at=1")
    assert summarise(snapshot).confirmation.verdict == "better" and line not in findings(snapshot)


def test_points_that_differ_only_in_an_inactive_setting_are_one_trial(lab, use):
    class Config(ToyConfig):
        def inactive_settings(self):
            return {"noise"} if self.layers == 1 else set()

    use(Config)
    lab.write(sampler="grid", search={"layers": [1, 2], "noise": [0, 0.1, 0.2]}, trials=None)
    snapshot = lab.drive()
    assert [trial.params for trial in snapshot.trials] == [
        {"layers": 2, "noise": 0},
        {"layers": 1},
        {"layers": 2, "noise": 0.1},
        {"layers": 2, "noise": 0.2},
    ]
    assert lab.drive().trials == snapshot.trials


def test_the_gan_trains_without_a_task_once_whatever_the_weights():
    plan = load("quickstart", ["sampler=grid", "search={task: [none, ms], lambda_d: [0.5, 1, 2]}"])
    assert [plan.config(point).task for point in plan.fixed_points.values()] == ["ms", "none", "ms", "ms"]


def test_auto_is_resolved_once_so_that_other_hardware_changes_nothing(lab, use):
    class Config(ToyConfig):
        precision: Literal["auto", "bf16", "fp32"] = "auto"

        def auto_values(self, device):
            return {"precision": hardware}

        def build(self, device):
            built.add(self.precision)
            return super().build(device)

    use(Config)
    built, hardware = set(), "bf16"
    lab.drive("trials=2", intervals=8)
    hardware = "fp32"
    snapshot = lab.drive("trials=3", "confirm={finalists: 1, seeds: 2}")
    assert built == {trial.settings["precision"] for trial in snapshot.everything} == {"bf16"}
    assert "precision: bf16" in (lab.output / "best.yaml").read_text()
    with pytest.raises(BadInput, match="was 'bf16' and is now 'fp32'"):
        lab.drive("config.precision=fp32")


def test_no_trial_starts_from_a_file_that_has_changed(lab, use):
    class Config(ToyConfig):
        def start_digests(self):
            return {str(start): Path(start).read_text()}

    use(Config)
    start = lab.path / "weights"
    start.write_text("first")
    lab.drive("trials=2")
    start.write_text("second")
    with pytest.raises(RunFailed, match="weights has changed since earlier trials started from it"):
        lab.drive("trials=3")
    start.write_text("first")
    assert all(trial.has_result for trial in lab.drive("trials=3").trials)
