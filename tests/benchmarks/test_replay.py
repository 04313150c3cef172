import json

import numpy as np
import pytest

from benchmarks import replay
from benchmarks.tables import Lookup, read_tables


@pytest.fixture
def folder(tmp_path):
    """Two tables of one family. Row n has the value n at its end, and the last row diverges."""
    rows = [f"{n / 10},{1 + n % 2},{n + 2},{n + 1},{n}" for n in range(10)] + ["1.0,1,12,,"]
    for name in ("a_one", "a_two"):
        (tmp_path / f"{name}.csv").write_text("\n".join(["1-x,size,5,10,15", *rows]))
    space = {"1-x": {"low": 0, "high": 1, "log": False}, "size": [1, 2]}
    (tmp_path / "spaces.json").write_text(json.dumps({"a_one": space, "a_two": space}))
    return tmp_path


def test_a_trial_gets_the_nearest_row_that_its_search_has_not_had(folder):
    lookup = Lookup(read_tables(folder)[0])
    assert [lookup.value(trial, {"1-x": 0.21, "size": 1}, 3) for trial in (0, 1, 0, 2)] == [2, 4, 2, 0]
    assert [lookup.value(3, {"1-x": 1, "size": 1}, step) for step in (1, 2)] == [12, None]


def test_regret_runs_from_the_best_to_the_median_and_the_default_is_a_fair_row(folder):
    table = read_tables(folder)[0]
    assert [table.regret(value) for value in (0, 2, 5, 99)] == [0, 0.4, 1, 1]
    assert {table.default(seed)["1-x"] for seed in range(50)} == {0.1, 0.2, 0.3, 0.4}


@pytest.mark.parametrize("factor", [0.5, 1, 2, 2.5])
def test_a_method_that_needs_a_share_of_the_budget_has_that_speedup(factor):
    def regrets(budgets, pace):
        return replay.Regrets(np.array(budgets), {"a": 1 / (pace * np.array([budgets]))})

    found = replay.speedup(regrets(replay.BUDGETS, factor), regrets(range(1, 11), 1), ["a"])
    assert found == {"speedup": factor, "interval": [factor, factor]}


def test_the_command_reports_each_method_with_one_and_four_workers(lab, folder):
    printed = json.loads(lab.python("-m", "benchmarks.replay", "--tables", folder, "--seeds", 1, "--json"))
    assert list(printed["speedup"]) == list(printed["speedup_learned"]) == ["1", "4"]
    assert all(figure > 0 for figure in [*printed["speedup"].values(), *printed["speedup_learned"].values()])
    assert len(printed["families"]["a"]) == 4
    assert lab.refused_calls() == []
