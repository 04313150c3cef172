"""Stored checkpoints that are damaged or gone."""

import json
import shutil

import numpy as np
import pytest
from toy import Toy

from tests.support.harness import DAMAGE, curves, updates
from tuner.engine.messages import BadCheckpoint, Update
from tuner.errors import RunFailed
from tuner.record.folder import Folder
from tuner.record.store import FolderStore
from tuner.views.report.page import render


def stored(lab, pattern):
    return sorted((lab.output / "checkpoints").glob(pattern))


def intervals(lab):
    count = sum(event["event"] == "begin" for event in lab.events())
    lab.trace.unlink(missing_ok=True)
    return count


def best(lab):
    return json.loads((lab.output / "best/state.json").read_text())


@pytest.fixture
def searching(lab):
    """Trial 1 is the better one."""
    lab.write(search=None, trials=None, include=[{"x": 0.2}, {"x": 2}], asha=False, config={"trace": "trace.jsonl"})
    return lab


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("pattern", "step"), [("trial-2_step-40_*", 30), ("trial-2_*", 0)])
def test_an_unfinished_trial_goes_back_to_an_earlier_checkpoint_or_to_the_start(searching, damage, pattern, step):
    lab = searching
    before = lab.drive(intervals=16)
    for folder in stored(lab, pattern):
        DAMAGE[damage](folder)
    intervals(lab)
    snapshot = lab.drive()
    assert any(f"It goes back to step {step}." in line for line in lab.said)
    assert intervals(lab) == (60 - step) / 10
    assert curves(snapshot)[2][2][:4] == curves(before)[2][2]
    assert [trial.state for trial in snapshot.trials] == ["completed"] * 3
    assert Folder(str(lab.output)).read() == snapshot


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_good_best_stays_and_mends_the_store(searching, damage):
    lab = searching
    before = lab.drive("confirm={finalists: 1, seeds: 2}")
    kept, (name,) = best(lab), [key.checkpoint for key in before.scores if key.purpose == "test"]
    DAMAGE[damage](lab.output / "checkpoints" / name)
    (lab.output / "best/.DS_Store").touch()
    intervals(lab)
    assert curves(lab.drive("confirm={finalists: 1, seeds: 2}")) == curves(before)
    assert best(lab) == kept == json.loads((lab.output / "checkpoints" / name / "state.json").read_text())
    assert intervals(lab) == 0


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_best_is_mended_from_the_store(searching, damage):
    searching.drive()
    DAMAGE[damage](searching.output / "best")
    searching.drive()
    assert best(searching) == {"step": 60, "x": 0.2}


def test_a_new_leader_with_a_bad_checkpoint_does_not_replace_a_good_best(searching):
    lab = searching
    lab.drive(intervals=6)
    with lab.open() as (dispatcher, _, _):
        assignment = dispatcher.next_assignment()
        update = next(updates(assignment))
        DAMAGE["cut off"](lab.output / "checkpoints" / update.outcome.checkpoint)
        dispatcher.report(assignment, update)
    assert (lab.result()["best"]["trial"], best(lab)["x"]) == (1, 0.9)
    lab.drive()
    assert best(lab) == {"step": 60, "x": 0.2}


def test_with_every_copy_gone_the_winner_alone_is_trained_again(searching):
    lab = searching
    before = lab.drive()
    for name in ("best", "checkpoints"):
        shutil.rmtree(lab.output / name)
    intervals(lab)
    assert curves(lab.drive()) == curves(before)
    assert (intervals(lab), best(lab)) == (6, {"step": 60, "x": 0.2})


def test_a_store_that_is_not_mounted_costs_nothing(searching, monkeypatch):
    lab, drive = searching, searching.path / "drive"
    monkeypatch.setenv("TUNER_CHECKPOINTS", str(drive))
    before = lab.drive(intervals=16)
    drive.rename(lab.path / "away")
    with pytest.raises(RunFailed, match="Mount it"):
        lab.drive()
    assert Folder(str(lab.output)).read().trials == before.trials


def test_nor_does_a_worker_that_cannot_see_the_store(searching):
    before = searching.drive(intervals=2)
    with pytest.raises(RunFailed, match="it is intact in the store"), searching.open() as (dispatcher, record, _):
        for _ in range(9):
            dispatcher.report(dispatcher.next_assignment(), Update("", BadCheckpoint("it is missing")))
    assert record.snapshot.trials == before.trials


def test_deleted_pictures_are_left_out_of_the_report(searching, monkeypatch):
    monkeypatch.setattr(Toy, "pictures", lambda self: {"real": np.zeros((2, 2, 1), np.uint8)}, raising=False)
    snapshot, store = searching.drive(), FolderStore(searching.output)
    assert "<h2>Samples" in render(snapshot, store, searching.output)
    shutil.rmtree(searching.output / "pictures")
    assert "<h2>Samples" not in render(snapshot, store, searching.output)


def test_sampling_from_a_damaged_best_names_the_way_out(searching):
    code = searching.path / "toy.py"
    code.write_text(code.read_text() + "Toy.sample = Toy.train\n")
    searching.python("-m", "tuner.train", "toy.yaml", "--output", searching.output)
    DAMAGE["cut off"](searching.output / "best")
    assert "best: does not load" in searching.python("-m", "tuner.sample", searching.output, "--to", "new", status=2)
