"""The preflight, on declared cards. `test_machines.py` has it under Ray."""

import time

import pytest

from tests.support.harness import InThisProcess, updates
from tuner.engine import preparation
from tuner.engine.messages import Update
from tuner.engine.process import WorkerProcess
from tuner.engine.slot import Slot
from tuner.errors import BadInput
from tuner.spec.code import Code

TRACED = {"config": {"trace": "trace.jsonl"}, "resources": {"gpus": 1}, "trials": 2, "steps": 20}


@pytest.fixture
def lab(troubled, monkeypatch):
    lab = troubled(**TRACED)
    monkeypatch.setenv("TROUBLE", str(lab.path))
    monkeypatch.setattr("tuner.engine.preflight._launch_kernel", lambda _: None)  # this process has imported torch
    return lab


def check(lab, *overrides, worker=InThisProcess):
    said = []
    found = preparation.check_cards(lab.plan(*overrides), Code(), lambda work: updates(work, Slot(worker)), said.append)
    return found, said[-1:]


# As torch and CUDA word them.
@pytest.mark.parametrize(
    ("error", "way_out"),
    [
        ("The NVIDIA driver on your system is too old (found version 12020). Please update", "580 or later"),
        ("CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might", "V100"),
        ("CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has a total capacity of", "Free the card"),
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", "Free the card"),
        ("Torch not compiled with CUDA enabled", "built with CUDA"),
        ("CUDA error: uncorrectable ECC error encountered", "check the card"),
    ],
)
def test_a_card_that_fails_is_refused_with_the_cause_and_the_way_out(error, way_out, lab):
    (lab.path / "preflight").write_text(f"raise {error}")
    with pytest.raises(BadInput) as refusal:
        check(lab)
    assert all(part in str(refusal.value) for part in ("resources.gpus: ", error.split("\n")[0], way_out))


@pytest.mark.parametrize(("trouble", "cause"), [("hang", "it did nothing for 1 s"), ("segfault", "it crashed")])
def test_so_is_one_that_hangs_or_crashes(trouble, cause, lab):
    (lab.path / "preflight").write_text(trouble)
    with pytest.raises(BadInput, match=f"fails the preflight: .*{cause}"):
        check(lab, "stall_seconds=1", worker=WorkerProcess)


def test_a_crash_in_a_faster_way_only_leaves_it_off(lab):
    (lab.path / "speed").write_text("segfault")
    found, (line,) = check(lab, worker=WorkerProcess)
    assert found == {"": {}}
    assert "stays off: it crashed" in line


def test_a_trainer_cannot_choose_a_setting_that_changes_the_result(lab, monkeypatch):
    monkeypatch.setattr(lab.plan().config_class, "speed_settings", lambda *_: {"x": 0.2})
    found, (line,) = check(lab)
    assert found == {"": {}}
    assert "marked Operational, not x" in line


def test_without_a_gpu_there_is_none(lab):
    (lab.path / "preflight").write_text("raise no card")
    assert check(lab, "resources.gpus=0") == ({}, [])


def test_each_kind_of_node_gets_its_own_preflight_and_its_own_choice(lab):
    def turn(kind):
        assignment = dispatcher.next_assignment()
        slot = updates(assignment, Slot(InThisProcess, kind=kind))
        while dispatcher.report(assignment, next(slot)) and assignment not in dispatcher.broken:
            pass
        return lab.events()[-1]["graph"]

    with lab.open("trials=4", "asha=false") as (dispatcher, record, _):
        assert turn("new") is True
        (lab.path / "speed").write_text("raise capture failed")
        assert (turn("new"), turn("old")) == (True, "auto")
        (lab.path / "preflight").write_text("raise no kernel image is available")
        turn("older")
        assert len(dispatcher.broken) == 1
        assert turn("new") is True
    assert sum("The preflight has passed" in line for line in lab.said) == 2
    assert [trial.state for trial in record.snapshot.trials] == ["completed"] * 4
    assert record.snapshot.spec.config["graph"] == "auto"


def test_the_users_own_value_stands(lab):
    lab.drive("config.graph=false")
    assert {event["graph"] for event in lab.events()} == {False}


def test_the_terminal_gets_the_latest_line_of_a_long_preparation_now_and_then(monkeypatch):
    printed = ["a warning\n\rDownloading:  1%\rDownloading:  2%\r", "Downloading:  3%\r", "", ""]
    said, clock = [], iter([100, 100, 110, 130, 130])
    shown = preparation.showing_progress(lambda _: (Update("", None, text) for text in printed), said.append)
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", clock.__next__)
        assert len(list(shown(None))) == 4
    assert said == ["Downloading:  2%", "Downloading:  3%"]
