"""Searches over a real script, whose processes are real too."""

import io
import json
import shutil
import subprocess

import psutil
import pytest
from PIL import Image

from tests.support.harness import alive, updates, wait_for
from tests.support.user_script import expected
from tuner.errors import BadInput, RunFailed
from tuner.record.store import open_store
from tuner.spec.load import load, load_request
from tuner.spec.plan import Request
from tuner.views import words

CURVE = [(epoch, expected(0.9, epoch)) for epoch in range(1, 7)]
GRID = {"sampler": "grid", "trials": None, "asha": True}


def curve(trial):
    return [(item.step, item.value) for item in trial.evaluations]


def still_running(lab):
    pids = {pid for start in lab.starts() for pid in start["pids"]}
    return alive(process for process in psutil.process_iter() if process.pid in pids)


def test_a_search_to_its_verdict(scripted):
    lab = scripted({"images": True, "pause": 0.02}, trials=2, steps=3, confirm={"seeds": 2})
    snapshot = lab.drive(with_report=True)
    result = lab.result()
    assert curve(snapshot.baseline) == CURVE[:3]
    assert snapshot.baseline.evaluations[1].metrics == {"loss": 0.5, "fid": CURVE[1][1]}
    assert (result["confirmation"]["verdict"], result["best"]["params"]) == ("better", {"args.x": 0.3})
    assert result["confirmation"]["candidates"][1]["seeds"][0]["value"] == expected(0.3, 3, seed=2000)
    assert json.loads((lab.output / "best/state.json").read_text()) == {
        "epoch": 3,
        "x": 0.3,
        "seed": result["best"]["seed"],
    }
    assert "as the script left it" in (lab.output / "report.html").read_text()
    final = open_store(str(lab.output)).picture(snapshot.baseline.output.pictures["samples"])
    assert Image.open(io.BytesIO(final)).getpixel((0, 0)) == (3, 3, 3)
    assert {start["cwd"] for start in lab.starts()} == {str(lab.path)}
    assert lab.drive().everything == snapshot.everything and len(lab.starts()) == 5


def test_asha_stops_a_weak_script_for_good(scripted):
    lab = scripted({"daemon": True, "pause": 0.01}, search={"args.x": [0.2, 5.0]}, **GRID)
    snapshot = lab.drive()
    assert [(trial.state, trial.step) for trial in snapshot.trials] == [
        ("completed", 6),
        ("completed", 6),
        ("stopped", 1),
    ]
    assert (snapshot.trials[2].reason, still_running(lab)) == ("ranked 3 of 3 at step 1", [])
    assert [trial.state for trial in lab.drive("search={args.x: [0.2, 5.0, 6.0]}").trials][2:] == ["stopped"] * 2
    assert len(lab.starts()) == 4


def test_a_script_that_prints_once_is_never_stopped_and_counts_as_a_whole_run(scripted):
    lab = scripted({"once": True}, search={"args.x": {"low": 2, "high": 3.0}}, trials=None, total_steps=18)
    snapshot = lab.drive(slots=2)
    assert [(trial.state, trial.step) for trial in snapshot.trials] == [("completed", 1)] * 3
    assert json.loads((lab.output / "best/state.json").read_text())["epoch"] == 6


@pytest.mark.parametrize(
    ("args", "keeps_output"),
    [
        ({"counts": True, "resumes": True}, [True]),
        ({"counts": True}, [True]),  # it starts from epoch 1, and the repeated lines are skipped
        ({}, [False]),
        ({"counts": True, "fresh": True}, [True, False]),  # it refuses its own output
    ],
)
@pytest.mark.parametrize("fault", ["kill", "raise"])
def test_after_a_crash_nothing_is_lost_or_doubled(scripted, args, keeps_output, fault):
    lab = scripted(args | {"fault": fault, "at": 4})
    baseline = lab.drive().baseline
    assert (curve(baseline), baseline.state) == (CURVE, "completed")
    assert [bool(start["found"]) for start in lab.starts()] == [False, *keeps_output]
    assert len(list((lab.output / "checkpoints").iterdir())) == 1


def test_tries_that_a_damaged_output_has_cost_are_given_back(scripted):
    lab = scripted({"counts": True, "resumes": True, "fault": "raise", "at": 2, "pause": 0.01})
    (lab.path / "struck").touch()
    lab.drive(intervals=3)
    next(lab.output.glob("checkpoints/*/state.json")).write_text("{")
    (lab.path / "struck").unlink()
    baseline = lab.drive().baseline
    assert (curve(baseline), baseline.state) == (CURVE, "completed")


def test_values_that_the_driver_never_heard_of_are_not_lost(scripted):
    lab = scripted({"counts": True, "resumes": True})
    with lab.open() as (dispatcher, record, _):
        assignment = dispatcher.next_assignment()
        dispatcher.report(assignment, next(updates(assignment)))
        wait_for(
            lambda: not still_running(lab) and "6" in next(lab.output.glob("checkpoints/*/state.json")).read_text()
        )
    assert record.snapshot.baseline.step == 1
    assert curve(lab.drive().baseline) == CURVE


@pytest.mark.parametrize("counts", [True, False])
def test_an_error_ends_with_the_last_lines_and_a_command_that_repeats_it(scripted, counts):
    lab = scripted(
        {"fault": "raise", "always": True, "counts": counts, "note": "it's a; b"}, trials=2, search={"args.at": [2]}
    )
    failed = lab.drive().trials[1]
    assert (failed.state, failed.reason) == ("failed", "the script exited with status 1: RuntimeError: boom")
    assert sum("--at" in start["words"] for start in lab.starts()) <= 4
    assert "Traceback" in failed.ending.traceback
    pasted = subprocess.run(["bash", "-c", failed.ending.traceback.splitlines()[-1]], capture_output=True, text=True)
    assert "boom" in pasted.stderr and "it's a; b" in lab.starts()[-1]["words"]


def test_a_metric_that_is_never_printed_costs_one_run(scripted):
    lab = scripted(config={"metric": "fid50k"}, search={"args.x": {"low": 0, "high": 1}}, trials=9)
    with pytest.raises(RunFailed, match=r"(?s)never printed `fid50k.*Did you mean FID\?.*Its last lines.*python train"):
        lab.drive()
    assert len(lab.starts()) == 1
    assert curve(lab.drive("config.metric=fid", "trials=1").baseline) == CURVE


def test_the_command_to_paste_holds_no_secret(scripted, monkeypatch):
    monkeypatch.setenv("PLACE", "/some where")
    args = {"fault": "raise", "at": 1, "always": True, "key": "it's", "note": "${env:PLACE}/a"}
    with pytest.raises(RunFailed) as failure:
        scripted(args).drive()
    assert str(failure.value).endswith(""" --key '***' --note "${PLACE}"/a""")


def test_without_steps_or_a_baselines_value(scripted):
    keys = {"search": {"args.seed": {"low": 1, "high": 9}}, "trials": 3, "steps": None, "sampler": None}
    lab = scripted({"once": True}, {"command": "python train.py"}, **keys)
    snapshot = lab.drive(with_report=True)
    assert [trial.shown("args.seed") == "default" for trial in snapshot.trials] == [True, False, False]
    assert "--seed" not in lab.starts()[0]["words"] and "no {output}" in lab.notes[0]
    assert "best/ is empty" in (lab.output / "report.html").read_text()


@pytest.mark.parametrize("once", [False, True])
def test_an_estimate_ends_the_script_and_keeps_nothing(scripted, once):
    lab = scripted({"once": once, "daemon": True, "pause": 0.05}, resources={"cpus": 2}, steps=6 if once else 9000)
    assert "A step of the baseline takes" in lab.run("--estimate")
    assert len(lab.starts()) == 1 and not still_running(lab) and not lab.output.exists()


def test_nan_diverges(scripted):
    lab = scripted(trials=2, search={"args.fault": ["nan"]})
    assert [(trial.state, trial.reason) for trial in lab.drive().trials] == [
        ("completed", None),
        ("diverged", "fid is nan"),
    ]


@pytest.mark.parametrize(("epochs", "said"), [(4, "With steps: 4"), (7, "was left out"), (10**6, "was ended there")])
def test_more_or_fewer_values_than_steps(scripted, epochs, said):
    lab = scripted({"epochs": epochs, "pause": 0.005})
    snapshot = lab.drive()
    assert (curve(snapshot.baseline), snapshot.baseline.state) == (CURVE[:epochs], "completed")
    assert said in " ".join(words.troubles(snapshot) + words.limits(snapshot, 1)) and not still_running(lab)


def test_a_program_that_is_not_there_is_refused_before_any_trial(scripted):
    with pytest.raises(BadInput, match=r"config\.command: train\.py is not a program.*python train\.py"):
        scripted(config={"command": "train.py"}).drive()


def test_an_edit_or_another_argument_is_not_mixed_with_earlier_results(scripted):
    lab = scripted({"counts": True}, trials=2)
    with lab.open() as (dispatcher, _, _):
        assignment = dispatcher.next_assignment()
        next(update for update in updates(assignment) if not dispatcher.report(assignment, update))
        (lab.path / "train.py").write_text((lab.path / "train.py").read_text() + "# edited")
        assignment = dispatcher.next_assignment()
        with pytest.raises(RunFailed, match=r"train\.py changed while the search ran"):
            dispatcher.report(assignment, next(updates(assignment)))
    for change, message in [
        ("trials=2", r"train\.py changed since"),
        ("config.args.counts=null", "was True and is now None"),
    ]:
        with pytest.raises(BadInput, match=message):
            lab.drive(change)
    assert lab.drive(accept_changes=True).trials[1].state == "completed"


def test_a_run_that_may_have_resumed_with_edited_code_starts_again(scripted):
    lab = scripted({"counts": True, "resumes": True, "fault": "kill", "at": 3})
    script = lab.path / "train.py"
    editing = "    if done:\n        Path(__file__).write_text(Path(__file__).read_text() + '#')\n    for epoch in"
    script.write_text(original := script.read_text().replace("    for epoch in", editing))
    with pytest.raises(RunFailed, match="changed while the search ran"):
        lab.drive()
    wait_for(lambda: not still_running(lab))
    script.write_text(original)
    assert curve(lab.drive().baseline) == CURVE and lab.starts()[-1]["found"] == []


def test_a_damaged_winner_is_restored_from_best_or_else_trained_again(scripted):
    lab = scripted({"counts": True, "resumes": True})
    lab.drive()
    for starts, folders in [(1, ["checkpoints/*"]), (2, ["checkpoints/*", "best"])]:
        for folder in folders:
            next(lab.output.glob(f"{folder}/state.json")).write_text("{")
        assert curve(lab.drive().baseline) == CURVE and len(lab.starts()) == starts
        assert [json.loads(file.read_text())["epoch"] for file in lab.output.rglob("state.json")] == [6, 6]


def test_links_and_pipes_in_the_output_do_no_harm(scripted):
    odd = "cd $0; mkdir a; echo w > a/w; ln -s a latest; ln -s . loop; ln -s gone dead; mkfifo p"
    odd += "; echo x > no.png; echo fid=1"
    lab = scripted(config={"command": ["sh", "-c", odd, "{output}"]}, steps=1)
    assert lab.drive().baseline.state == "completed"
    shutil.rmtree(lab.output / "checkpoints")
    assert (lab.output / "best/latest/w").read_text() == "w\n"


def test_only_a_command_that_this_user_has_run_is_taken_from_an_output_folder(scripted):
    lab = scripted(steps=1)
    lab.drive()
    best = lab.output / "best.yaml"
    assert load(str(best), baseline_only=True).config({}).words("o")[-2:] == ["--x", "0.9"]
    with pytest.raises(BadInput, match="only your script can load"):
        load_request(Request(str(best), baseline_only=True, for_sampling=True))
    best.write_text(best.read_text().replace("- python", "- rm"))
    with pytest.raises(BadInput, match=r"would run 'rm train\.py.*--trust-code"):
        load(str(best), baseline_only=True)
    assert load_request(Request(str(best), baseline_only=True, trust_code=True)).config({}).command[0] == "rm"


def test_on_ray_a_stopped_script_ends_at_once_and_none_outlives_a_killed_search(scripted, no_mlflow):
    """Trial 2 is stopped while trial 1 hangs, so no later trial takes over its slot."""
    args = {"daemon": True, "counts": True, "fault": "hang", "always": True}
    lab = scripted(args, search={}, include=[{"args.x": 0.2, "args.at": 5}, {"args.x": 5.0, "args.at": 2}], trials=3)
    driver = lab.start_run(**no_mlflow)
    wait_for(lambda: len(lab.starts()) == 3 and len(still_running(lab)) == 2)
    hanging = next(start for start in lab.starts() if start["x"] == 0.2)
    assert {process.pid for process in still_running(lab)} == set(hanging["pids"])
    seen = hanging["environment"]
    assert [seen[name] for name in ("PYTHONPATH", "HOME")] == [lab.environment[name] for name in ("PYTHONPATH", "HOME")]
    assert (seen["OMP_NUM_THREADS"], seen["CUDA_VISIBLE_DEVICES"]) == ("1", "")
    driver.kill()
    wait_for(lambda: not still_running(lab), seconds=20)
