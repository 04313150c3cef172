"""The table of learning curves, and the comparison of quality."""

import csv
import re

from benchmarks import curves, quality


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


def test_the_kept_table_is_of_its_space():
    space = curves.read_space("digits")
    _, *rows = csv.DictReader(curves.TABLE.read_text().splitlines())
    assert len(rows) >= 100
    for number, row in enumerate(rows, start=1):
        assert {key: float(row[key]) for key in space["search"]} == curves.draw(space["search"], number)
        assert str(space["steps"]) in row


def test_after_a_few_steps_fast_and_plain_forms_report_the_same_distance(capsys):
    quality.main(["--seeds", "1", "--steps", "2"])
    fast, plain, ssgan, scored, exported = map(float, re.findall(r"mean ([\d.]+)", capsys.readouterr().out))
    assert abs(fast - plain) < 0.01 < abs(fast - ssgan)
    assert abs(scored - exported) < 0.01 * scored
