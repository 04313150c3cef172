"""The table of learning curves, and the comparison of quality."""

import json
import re

import pytest

from benchmarks import curves, quality
from benchmarks.tables import read_tables


def test_a_continued_table_equals_one_recorded_at_once(tmp_path):
    space = {**curves.read_space("digits"), "steps": 2, "evaluate_every": 1}
    curves.record(space, 2, tmp_path / "whole.csv")
    curves.record(space, 0, tmp_path / "continued.csv")
    curves.record(space, 2, tmp_path / "continued.csv")
    lines = (tmp_path / "continued.csv").read_text().splitlines()
    assert lines == (tmp_path / "whole.csv").read_text().splitlines()
    assert lines[0] == "lambda_d,lambda_g,lr,beta1,beta2,1,2"
    assert lines[1].startswith("1.0,0.1,0.0002,0.5,0.9,")
    assert len(lines) == 4


@pytest.mark.parametrize(("name", "settings"), [("digits", 100), ("photos", 40)])
def test_a_kept_table_is_of_its_space(name, settings):
    space = curves.read_space(name)
    table = next(table for table in read_tables(curves.DATA) if table.name == f"{name}_curves")
    assert table.settings[1:] == [curves.draw(space["search"], row) for row in range(1, settings + 1)]
    assert table.evaluations == space["steps"] // space["evaluate_every"]
    assert json.loads((curves.DATA / "spaces.json").read_text())[table.name] == space["search"]


def test_after_a_few_steps_fast_and_plain_forms_report_the_same_distance(capsys):
    quality.main(["--seeds", "1", "--steps", "2"])
    fast, plain, ssgan, scored, exported = map(float, re.findall(r"mean ([\d.]+)", capsys.readouterr().out))
    assert abs(fast - plain) < 0.01 < abs(fast - ssgan)
    assert abs(scored - exported) < 0.01 * scored
