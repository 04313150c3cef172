import csv

import pytest
from toy import Toy


def rows(lab):
    with (lab.output / "trials.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_each_trial_has_a_row_with_its_settings_final_metrics_and_durations(lab):
    snapshot = lab.drive("config.mode=max", "config.pause=0.002", "include=[{fault: raise}]")
    assert len(rows(lab)) == 8
    for row, trial, result in zip(rows(lab), snapshot.trials, lab.result()["trials"], strict=True):
        assert (int(row["trial"]), row["state"], float(row["x"])) == (trial.number, trial.state, trial.params["x"])
        assert (row["layers"], row["optimiser.warmup"], row["reason"]) == ("2", "7", trial.reason or "")
        if trial.state == "failed":
            assert (row["best_score"], row["score"], row["steps"]) == ("", "", "0")
        else:
            assert (float(row["best_score"]), float(row["score"])) == (result["value"], result["history"][-1][1])
            assert float(row["loss"]) == 1 / trial.step and float(row["seconds"]) >= 0.002 * len(trial.evaluations)
            assert row["started"] <= row["ended"]


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1"])
def test_text_that_a_spreadsheet_would_run_is_marked_as_text(lab, monkeypatch, text):
    monkeypatch.setattr(Toy, "evaluate", lambda toy: {"score": -1.5, text: 1})
    lab.write(trials=2, steps=10, config={"message": text}, include=[{"fault": "diverge"}])
    lab.drive()
    baseline, diverged = rows(lab)
    assert (baseline["message"], baseline[f"'{text}"], baseline["score"]) == (f"'{text}", "1.0", "-1.5")
    assert diverged["reason"].startswith("'")


def test_no_two_columns_share_a_name_and_text_keeps_its_separators(lab, monkeypatch):
    monkeypatch.setattr(Toy, "evaluate", lambda toy: {"score": 1, "x": 2, "state": 3, "final.x": 4})
    lab.write(trials=1, steps=10, config={"message": 'λ, "a";=1\nb'})
    lab.drive()
    (row,) = rows(lab)
    names = ["x", "final.x", "final.final.x", "state", "final.state", "message"]
    assert [row[name] for name in names] == ["0.9", "2.0", "4.0", "completed", "3.0", 'λ, "a";=1\nb']


def test_a_users_own_file_of_that_name_is_kept(lab):
    lab.output.mkdir(parents=True)
    (lab.output / "trials.csv").write_text("number,value,my notes\n")
    lab.drive(intervals=1)
    lab.drive()
    assert [file.read_text() for file in lab.output.glob("trials-*.csv")] == ["number,value,my notes\n"]
    assert len(rows(lab)) == 8
