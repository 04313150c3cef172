"""Failing trainers and machines, and edited code, on the real study and in this process."""

import itertools
import sys
from contextlib import closing
from dataclasses import replace

import optuna
import pytest
from toy import Toy, ToyConfig, expected

from tests.support.harness import curves, take_turn, updates
from tuner.engine.slot import Slot
from tuner.errors import BadInput, RunFailed
from tuner.record.folder import Folder
from tuner.spec.code import read_code
from tuner.views import words

TRAIN = Toy.train


@pytest.fixture
def fail_when(monkeypatch):
    """Takes a condition on the trainer and the number of the call."""

    def install(condition):
        calls = itertools.count(1)

        def train(self, steps):
            if condition(self, next(calls)):
                raise RuntimeError("launch failure")
            return TRAIN(self, steps)

        monkeypatch.setattr(Toy, "train", train)

    return install


def undisturbed(lab):
    output, lab.output = lab.output, lab.path / "undisturbed"
    found, lab.output = curves(lab.drive()), output
    return found


@pytest.mark.parametrize("slots", [1, 3])
def test_a_machine_that_breaks_stops_the_search_and_no_trial_is_charged(lab, fail_when, slots):
    fail_when(lambda trainer, call: call > 9)
    with pytest.raises(RunFailed, match=r"No slot is left that works.*launch failure"):
        lab.drive(slots=slots)
    assert "failed" not in {trial["state"] for trial in lab.result()["trials"]}
    assert "launch failure" in (lab.output / "logs/slot-checks.log").read_text()
    fail_when(lambda trainer, call: False)
    assert {trial.state for trial in lab.drive().trials} <= {"completed", "stopped"}


def test_a_broken_slot_is_used_again_once_it_passes_a_check(lab, fail_when, monkeypatch):
    monkeypatch.setattr("tuner.engine.slot.RECHECK_SECONDS", 0)
    fail_when(lambda trainer, call: 2 <= call <= 5)
    with lab.open() as (dispatcher, _, _):
        assignment = take_turn(dispatcher)
        for _ in range(2):
            dispatcher.lose(assignment, "gone")
            assignment = dispatcher.next_assignment()
        slot = updates(assignment)
        held = [dispatcher.report(assignment, next(slot)) and len(dispatcher.broken) for _ in range(5)]
    assert held == [1, 1, 1, 1, False]
    assert any("as it has passed a check" in line for line in lab.said)


def test_a_machine_that_loses_every_worker_charges_no_trial(lab):
    with pytest.raises(RunFailed, match="keeps losing its worker"), lab.open() as (dispatcher, record, _):
        assignment = take_turn(dispatcher)
        for _ in range(9):
            dispatcher.lose(assignment, "its machine ran out of memory")
            assignment = dispatcher.next_assignment()
    assert record.snapshot.baseline.state == "unfinished"


@pytest.mark.parametrize("calls", [{5}, {5, 6}, {1, 2}, set(range(3, 99, 4))])
def test_passing_errors_change_nothing(lab, fail_when, calls):
    lab.write(trials=5, sampler="random", asha=False, confirm={"finalists": 1, "seeds": 2})
    wanted = undisturbed(lab)
    fail_when(lambda trainer, call: call in calls)
    assert curves(lab.drive()) == wanted


@pytest.mark.parametrize("after", [0, 20])
@pytest.mark.parametrize(
    "keys",
    [
        *({"seed": seed, "trials": 14} for seed in range(2)),
        {"sampler": "grid", "trials": None, "search": {"x": [0.9, 0.7, 0.5, 0.3, 0.1], "y": [0.9, 0.5, 0.1]}},
    ],
)
def test_a_part_of_the_space_that_fails_ends_only_its_own_trials(lab, fail_when, keys, after):
    """The baseline lies within it, and so do the grid's first six points."""
    lab.write(**keys, steps=30, asha=False)
    fail_when(lambda trainer, call: trainer.config.x > 0.6 and trainer.step >= after)
    snapshot = lab.drive()
    assert len(snapshot.trials) == snapshot.spec.trials
    assert [trial.state for trial in snapshot.trials] == [
        "failed" if trial.params["x"] > 0.6 else "completed" for trial in snapshot.trials
    ]
    failed = sum(trial.state == "failed" for trial in snapshot.trials)
    assert words.troubles(snapshot)[0].startswith(f"{failed} of {len(snapshot.trials)} trials failed")


@pytest.fixture
def failed_late(lab, fail_when):
    """Trial 1 has failed at step 30 on a healthy slot. The cause is gone."""
    lab.write(search=None, trials=None, include=[{"x": 0.2}], config={"trace": "trace.jsonl"})
    fail_when(lambda trainer, call: trainer.config.x == 0.2 and trainer.step >= 30)
    assert lab.drive().trials[1].state == "failed"
    fail_when(lambda trainer, call: False)
    lab.trace.unlink()
    return lab


def test_a_trial_that_failed_on_a_healthy_slot_is_not_run_again(failed_late):
    assert failed_late.drive("max_hours=5").trials[1].state == "failed"
    assert failed_late.events() == []


@pytest.mark.parametrize("cure", ["code", "flag", "resources"])
def test_after_a_change_it_goes_on_from_its_checkpoint_under_its_own_number(failed_late, own_module, cure):
    lab = failed_late
    if cure == "code":
        own_module.write_text(own_module.read_text() + "# cured\n")
    overrides = ["resources.cpus=2"] if cure == "resources" else []
    snapshot = lab.drive(*overrides, accept_changes=cure == "code", retry_failed=cure == "flag")
    curve = {step: expected(ToyConfig(x=0.2), step) for step in range(10, 70, 10)}
    assert [trial.state for trial in snapshot.trials] == ["completed", "completed"]
    assert sum(event["event"] == "begin" for event in lab.events()) == 3
    frozen = optuna.load_study(study_name="toy", storage=f"sqlite:///{lab.output}/study.db").best_trial
    assert (frozen.number, frozen.value, frozen.intermediate_values) == (1, curve[60], curve)
    assert Folder(str(lab.output)).read() == snapshot


@pytest.fixture
def own_module(lab, monkeypatch):
    """The lab's copy of the trainer, as the one that was imported."""
    monkeypatch.setattr(sys.modules["toy"], "__file__", str(lab.path / "toy.py"))
    return lab.path / "toy.py"


def test_edited_code_is_refused_once_there_are_results_unless_accepted(lab, own_module):
    own_module.write_text(own_module.read_text() + "def late():\n    from parts.nets import Net\n")
    (lab.path / "parts").mkdir()
    for name in ("parts/nets.py", "parts/layers.py", "plot.py"):
        (lab.path / name).write_text("from . import layers\n")
    lab.drive(intervals=0)
    own_module.write_text(own_module.read_text() + "# before any result\n")
    lab.drive(intervals=8)
    (lab.path / "plot.py").write_text("# no part of the trainer\n")
    own_module.write_bytes(b"\xef\xbb\xbf" + own_module.read_bytes().replace(b"\n", b"\r\n"))
    assert words.troubles(lab.drive(intervals=1)) == []
    started = len(lab.result()["trials"])
    (lab.path / "parts/layers.py").write_text("WIDTH = 2\n")
    with pytest.raises(BadInput, match=r"trainer: parts/layers\.py changed .* --accept-changes"):
        lab.drive()
    lab.drive(accept_changes=True)
    lab.python("-m", "tuner.report", lab.output)
    assert f"code was changed (parts/layers.py) after {started} trials" in (lab.output / "report.html").read_text()
    assert len(lab.drive().header.code_changes) == 1


def test_a_baseline_from_before_an_accepted_edit_is_no_seed_of_the_confirmation(lab, own_module):
    lab.drive()
    own_module.write_text(own_module.read_text() + "\nEDITED = True\n")
    assert [run.repeats for run in lab.drive("confirm=true", accept_changes=True).runs].count(0) == 4


def test_a_worker_that_starts_after_an_edit_runs_the_code_that_the_command_began_with(lab, own_module, monkeypatch):
    monkeypatch.syspath_prepend(lab.path)
    with lab.open() as (dispatcher, _, _), closing(Slot()) as slot:
        assignment = dispatcher.next_assignment()
        own_module.write_text(own_module.read_text().replace("1 / step + luck", "1000"))

        def first_value(work):
            return next(update.outcome for update in updates(work, slot) if update.outcome).value

        assert first_value(assignment) == expected(ToyConfig(), 10)
        edited = replace(assignment.config, code=read_code(own_module.stem, lab.path))
        assert first_value(replace(assignment, config=edited, is_retry=True)) > 1000
