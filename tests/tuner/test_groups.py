"""Trials of several processes, against the real commands."""

import json
import re
import shutil
import signal
from pathlib import Path

import psutil
from toy import ToyConfig, expected

from tests.support.harness import SUPPORT, alive, listeners, wait_for
from tuner.record.folder import Folder

TRAIN = ("-m", "tuner.train", "toy.yaml", "--output", "runs/toy")
TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2")
CURVE = [[step, expected(ToyConfig(), step)] for step in (10, 20, 30)]


def records(folder):
    return [(item.step, item.metrics) for item in Folder(str(folder)).read().baseline.evaluations]


def events(lab, kind):
    """Each with its process's rank, and the card that it chose."""
    found = [(json.loads(event["event"]), event) for event in lab.events()]
    return [event | {"rank": rank} | details for (name, rank, details), event in found if name == kind]


def test_a_search_that_loses_one_process_has_the_curve_of_an_undisturbed_run_under_torchrun(grouped, no_mlflow):
    lab = grouped(trainer="grouped:HaltingMaeConfig", config={"halt": "halt", "probe_samples": 100})
    search = lab.start_run(**no_mlflow)
    halted = psutil.Process(int(wait_for(lambda: (lab.path / "halt").exists() and (lab.path / "halt").read_text())))
    processes = search.children(recursive=True)
    group = [process for process in processes if "tuner.engine.process" in process.cmdline()]
    assert len(group) == 2 and {ip for ip, _ in listeners(processes)} == {"127.0.0.1"}
    halted.kill()
    wait_for(lambda: not alive(group))
    printed = lab.finish(search)
    assert re.search(r"process 1 on \S+: it crashed, or was killed. Trying again from step 10", printed)
    assert "Traceback" not in printed
    undisturbed = ("-m", "tuner.train", "toy.yaml", "--output", "undisturbed", "--set", "resources.processes=1")
    assert "A trial trains in 2 processes" in lab.python(*TORCHRUN, *undisturbed)
    assert records(lab.output) == records(lab.path / "undisturbed") and len(records(lab.output)) == 3


def test_two_groups_take_two_cards_each_and_a_third_takes_none_of_the_fifth(grouped, no_mlflow):
    include = [{"x": 0.1}, {"x": 0.2}]
    lab = grouped(resources={"cpus": 1, "gpus": 2}, include=include, trials=3, steps=10, asha=False)
    lab.trace.with_suffix(".hold").touch()
    search = lab.start_run(RAY_OVERRIDE_RESOURCES=json.dumps({"CPU": 3, "GPU": 5}), PRETEND_CARDS="1", **no_mlflow)
    wait_for(lambda: len(lab.events()) == 4)
    seen = {(event["x"], event["rank"]): event for event in events(lab, "begin")}
    lab.trace.with_suffix(".hold").unlink()
    lab.finish(search)
    assert all(seen[x, 0]["gpus"] == seen[x, 1]["gpus"] for x in (0.9, 0.1))
    assert len({event["gpus"].split(",")[int(event["card"])] for event in seen.values()}) == 4
    assert [trial["state"] for trial in lab.result()["trials"]] == ["completed"] * 3
    assert len({event["pid"] for event in lab.events()}) == 4  # the third trial took over a group


def test_trouble_in_one_process_ends_all_and_is_named(grouped):
    config = {"trace": "trace.jsonl", "login": "open\nsesame", "fault": "diverge", "fault_at": 20}
    lab = grouped(config=config, stall_seconds=8)
    (lab.path / "train").write_text("raise no luck")
    training = lab.start(*TRAIN, TROUBLE=str(lab.path))
    wait_for((lab.path / "train.met").exists)
    (lab.path / "train").write_text("hang")
    printed = lab.finish(training)
    assert re.search(r"process 1 on \S+: RuntimeError: no luck. Trying again from step 10", printed)
    assert "stalled in an interval" in printed and re.search(r"\[process 1\] .*troubled.py.* in meet", printed)
    assert "[process 1] rank 1 at step 10 ***" in printed and "sesame" not in printed
    (trial,) = lab.result()["trials"]
    assert (trial["state"], trial["reason"], trial["history"]) == ("diverged", "boom", CURVE[:2])
    assert [event["pid"] for event in lab.events() if psutil.pid_exists(event["pid"])] == []
    assert {event["rank"] for event in events(lab, "save")} == {0}
    loaded = [event["folder"] for event in events(lab, "load")]
    assert loaded and loaded[::2] == loaded[1::2]  # both read one copy
    assert not any(Path(folder).parent.exists() for folder in loaded)


def test_what_torchrun_was_stopped_in_continues_with_one_process(grouped):
    lab = grouped(config={"trace": "trace.jsonl"}, resources={})
    (lab.path / "train").write_text("hang")
    training = lab.start(*TORCHRUN, *TRAIN, TROUBLE=str(lab.path))
    wait_for((lab.path / "train.met").exists)
    processes = training.children(recursive=True)
    training.send_signal(signal.SIGINT)
    assert "Stopped by SIGINT. The same command continues" in "".join(training.communicate(timeout=100))
    wait_for(lambda: not alive(processes))
    lab.python(*TRAIN)
    assert lab.result()["trials"][0]["history"] == CURVE
    assert [metrics.get("processes") for _, metrics in records(lab.output)] == [2, None, None]


def test_torchrun_restarts_its_processes_and_the_trial_continues(grouped):
    lab = grouped(resources={})
    (lab.path / "train").write_text("hang")
    training = lab.start(*TORCHRUN, "--max-restarts=1", *TRAIN, TROUBLE=str(lab.path))
    wait_for((lab.path / "train.met").exists)
    next(child for child in training.children() if child.environ()["RANK"] == "1").kill()
    assert "Continuing" in lab.finish(training)
    assert lab.result()["trials"][0]["history"] == CURVE


def test_an_estimate_times_the_group(grouped):
    lab = grouped(config={"trace": "trace.jsonl"})
    printed = lab.run("--estimate")
    assert "This machine holds 1 trial at once" in printed and "Time:" in printed
    assert sorted(event["rank"] for event in events(lab, "begin"))[-1] == 1
    assert [event["rank"] for event in events(lab, "save")] == [0]


def test_a_script_gets_all_its_cards_and_torchrun_starts_one_process_for_each(lab, no_mlflow):
    shutil.copy(SUPPORT / "ddp_script.py", lab.path / "train.py")
    config = {"command": "torchrun train.py --epochs {steps} --out {output}", "args": {"x": 0.5}, "metric": "score"}
    keys = {"search": None, "trials": 1, "steps": 2, "evaluate_every": None}
    lab.write(trainer="script", config=config, resources={"gpus": 2}, **keys)
    lab.run(RAY_OVERRIDE_RESOURCES=json.dumps({"CPU": 2, "GPU": 3}), **no_mlflow)
    assert lab.result()["trials"][0]["history"] == [[1, 1.0], [2, 0.5]]
    seen = [json.loads((lab.output / f"best/{rank}.json").read_text()) for rank in (0, 1)]
    assert seen == [{"cards": "0,1", "address": "127.0.0.1", "threads": "1"}] * 2
