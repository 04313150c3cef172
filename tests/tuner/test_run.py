"""One real search, with Ray and MLflow, looked at from every side."""

import ipaddress
import json
import re
import select
import socket
import urllib.error
import urllib.request
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import optuna
import pytest
from mlflow import MlflowClient
from toy import ToyConfig, expected

from tests.support.harness import alive, free_port, listeners, wait_for
from tests.support.ports import answer, ports

pytestmark = pytest.mark.xdist_group("run")
FAULTS = ["nan", "inf", "diverge", "raise", "memory", "exit", "kill", "kill_once"]


def _get(url, token=None, body=None, **headers):
    request = urllib.request.Request(
        url, body, headers=headers | ({"Authorization": f"Bearer {token}"} if token else {})
    )
    try:
        return urllib.request.urlopen(request, timeout=60).read().decode()
    except urllib.error.HTTPError as error:
        return error.code


@pytest.fixture(scope="module")
def proxy(module_lab):
    """Every command of the lab is told to use it. It answers nothing, so a caller stays in its queue."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        names = ("http_proxy", "https_proxy", "grpc_proxy", "HTTP_PROXY", "HTTPS_PROXY")
        module_lab.environment |= dict.fromkeys(names, f"http://127.0.0.1:{server.getsockname()[1]}")
        module_lab.environment |= dict.fromkeys(("no_proxy", "NO_PROXY"), "intranet.example")
        yield server


@pytest.fixture(scope="module")
def search(module_lab, proxy):
    lab = module_lab
    config = {"trace": "trace.jsonl", "pause": 0.1, "fault_at": 10, "message": "see https://u:hunter2@db/x"}
    lab.environment["LOGIN"] = "hunter2-from-a-variable"
    lab.write(
        trainer="toy:SecretConfig",
        config=config
        | {"noise": 0.001, "api_key": "hunter2-typed", "login": "${env:LOGIN}", "url": "db?token=hunter2"},
        include=[{"x": 0.5 - n / 50, "y": 0.3, "fault": fault} for n, fault in enumerate(FAULTS)],
        trials=16,
        asha={"grace_steps": 20, "reduction_factor": 2},
        confirm={"finalists": 1, "seeds": 2},
    )
    driver = lab.start("-m", "tuner.run", "toy.yaml")
    early = driver.stdout.readline() + driver.stdout.readline()
    dashboard = early.split("Ray dashboard: ")[1].split()[0]
    wait_for(lab.evaluations)
    processes = [driver, *driver.children(recursive=True)]
    token = (lab.path / "home/.ray/auth_token").read_text()
    seen = SimpleNamespace(lab=lab, listeners=listeners(processes), locked=_get(f"{dashboard}/api/v0/tasks"))
    seen.tasks = wait_for(lambda: ", step " in (tasks := str(_get(f"{dashboard}/api/v0/tasks", token))) and tasks)
    seen.status = lab.python("-m", "tuner.status", "runs/toy")
    seen.answers = Counter(answer(port) for port in ports(processes))
    raylet = next(process for process in processes if process.name() == "raylet")
    session = next(word for word in raylet.cmdline() if word.startswith("--session_dir="))
    folders = [Path(session.partition("=")[2]), Path(raylet.environ()["HOME"])]
    seen.are_private = [any(place.stat().st_mode & 0o077 == 0 for place in path.parents) for path in folders]
    seen.command_lines = [" ".join(process.cmdline()) for process in alive(processes)]
    seen.token = token
    seen.second = lab.run(status=2)
    seen.printed = early + lab.finish(driver)
    seen.left = alive(processes)
    seen.result = lab.result()
    seen.mlflow = MlflowClient(f"sqlite:///{lab.output}/mlflow.db")
    experiment = seen.mlflow.get_experiment_by_name("toy").experiment_id
    seen.runs = sorted(seen.mlflow.search_runs([experiment]), key=lambda run: int(run.data.tags["trial"]))
    return seen


def test_the_baseline_is_trial_zero_and_runs_to_the_end(search):
    baseline = search.result["trials"][0]
    assert (baseline["params"], baseline["state"]) == ({"x": 0.9, "y": 0.9}, "completed")
    assert baseline["history"] == [[step, expected(ToyConfig(noise=0.001), step)] for step in range(10, 70, 10)]


def test_asha_stops_some_trials_and_the_winner_is_confirmed(search):
    assert "stopped" in {trial["state"] for trial in search.result["trials"]}
    assert search.result["confirmation"]["verdict"] == "better"
    assert search.result["best"]["confirmed"]


@pytest.mark.parametrize(
    ("fault", "state", "reason"),
    [
        ("nan", "diverged", "loss is nan"),
        ("inf", "diverged", "score is -inf"),
        ("diverge", "diverged", "see https://u:***@db/x"),
        ("raise", "failed", "RuntimeError: see https://u:***@db/x"),
        ("memory", "failed", "MemoryError"),
        ("exit", "failed", "SystemExit: 3"),
        ("kill", "failed", "its worker was lost 4 times in a row: it crashed, or was killed"),
    ],
)
def test_a_bad_trial_ends_alone_with_its_reason_everywhere(search, fault, state, reason):
    number = 1 + FAULTS.index(fault)
    trial, tags = search.result["trials"][number], search.runs[number].data.tags
    assert (trial["state"], trial["reason"], len(trial["history"])) == (state, reason, 1)
    assert (tags["state"], tags["reason"]) == (state, reason)
    assert any(line.startswith(f"trial {number} {state}") and reason in line for line in search.printed.splitlines())


def test_a_trial_whose_worker_was_killed_once_goes_on_from_its_checkpoint(search):
    trial = search.result["trials"][len(FAULTS)]
    config = ToyConfig(noise=0.001, **trial["params"])
    assert len(trial["history"]) >= 2
    assert trial["history"] == [[10 * n, expected(config, 10 * n)] for n in range(1, len(trial["history"]) + 1)]


def test_the_study_the_result_and_mlflow_agree(search):
    study = optuna.load_study(study_name="toy", storage=f"sqlite:///{search.lab.output}/study.db")
    assert len(study.trials) == len(search.runs) == len(search.result["trials"]) == 16
    for trial, frozen, run in zip(search.result["trials"], study.trials, search.runs, strict=True):
        logged = search.mlflow.get_metric_history(run.info.run_id, "score")
        assert trial["history"] == [list(item) for item in sorted(frozen.intermediate_values.items())]
        assert trial["history"] == sorted([metric.step, metric.value] for metric in logged)
        assert (frozen.state.name, frozen.user_attrs["ended_as"]) == ("COMPLETE", trial["state"])
        assert frozen.params["x"] == trial["params"]["x"] == float(run.data.params["x"])
        assert frozen.value == (float("inf") if trial["state"] == "failed" else trial["value"])


def test_mlflow_holds_the_spec_the_versions_and_the_best_checkpoint(search):
    run = search.runs[search.result["best"]["trial"]]
    artifacts = Path(run.info.artifact_uri.removeprefix("file://"))
    assert artifacts.is_relative_to(search.lab.output)
    assert json.loads((artifacts / "spec.json").read_text())["trials"] == 16
    assert json.loads((artifacts / "versions.json").read_text())["optuna"] == optuna.__version__
    assert next(artifacts.rglob("state.json")).read_text() == (search.lab.output / "best/state.json").read_text()


def test_confirmation_runs_stand_in_an_experiment_of_their_own(search):
    runs = search.mlflow.search_runs([search.mlflow.get_experiment_by_name("toy-confirmation").experiment_id])
    values = [seed["value"] for item in search.result["confirmation"]["candidates"] for seed in item["seeds"]]
    assert sorted(run.data.metrics["rescored_score"] for run in [search.runs[0], *runs]) == sorted(values)


def test_the_terminal_shows_progress_and_no_noise(search):
    for phrase in (
        "At most 1,140 steps",
        "best so far",
        "left",
        "log in with the token",
        "python -m tuner.ui runs/toy",
    ):
        assert phrase in search.printed
    for noise in ("WARNING", "INFO", "pid=", "Traceback"):
        assert noise not in search.printed


def test_no_secret_is_shown_or_stored(search):
    assert "hunter2" not in search.printed
    assert [file for file in search.lab.output.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()] == []


def test_nothing_outside_is_contacted(search):
    assert "dashboard.py" in search.lab.guard_log.read_text()  # the process that would probe was being watched
    assert search.lab.refused_calls() == []


def test_the_guard_refuses_and_records_a_call(lab):
    synthetic = "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 80))"
    assert "the tests allow no call to 192.0.2.1" in lab.python("-c", synthetic, status=1)
    assert len(lab.refused_calls()) == 1
    lab.guard_log.unlink()


def test_everything_listens_on_loopback(search):
    addresses = {(ipaddress.ip_address(ip), name) for ip, name in search.listeners}
    assert len(addresses) > 3
    assert [(ip, name) for ip, name in addresses if not ip.is_loopback] == []


def test_the_dashboard_needs_the_token_and_names_trials(search):
    assert search.locked == 401
    assert re.search(r"toy: trial \d+[ ()\w]*, step \d+, score \d\.\d+", search.tasks)


def test_status_sees_the_running_search_from_another_process(search):
    assert (
        search.status.startswith("toy: running\n") and "/16 trials" in search.status and "best so far" in search.status
    )


def test_no_port_answers_without_the_token(search):
    assert set(search.answers) == {401, "UNAUTHENTICATED"}


def test_other_users_can_read_neither_rays_folders_nor_a_secret_on_a_command_line(search):
    assert search.are_private == [True, True]
    assert [line for line in search.command_lines if search.token in line or "hunter2" in line] == []


def test_nothing_goes_to_a_proxy(search, proxy):
    assert select.select([proxy], [], [], 0)[0] == []


def test_workers_are_reused_and_get_the_real_home_and_one_thread(search):
    events = search.lab.events()
    assert {(event["home"], event["threads"]) for event in events} == {(str(search.lab.path / "home"), "1")}
    assert len({event["pid"] for event in events}) < 20  # each of 14 failures ends one; without reuse, there are 36


def test_a_trial_that_asks_for_no_gpu_sees_none(search):
    assert {(event["device"], event["gpus"]) for event in search.lab.events()} == {("cpu", "")}


def test_a_second_search_on_the_folder_is_refused(search):
    assert "another run is already using this folder" in search.second


def test_no_process_and_no_stray_file_is_left(search):
    assert search.left == []
    assert not (search.lab.path / "mlruns").exists()
    assert [path.name for path in (search.lab.path / "home").iterdir() if "ray" in path.name] == [".ray"]


def test_the_ui_serves_the_search_only_with_its_token_on_loopback_and_stops_cleanly(search):
    port = free_port()
    ui = search.lab.start("-m", "tuner.ui", "runs/toy", "--port", port)
    server, _, token = ui.stdout.readline().split()[2].partition("#")[0].partition("/?token=")
    assert server == f"http://127.0.0.1:{port}"
    assert "MLflow" in _get(f"{server}/?token={token}")
    assert '"name": "toy"' in _get(f"{server}/api/2.0/mlflow/experiments/search?max_results=9", token)
    run = search.runs[0].info.run_id
    delete = {"url": f"{server}/api/2.0/mlflow/runs/delete", "body": json.dumps({"run_id": run}).encode()}
    delete["Content-Type"] = "application/json"
    assert (_get(**delete), _get(**delete, token=token, Origin="http://127.0.0.1:1")) == (401, 403)
    assert search.mlflow.get_run(run).info.lifecycle_stage == "active"
    assert _get(f"{server}/ajax-api/3.0/mlflow/assistant/config", token) == 404
    assert _get(f"{server}/", token, Host="elsewhere.example") == 403
    processes = ui.children(recursive=True)
    assert not any(token in " ".join(process.cmdline()) for process in processes)
    assert {ip for ip, _ in listeners(processes)} == {"127.0.0.1"}
    ui.terminate()
    assert search.lab.finish(ui, 143).startswith("Stopped by SIGTERM")
    wait_for(lambda: not alive(processes), 10)


def test_sampling_needs_a_trainer_that_can(search):
    assert "has no sample()" in search.lab.python("-m", "tuner.sample", "runs/toy", "--to", "images", status=2)
