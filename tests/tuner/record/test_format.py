"""`format_1/` holds output folders as that format stored them, each study as SQL. They are never regenerated."""

import json

import pytest
from toy import ToyConfig, expected

from tests.support.harness import DAMAGE
from tuner.record.folder import Folder
from tuner.record.model import Header
from tuner.record.store import open_store
from tuner.views.report.page import render

# The spec of all but `run_finished` and `run_grid`.
# There, trial 1 failed at step 20, and the others stood at steps 40 and 20.
SPEC = {
    "search": {"x": {"low": 0, "high": 1}},
    "include": [{"x": 0.3, "fault": "raise"}, {"x": 0.25}],
    "config": {"fault_at": 10},
    "trials": 4,
    "asha": False,
}
GRID = {
    "trainer": "toy:SecretConfig",
    "config": {"noise": 0.05, "api_key": "made-up-1234", "url": "https://db/x?token=made-up-5678"},
    "search": {"x": [0.2, 0.3]},
    "sampler": "grid",
    "seed": [6, 7],
    "steps": 1,
    "evaluate_every": 1,
    "trials": None,
    "confirm": {"finalists": 1, "seeds": 2},
}


def report(lab):
    return render(Folder(str(lab.output)).read(), open_store(str(lab.output)), lab.output)


def curve(x):
    return [[step, expected(ToyConfig(x=x), step)] for step in range(10, 70, 10)]


def test_a_finished_search_opens_whole_and_continues(lab):
    stored = lab.unpack("run_finished")
    lab.write(trials=3, steps=20, confirm={"finalists": 1, "seeds": 2})
    lab.drive()
    assert lab.result()["best"] == stored["best"]
    assert lab.result()["confirmation"]["candidates"] == stored["confirmation"]["candidates"]
    assert json.loads((lab.output / "best/state.json").read_text())["x"] == stored["best"]["params"]["x"]
    assert len(lab.drive("trials=4").trials) == 4
    assert lab.result()["trials"][:3] == stored["trials"]


def test_a_stored_confirmation_starts_no_run_and_the_report_names_a_changed_verdict(lab):
    assert lab.unpack("run_finished")["confirmation"]["verdict"] == "better"
    runs = Folder(str(lab.output)).read().runs
    assert "The verdict has changed from better to unclear" in report(lab)
    lab.write(trials=3, steps=20, confirm={"finalists": 1, "seeds": 2})
    for _ in range(2):
        assert [run.uid for run in lab.drive().runs] == [run.uid for run in runs]
        assert "The verdict has changed from better to unclear" in report(lab)
    lab.drive("confirm.seeds=3")
    assert "The verdict has changed" not in report(lab)


def test_a_stored_grid_keeps_its_lucky_finalist_until_it_is_extended(lab):
    stored = lab.unpack("run_grid")
    lab.write(**GRID)
    for _ in range(2):
        assert len(lab.drive().runs) == 4
        assert lab.result()["confirmation"]["candidates"] == stored["confirmation"]["candidates"]
    assert stored["best"]["params"]["x"] == 0.3
    lab.drive("search.x=[0.2, 0.3, 0.8]")
    assert lab.result()["best"]["params"]["x"] == 0.2


def test_a_stored_grids_best_mean_is_trained_again_if_its_checkpoint_was_deleted(lab):
    stored = lab.unpack("run_grid")
    for checkpoint in lab.output.glob("checkpoints/trial-[12]_*"):
        DAMAGE["missing"](checkpoint)
    lab.write(**GRID)
    lab.drive("confirm=null")
    assert lab.result()["trials"] == stored["trials"]
    assert json.loads((lab.output / "best/state.json").read_text())["x"] == lab.result()["best"]["params"]["x"] == 0.2


def test_secrets_that_were_stored_are_no_longer_shown_and_do_not_block_the_search(lab, monkeypatch):
    lab.unpack("run_grid")
    assert "made-up" not in report(lab)
    monkeypatch.setenv("KEY", "rotated-1234")
    lab.write(**GRID)
    snapshot = lab.drive("config.api_key=${env:KEY}")
    assert "made-up" not in snapshot.model_dump_json() + (lab.output / "best.yaml").read_text() + report(lab)


def test_a_confirmation_that_is_added_does_not_train_a_baseline_again_whose_checkpoint_was_deleted(lab):
    lab.unpack("run_interrupted")
    DAMAGE["missing"](next(lab.output.glob("checkpoints/trial-0_*")))
    lab.write(**SPEC, confirm=True)
    assert [run.repeats for run in lab.drive().runs].count(0) == 4


@pytest.mark.parametrize("damage", [None, "missing", "cut off"])
def test_an_interrupted_search_continues_and_its_failed_trial_gets_another_try(lab, damage):
    lab.unpack("run_interrupted")
    if damage:
        DAMAGE[damage](next(lab.output.glob("checkpoints/trial-0_*")))
    lab.write(**SPEC)
    lab.drive()
    baseline, failed, third, _ = lab.result()["trials"]
    assert (baseline["history"], third["history"]) == (curve(0.9), curve(0.25))
    assert (failed["state"], failed["history"]) == ("failed", curve(0.3)[:1])
    assert "trial 1 failed in an earlier run, and gets another try." in lab.said


@pytest.mark.parametrize(
    ("place", "damage"), [*(("checkpoints/trial-2_*", kind) for kind in DAMAGE), ("best", "cut off")]
)
def test_without_checksums_too_a_good_best_is_never_replaced_by_a_bad_one(lab, place, damage):
    lab.unpack("run_interrupted")
    DAMAGE[damage](next(lab.output.glob(place)))
    lab.write(**SPEC)
    lab.drive(intervals=0)
    assert json.loads((lab.output / "best/state.json").read_text()) == {"step": 20, "x": 0.25}


@pytest.mark.parametrize("name", ["train_interrupted", "train_finished"])
def test_a_folder_of_tuner_train_opens_and_continues(lab, name):
    stored = lab.unpack(name)
    assert Folder(str(lab.output)).read().baseline.step == stored["best"]["step"]
    lab.write(**SPEC)
    lab.python("-m", "tuner.train", "toy.yaml", "--output", lab.output)
    assert lab.result()["trials"][0]["history"] == curve(0.9)
    assert json.loads((lab.output / "best/state.json").read_text())["step"] == 60


def test_a_key_that_the_spec_no_longer_has_does_not_keep_a_record_from_opening(lab):
    header = lab.drive(intervals=0).header.model_dump(mode="json")
    assert Header.model_validate(header | {"spec": header["spec"] | {"retired": 1}}).spec.trials == 8
