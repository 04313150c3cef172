import json

import pytest
from toy import Toy

from trainables import Diverged
from tuner.analysis.result import summarise
from tuner.record.store import open_store
from tuner.views import words
from tuner.views.report.page import render

# By x and seed. The best single runs are those of 0.1 to 0.3, and the best mean is that of 0.4.
VALUES = {0.1: [0.1, 9, 9], 0.2: [0.2, 8, 8], 0.3: [0.3, 7, 7], 0.4: [2, 1, 3], 0.5: [4, 4, 4], 0.6: [5, 5, 5]}


@pytest.fixture
def grid(lab, monkeypatch):
    def evaluate(self):
        values, seed = VALUES[self.config.x], self.config.seed
        value = values[seed] if seed < len(values) else 3 + self.config.x + seed % 1000 / 100
        return {"score": value if self.config.mode == "min" else -value}

    monkeypatch.setattr(Toy, "evaluate", evaluate)
    search = {"seed": [0, 1, 2], "x": list(VALUES)}
    lab.write(config={"x": 0.1}, search=search, sampler="grid", trials=None, steps=1, evaluate_every=1)
    return lab


@pytest.mark.parametrize(("slots", "mode", "sign"), [(1, "min", 1), (4, "max", -1)])
def test_the_best_mean_wins_and_its_best_run_is_handed_over(grid, slots, mode, sign):
    snapshot = grid.drive(f"config.mode={mode}", slots=slots)
    best, points = grid.result()["best"], grid.result()["points"]
    assert (best["params"]["x"], best["value"], best["std"], best["seed"]) == (0.4, 2 * sign, 1, 1)
    assert [point["params"] for point in points] == [{"x": x} for x in (0.4, 0.5, 0.3, 0.6, 0.2, 0.1)]
    assert json.loads((grid.output / "best/state.json").read_text())["x"] == 0.4
    assert f"score {2 * sign} ± 1 over 3 seeds" in words.headline(summarise(snapshot))
    assert f"<td>{2 * sign} ± 1</td>" in render(snapshot, open_store(str(grid.output)), grid.output)


def test_the_winners_checkpoint_outlasts_luckier_runs(grid):
    for intervals in range(20):  # each ends by deleting what is not needed
        grid.drive(intervals=1)
        assert not any("goes back" in line for line in grid.said), intervals
    assert grid.result()["best"]["params"]["x"] == 0.4
    assert len(list((grid.output / "checkpoints").iterdir())) <= 7


def test_finalists_are_picked_by_their_mean_and_keep_their_runs_when_seeds_are_added(grid):
    before = grid.drive("confirm={finalists: 2, seeds: 2}")
    assert [item["params"]["x"] for item in grid.result()["confirmation"]["candidates"]] == [0.1, 0.4, 0.5]
    assert grid.drive("confirm={finalists: 2, seeds: 2}", "search.seed=[0, 1, 2, 3]").runs == before.runs


def test_a_point_that_lacks_seeds_does_not_lead_by_luck(grid):
    grid.drive("config.x=0.6", "search.x=[0.6, 0.2]", intervals=4)
    assert [(point["mean"], point["complete"]) for point in grid.result()["points"]] == [(5, True), (0.2, False)]


def test_a_seed_without_a_value_is_not_dropped_from_its_point(grid, monkeypatch):
    def train(self, steps):
        if (self.config.x, self.config.seed) == (0.4, 2):
            raise Diverged
        return {}

    monkeypatch.setattr(Toy, "train", train)
    grid.drive()
    assert grid.result()["best"]["params"]["x"] == 0.5
    assert (grid.result()["points"][-1]["params"], grid.result()["points"][-1]["complete"]) == ({"x": 0.4}, False)
