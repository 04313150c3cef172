"""The shared service: PostgreSQL, SeaweedFS, an MLflow server, a Ray head and two nodes that share no folder."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import optuna
import pytest
from mlflow import MlflowClient
from toy import ToyConfig, expected

from tests.support import user_script
from tests.support.compose import Stack
from tests.support.harness import listeners, wait_for
from tests.support.ports import answer, ports
from tuner.record.store import open_store, store_location
from tuner.record.study import StudyRecord

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(900)]


@pytest.fixture(autouse=True)
def _mlflow_token(stack, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", stack.secrets["RAY_AUTH_TOKEN"])


def _start_ray(stack, generation):
    stack.start_node("head", f"head{generation}", {"CPU": 0})
    for name in "ab":
        stack.start_node("worker", f"{name}{generation}", {"CPU": 1})


@pytest.fixture(scope="module")
def stack(module_lab):
    stack = Stack(module_lab.environment)
    try:
        stack.start_postgres()
        for service in ("s3", "bucket", "mlflow"):
            stack.start(service)
        _start_ray(stack, 1)
        yield stack
    finally:
        stack.close()


@pytest.fixture(scope="module")
def search(stack, module_lab):
    lab, head = module_lab, stack.variables("head")
    storage = head["TUNER_STORAGE"].replace("tuner@", f"tuner:{head['PGPASSWORD']}@")
    laptop = {"RAY_AUTH_TOKEN": head["RAY_AUTH_TOKEN"], "RAY_API_SERVER_ADDRESS": stack.local("http://127.0.0.1:8265")}
    lab.environment["ON_THE_LAPTOP"] = "sesame"
    lab.write(
        trainer="toy:ExportingConfig",
        config={"trace": "trace.jsonl", "pause": 0.5, "message": "${env:ON_THE_LAPTOP}"},
        trials=12,
        confirm={"finalists": 1, "seeds": 2},
    )

    def job(*arguments, status=0):
        return lab.python("-m", "tuner.job", *arguments, status=status, **laptop)

    def histories():
        snapshot = StudyRecord("toy", storage).read()
        return [[(e.step, e.value) for e in trial.evaluations] for trial in snapshot.trials] if snapshot else []

    def progress(more):
        before = sum(map(len, histories()))
        wait_for(lambda: sum(map(len, histories())) >= before + more, pause=0.5)

    def hold(held):  # so that the search cannot end while the test is busy
        (lab.path / "trace.hold").touch() if held else (lab.path / "trace.hold").unlink()

    seen = SimpleNamespace(lab=lab, storage=storage, head=head, job=job)
    job("submit", "toy.yaml")
    wait_for(lambda: len({event["home"] for event in lab.events()}) == 2)
    progress(2)
    hold(True)
    seen.homes = {event["home"] for event in lab.events()}
    seen.second_driver = lab.run("--output", "elsewhere", status=2, **head)
    seen.second_job = job("submit", "toy.yaml", status=2)
    stack.kill("a1")
    hold(False)
    progress(5)
    seen.before_head_died = histories()
    for name in ("head1", "b1"):
        stack.kill(name)
    _start_ray(stack, 2)  # with empty folders: only the stores are left
    job("submit", "toy.yaml")
    progress(2)
    hold(True)
    seen.stopped = job("stop", "toy")
    hold(False)
    job("submit", "toy.yaml")
    seen.followed = job("follow", "toy")
    seen.result = json.loads((stack.path / "head2/runs/toy/result.json").read_text())
    return seen


def test_trials_ran_on_both_nodes(search, stack):
    assert search.homes == {str(stack.path / "a1"), str(stack.path / "b1")}


def test_every_service_listens_on_loopback(search, stack):
    processes = [item for process in stack.running.values() for item in [process, *process.children(recursive=True)]]
    assert {ip for ip, _ in listeners(processes)} == {"127.0.0.1"}


def test_no_port_that_the_hosts_users_can_reach_answers_without_its_secret(search, stack):
    """They reach every port on a container's own address, published or not."""

    def answers(*names):
        processes = [item for name in names for item in [stack.running[name], *stack.running[name].children(True)]]
        return {answer(port) for port in ports(processes)}

    assert answers("head2", "a2", "mlflow") == {401, "UNAUTHENTICATED"}
    s3 = stack.ports[8333]  # SeaweedFS binds its other ports to its container's loopback
    assert (answer(s3), answer(s3 + 10000)) == (403, "UNAVAILABLE")


def test_seaweedfs_starts_without_the_reconnection_that_can_leave_it_spinning(stack):
    log = (stack.path / "s3.log").read_text()
    assert "+ client .s3@" in log and "redirected to leader" not in log


def test_no_node_reports_home_or_probes_for_a_cloud(search):
    assert "dashboard.py" in search.lab.guard_log.read_text()
    assert search.lab.refused_calls() == []


def test_a_second_driver_is_refused_wherever_it_runs(search):
    assert "another driver is already running the search 'toy'" in search.second_driver
    assert "already running on this cluster" in search.second_job
    assert not (search.lab.path / "elsewhere").exists()


def test_a_job_can_be_stopped_and_followed(search):
    assert "The job is stopped" in search.stopped
    assert "Continuing" in search.followed
    assert "Best: trial" in search.followed


def test_nothing_is_lost_or_doubled(search):
    client = MlflowClient(search.head["MLFLOW_TRACKING_URI"])
    runs = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    runs = sorted(runs, key=lambda run: int(run.data.tags["trial"]))
    study = optuna.load_study(study_name="toy", storage=search.storage)
    assert len(runs) == len(study.trials) == len(search.result["trials"]) == 12
    for trial, run, frozen in zip(search.result["trials"], runs, study.trials, strict=True):
        curve = [(10 * n, expected(ToyConfig(**trial["params"]), 10 * n)) for n in range(1, len(trial["history"]) + 1)]
        assert trial["state"] in ("completed", "stopped")
        assert [tuple(item) for item in trial["history"]] == curve == sorted(frozen.intermediate_values.items())
        assert sorted((item.step, item.value) for item in client.get_metric_history(run.info.run_id, "score")) == curve
    for earlier, trial in zip(search.before_head_died, search.result["trials"], strict=False):
        assert [tuple(item) for item in trial["history"][: len(earlier)]] == earlier


def test_the_best_model_and_checkpoint_load_through_mlflow_without_s3_keys(search):
    script = """
import glob, mlflow, torch
print(mlflow.pytorch.load_model("models:/toy@best")(torch.ones(3, 1))[0].item())
run = mlflow.MlflowClient().get_model_version_by_alias("toy", "best").run_id
print(open(glob.glob(mlflow.artifacts.download_artifacts(run_id=run) + "/best/*/checkpoint/state.json")[0]).read())
"""
    variables = {"MLFLOW_TRACKING_URI": search.head["MLFLOW_TRACKING_URI"], "MLFLOW_DISABLE_TELEMETRY": "true"}
    variables["MLFLOW_TRACKING_TOKEN"] = search.head["RAY_AUTH_TOKEN"]
    model, checkpoint = search.lab.python("-c", script, **variables).splitlines()[:2]
    best = search.result["best"]
    assert float(model) == pytest.approx(best["params"]["x"])
    assert json.loads(checkpoint) == {"step": best["step"], "x": best["params"]["x"]}


def test_two_searches_join_by_address_and_share_the_stores_without_mixing(search, stack):
    lab = search.lab
    address = f"127.0.0.1:{stack.ports[6379]}"
    options = ["--address", address, "--set=trainer=toy:ToyConfig", "--set=confirm=null", "--set=config.pause=0"]
    drivers = [
        lab.start_run(*options, f"--set=name={name}", f"--set=trials={trials}", **search.head)
        for name, trials in (("one", 3), ("two", 4))
    ]
    for driver in drivers:
        assert search.head["PGPASSWORD"] not in lab.finish(driver)
    client = MlflowClient(search.head["MLFLOW_TRACKING_URI"])
    for name, trials in (("one", 3), ("two", 4), ("toy", 12)):
        assert len(optuna.load_study(study_name=name, storage=search.storage).trials) == trials
        assert len(client.search_runs([client.get_experiment_by_name(name).experiment_id])) == trials
    assert (lab.path / "runs/one/best/state.json").exists()


def test_going_back_and_optunas_calls_work_on_postgresql_and_s3(search, lab, monkeypatch):
    for name, value in search.head.items():
        if name.startswith(("TUNER_STORAGE", "TUNER_CHECKPOINTS", "AWS_", "PGPASSWORD")):
            monkeypatch.setenv(name, value)
    lab.write(name="steered", trials=2, asha=False)
    before = lab.drive(slots=2, intervals=6)
    store = open_store(store_location(before.header, lab.output))
    store.delete(before.baseline.evaluations[-1].checkpoint)
    study = optuna.load_study(study_name="steered", storage=search.storage)
    study.tell(1, state=optuna.trial.TrialState.PRUNED)
    study.enqueue_trial({"x": 0.2})
    after = lab.drive()
    assert any("It goes back to step 20." in line for line in lab.said)
    assert [(trial.state, trial.step) for trial in after.trials] == [
        ("completed", 60),
        ("stopped", 30),
        ("completed", 60),
    ]
    assert StudyRecord("steered", search.storage).read() == after
    assert store.picture("gone.png") is None


def test_a_script_travels_with_a_job_and_resumes_from_s3(search, stack, scripted):
    crashing = {"counts": True, "resumes": True, "images": True, "fault": "kill", "at": 4, "pause": 0.2}
    lab = scripted(crashing, {"command": "./run.sh --epochs {steps} --out {output} --photos photos"}, name="travels")
    (lab.path / "code").mkdir()
    (lab.path / "train.py").rename(lab.path / "code/train.py")
    (lab.path / "run.sh").write_text(f'#!/bin/sh\nSTARTS={lab.path}/starts.jsonl exec python code/train.py "$@"\n')
    (lab.path / "photos").mkdir()
    (lab.path / "run.sh").chmod(0o755)
    assert "photos is not sent with the job" in search.job("submit", lab.spec)
    (lab.path / "run.sh").unlink()
    assert "Best: the baseline" in search.job("follow", "travels")
    output = stack.path / "head2/runs/travels"
    history = json.loads((output / "result.json").read_text())["trials"][0]["history"]
    assert history == [[epoch, user_script.expected(0.9, epoch)] for epoch in range(1, 7)]
    assert json.loads((output / "best/state.json").read_text())["epoch"] == 6
    assert lab.starts()[0]["found"] == [] and "samples_3.png" in lab.starts()[1]["found"]
    assert not list(stack.path.glob("*2/t/tuner-output-*"))  # nor that of the worker that was ended
    assert str(lab.path) not in {start["cwd"] for start in lab.starts()}


def test_a_node_without_the_scripts_folder_runs_its_own_copy(search, stack, scripted):
    lab = scripted({"counts": True}, {"command": "python train.py --out {output}"}, name="copied", trainer_path="mine")
    (lab.path / "mine").mkdir()
    (lab.path / "train.py").rename(lab.path / "mine/train.py")
    driver = lab.start_run("--address", f"127.0.0.1:{stack.ports[6379]}", **search.head)
    assert any("Ray dashboard" in line for line in iter(driver.stdout.readline, ""))
    shutil.rmtree(lab.path / "mine")
    assert "Best: the baseline" in lab.finish(driver)


def test_one_trial_spans_both_nodes_and_gives_back_the_one_when_the_other_is_lost(search, stack, grouped):
    lab = grouped(name="spanning", steps=60, config={"trace": "trace.jsonl", "pause": 0.5})
    address = f"127.0.0.1:{stack.ports[6379]}"
    refusal = lab.start_run("--address", address, "--set=name=many", "--set=resources.processes=3", **search.head)
    driver = lab.start_run("--address", address, **search.head)
    wait_for(lambda: len(lab.events()) > 6)  # into the second interval
    lab.trace.with_suffix(".hold").touch()
    assert "the cluster has the cores for only 2 of them" in lab.finish(refusal, 2)
    homes = {json.loads(event["event"])[1]: Path(event["home"]).name for event in lab.events()}
    assert sorted(homes.values()) == ["a2", "b2"]
    survivor = stack.running[homes[0]].children(recursive=True)
    assert {ip for ip, _ in listeners(survivor)} == {"127.0.0.1"}
    stack.kill(homes[1])
    lab.trace.with_suffix(".hold").unlink()
    assert any("Waiting for a node" in line for line in iter(driver.stdout.readline, ""))
    other = ["--set=name=meanwhile", "--set=resources.processes=1", "--set=steps=10", "--set=trainer=toy:ToyConfig"]
    assert "Best:" in lab.run("--address", address, *other, **search.head)  # on the node that the group has given back
    stack.start_node("worker", "c2", {"CPU": 1})
    lab.finish(driver)
    evaluations = StudyRecord("spanning", search.storage).read().baseline.evaluations
    curve = [(step, expected(ToyConfig(), step), 2) for step in range(10, 70, 10)]
    assert [(item.step, item.value, item.metrics["processes"]) for item in evaluations] == curve
    assert (lab.path / "runs/spanning/logs/trial-0.log").read_text().count("rank 0 at step 0") == 1


def test_each_kind_of_node_gets_the_preflight(search, stack, troubled):
    for kind in ("H100", "V100"):
        variables = {
            "TROUBLE": str(stack.path / kind),
            "RAY_OVERRIDE_LABELS": json.dumps({"ray.io/accelerator-type": kind}),
        }
        stack.start_node("worker", kind, {"CPU": 1, "GPU": 1}, **variables)
    wait_for(lambda: all("Ray runtime started" in stack.log(kind) for kind in ("H100", "V100")))
    (stack.path / "V100/preflight").write_text("raise no kernel image is available")
    lab = troubled(name="kinds", resources={"gpus": 1})
    printed = lab.run("--address", f"127.0.0.1:{stack.ports[6379]}", status=2, **search.head)
    assert "The preflight has passed" in printed and "For a V100" in printed
    for kind in ("H100", "V100"):
        stack.kill(kind)


def test_a_cluster_that_can_grow_is_waited_for_and_one_that_cannot_is_refused(search, stack):
    lab, address = search.lab, f"127.0.0.1:{stack.ports[6379]}"
    options = ["--address", address, "--set=name=big", "--set=trials=2", "--set=resources.cpus=3"]
    options += ["--set=trainer=toy:ToyConfig", "--set=confirm=null", "--set=config.pause=0"]
    assert "resources.cpus: a trial asks for 3" in lab.run(*options, status=2, **search.head)
    announce_bigger_nodes = f"""
from ray._raylet import GcsClient
from ray.core.generated.autoscaler_pb2 import ClusterConfig, NodeGroupConfig
config = ClusterConfig(node_group_configs=[NodeGroupConfig(name="big", resources={{"CPU": 3}}, max_count=1)])
GcsClient(address="{address}").report_cluster_config(config.SerializeToString())
"""
    lab.python("-c", announce_bigger_nodes, **search.head)
    driver = lab.start_run(*options, **search.head)
    assert any("Waiting for the cluster to scale up" in line for line in iter(driver.stdout.readline, ""))
    stack.start_node("worker", "big", {"CPU": 3})
    assert "Best:" in lab.finish(driver)
