"""Bad cards, leaks and changes from outside, against the real command."""

import json
import os
import re
import signal
import time
from pathlib import Path
from unittest.mock import Mock

import optuna
import psutil
import pytest
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.air.execution._internal.tracked_actor import TrackedActor
from ray.air.execution._internal.tracked_actor_task import TrackedActorTask
from ray.exceptions import OutOfMemoryError
from toy import ToyConfig, expected

from tests.support.harness import alive, kill, wait_for
from tuner.engine.ray.actors import cause_of_loss
from tuner.engine.ray.internals import memory_share, treat_any_loss_as_an_actors_death


def test_a_search_runs_around_a_full_card_and_follows_optuna_with_nobody_reading_its_output(troubled, no_mlflow):
    lab = troubled(config={"trace": "trace.jsonl"}, resources={"gpus": 1}, trials=6, steps=20, asha=False)
    hold, cards = lab.trace.with_suffix(".hold"), json.dumps({"CPU": 3, "GPU": 3})
    hold.touch()
    driver = lab.start_run(RAY_OVERRIDE_RESOURCES=cards, FULL_CARD="0", **no_mlflow)
    assert any("On GPU 0" in line and "That slot is avoided" in line for line in iter(driver.stdout.readline, ""))
    driver.stdout.close()
    wait_for(lambda: len(lab.events()) == 2)
    study = optuna.load_study(study_name="toy", storage=f"sqlite:///{lab.output}/study.db")
    (pruned,) = [trial.number for trial in study.trials if trial.params["x"] == lab.events()[0]["x"]]
    study.tell(pruned, state=optuna.trial.TrialState.PRUNED)
    study.enqueue_trial({"x": 0.2, "y": 0.3})
    wait_for(lambda: len(lab.events()) == 3)  # its slot has gone on, in the middle of the interval
    hold.unlink()
    assert (driver.wait(300), driver.stderr.read()) == (0, "")
    trials = lab.result()["trials"]
    assert [trial["state"] for trial in trials] == ["stopped" if n == pruned else "completed" for n in range(6)]
    assert lab.result()["best"]["params"] == {"x": 0.2, "y": 0.3}
    assert {(event["gpus"], event["graph"]) for event in lab.events()} == {("1", True), ("2", True)}
    assert (lab.output / "report.html").exists()


def test_half_gpu_trials_spread_over_the_cards_before_they_share_one_and_a_fifth_waits(lab, no_mlflow):
    include = [{"x": 0.1}, {"x": 0.2, "fault": "raise"}, {"x": 0.3}, {"x": 0.4}]
    lab.write(config={"trace": "trace.jsonl"}, resources={"gpus": 0.5}, include=include, trials=5, steps=10)
    lab.trace.with_suffix(".hold").touch()
    driver = lab.start_run(RAY_OVERRIDE_RESOURCES=json.dumps({"CPU": 6, "GPU": 2}), **no_mlflow)
    wait_for(lambda: len(lab.events()) == 4)
    time.sleep(3)  # time for a fifth to start, which the CPUs would allow
    cards = {event["x"]: event["gpus"] for event in lab.events() if event["device"] == "cuda"}
    assert {cards[0.9], cards[0.1]} == {cards[0.2], cards[0.3]} == {"0", "1"}
    assert len(lab.result()["trials"]) == len(cards) == 4
    lab.trace.with_suffix(".hold").unlink()
    lab.finish(driver)
    assert [trial["state"] for trial in lab.result()["trials"]] == ["completed"] * 2 + ["failed"] + ["completed"] * 2
    spoilt = max(index for index, event in enumerate(lab.events()) if event["x"] == 0.2)
    assert lab.events()[spoilt]["pid"] not in {event["pid"] for event in lab.events()[spoilt + 1 :]}


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="needs a machine without NVIDIA's driver")
def test_a_card_that_torch_cannot_use_stops_the_search_before_anything_is_downloaded(lab):
    command = ["-m", "tuner.run", "resnet_cifar", "--no-dashboard"]
    printed = lab.python(*command, status=2, RAY_OVERRIDE_RESOURCES=json.dumps({"CPU": 2, "GPU": 1}))
    assert re.search(r"resnet_cifar: resources.gpus: GPU 0 on \S+ fails the preflight: .*\. Install ", printed)
    assert "Traceback" not in printed
    assert not (lab.path / "runs").exists() and not (lab.path / "home/.cache/gan-tuner").exists()


def test_only_the_cores_that_the_command_may_use_count(lab):
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    driver = lab.start_run("--set", "resources.cpus=2", wrapper=one_core, RAY_OVERRIDE_RESOURCES="{}")
    assert "this machine can give one at most 1" in lab.finish(driver, 2)


def test_workers_that_leak_are_replaced_and_rays_reports_stay_off_the_terminal(troubled, no_mlflow):
    if psutil.virtual_memory().available < 14 * 2**30:
        pytest.skip("needs 14 GB of free memory")
    lab = troubled(config={"trace": "trace.jsonl", "leak": 150 * 2**20}, resources={"cpus": 2}, trials=7, steps=20)
    (lab.path / "train").write_text("fill memory")
    lab.trace.with_suffix(".hold").touch()
    threshold = memory_share() + 5 * 2**30 / psutil.virtual_memory().total
    driver = lab.start_run(RAY_memory_usage_threshold=str(threshold), **no_mlflow)
    kill([psutil.Process(wait_for(lab.events)[0]["pid"]).parent()])  # Ray's own process
    lab.trace.with_suffix(".hold").unlink()
    printed = lab.finish(driver)
    assert "it crashed, or was killed. Trying again" in printed
    assert "its machine ran out of memory. Trying again from step 10" in printed
    assert [noise for noise in ("raylet", "Traceback", "worker died") if noise in printed] == []
    pids = [event["pid"] for event in lab.events() if event["event"] == "begin"]
    assert 5 <= len(set(pids)) < 9  # two were lost, and seven trials shared the others
    for trial in lab.result()["trials"]:
        config, log = ToyConfig(**trial["params"]), (lab.output / f"logs/trial-{trial['number']}.log").read_text()
        assert trial["history"] == [[step, expected(config, step)] for step in (10, 20)][: len(trial["history"])]
        assert trial["state"] in ("completed", "stopped")
        assert {line.split()[0] for line in log.splitlines() if line.startswith("x=")} == {f"x={config.x}"}


def test_ctrl_c_during_prepare_is_a_clean_stop(troubled, no_mlflow):
    lab = troubled()
    (lab.path / "prepare").write_text("hang")
    driver = lab.start_run(**no_mlflow)
    wait_for((lab.path / "prepare.met").exists)
    processes = driver.children(recursive=True)
    os.killpg(driver.pid, signal.SIGINT)
    assert lab.finish(driver, 130) == "toy: starting Ray\nStopped by SIGINT. The same command continues from here.\n"
    assert alive(processes) == []
    assert not lab.output.exists()


def test_tune_takes_a_kill_by_rays_memory_monitor_for_a_lost_actor(monkeypatch):
    """Unpatched, this call raises, and so ends the search."""
    monkeypatch.setattr(RayActorManager, "_actor_task_failed", RayActorManager._actor_task_failed)  # to restore it
    treat_any_loss_as_an_actors_death()
    manager, errors = RayActorManager(Mock()), []
    actor = TrackedActor(1)
    manager._live_actors_to_ray_actors_resources[actor] = Mock(), Mock()
    task = TrackedActorTask(actor, on_error=lambda _, error: errors.append(str(error)))
    manager._actor_task_failed(task, OutOfMemoryError("the node is running low on memory"))
    assert manager.is_actor_failed(actor)
    assert [cause_of_loss(error) for error in errors] == ["its machine ran out of memory"]
