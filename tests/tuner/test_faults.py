"""Signals, outages, full disks and impossible requests, against the real command."""

import errno
import http.server
import subprocess
import threading
from pathlib import Path

import pytest
from sqlalchemy import Engine, event
from toy import Toy

from tests.support.harness import alive, free_port, kill, loopback_server, wait_for
from tuner.errors import RunFailed
from tuner.support.command import naming_a_full_disk
from tuner.support.files import write_fault


def test_sigterm_stops_busy_workers_and_leaves_a_result_and_no_process(lab, no_mlflow):
    lab.write(config={"trace": "trace.jsonl", "pause": 0.3})
    driver = lab.start_run(**no_mlflow)
    wait_for(lab.evaluations)
    lab.trace.with_suffix(".hold").touch()
    processes = driver.children(recursive=True)
    driver.terminate()
    printed = lab.finish(driver, 143)
    assert "The same command continues" in printed
    assert "Traceback" not in printed
    assert alive(processes) == []
    assert lab.result()["trials"][0]["state"] == "unfinished"
    assert lab.result()["best"] is not None
    assert "<strong>not finished</strong>" in (lab.output / "report.html").read_text()


def test_a_search_that_stops_on_failures_leaves_its_report(lab):
    lab.write(config={"fault": "raise"})
    with pytest.raises(RunFailed, match="all failed"):
        lab.drive(with_report=True)
    assert "RuntimeError: boom" in (lab.output / "report.html").read_text()


def test_when_ray_itself_dies_the_search_stops_and_fails_no_trial(lab, no_mlflow):
    lab.write(config={"pause": 0.5}, resources={"cpus": 2})
    driver = lab.start_run(**no_mlflow)
    wait_for(lab.evaluations)
    kill([process for process in driver.children(recursive=True) if process.name() == "raylet"])
    assert "Ray has stopped" in lab.finish(driver, 1)
    assert "failed" not in {trial["state"] for trial in lab.result()["trials"]}


class _Silent(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.set()
        self.server.released.wait()


def test_training_ends_while_mlflow_hangs_and_no_password_shows(lab):
    lab.write(trials=3, config={"trace": "trace.jsonl"}, resources={"cpus": 2})
    lab.trace.with_suffix(".hold").touch()
    with loopback_server(_Silent) as server:
        server.asked, server.released = threading.Event(), threading.Event()
        uri = f"http://me:hunter2@127.0.0.1:{server.server_port}"
        driver = lab.start_run(MLFLOW_TRACKING_URI=uri, MLFLOW_HTTP_REQUEST_TIMEOUT="900")
        wait_for(server.asked.is_set)
        lab.trace.with_suffix(".hold").unlink()
        wait_for((lab.output / "report.html").exists)  # all while the first call is unanswered
        server.released.set()
        printed = lab.finish(driver)
    assert "is not up to date" in printed
    assert "hunter2" not in printed + (lab.output / "tuner.log").read_text()


def test_a_full_disk_stops_the_search_and_damages_nothing(lab, no_mlflow):
    lab.output.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", lab.output], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        lab.write(config={"ballast": 1_500_000}, trials=5, asha=False)
        printed = lab.run(status=1, **no_mlflow)
        assert "is full" in printed
        assert "Traceback" not in printed
        subprocess.run(["mount", "-o", "remount,size=200m", lab.output], check=True)
        assert [len(trial.evaluations) for trial in lab.drive().trials] == [6] * 5
    finally:
        subprocess.run(["umount", "--lazy", lab.output], check=True)


def test_a_record_that_found_no_space_is_named_although_the_disk_has_room_again(lab):
    def no_further_page(connection, _):
        connection.execute("PRAGMA max_page_count = 1")

    lab.drive(intervals=1)
    event.listen(Engine, "connect", no_further_page)
    try:
        with pytest.raises(RunFailed, match=r"is full.*database or disk is full"), naming_a_full_disk(lab.output):
            lab.drive()
    finally:
        event.remove(Engine, "connect", no_further_page)
    assert len(lab.drive().trials) == 8


def test_a_wrapped_error_of_a_full_disk_is_named_and_no_other(tmp_path):
    error, wrapper = RuntimeError("could not save"), RuntimeError("aborted")
    error.__context__, wrapper.__cause__ = wrapper, error  # as after leaving Tune
    assert write_fault(tmp_path, error) is None
    error.__cause__ = OSError(errno.ENOSPC, "No space left on device")
    assert write_fault(tmp_path, error) == f"the disk that holds {tmp_path} is full: No space left on device"


def test_a_checkpoint_that_finds_no_space_does_not_fail_its_trial(lab, monkeypatch):
    monkeypatch.setattr(Toy, "save", lambda self, directory: Path("/dev/full").write_text("x"))
    with pytest.raises(RunFailed, match="is full"):
        lab.drive()
    assert lab.result()["trials"][0]["state"] == "unfinished"
    assert list((lab.output / "checkpoints").iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["resnet_cifar"],
            "resnet_cifar: resources.gpus: a trial asks for 0.5, but this machine has no GPU. Try resnet_cifar_cpu",
        ),
        (["toy.yaml", "--set", "resources.cpus=64"], "toy.yaml: resources.cpus: a trial asks for 64"),
        (["toy.yaml", "--set", "config.data=gone"], "toy.yaml: config.data: "),
        (["toy.yaml", "--address", "127.0.0.1:{port}"], "no Ray cluster answers"),
        (["toy.yaml", "--output", "toy.py/x"], "is not a folder"),
        (["quikstart"], "Did you mean quickstart?"),
    ],
)
def test_bad_input_exits_2_before_any_folder_is_made(lab, arguments, message):
    arguments = [argument.format(port=free_port()) for argument in arguments]
    printed = lab.python("-m", "tuner.run", "--no-dashboard", *arguments, status=2)
    assert message in printed
    assert "Traceback" not in printed
    assert not (lab.path / "runs").exists()
