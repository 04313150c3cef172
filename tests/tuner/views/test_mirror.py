"""The mirror against a real MLflow server that comes and goes, and against the embedded database."""

import json
import shutil
import urllib.request
from contextlib import suppress

import pytest
from mlflow import MlflowClient
from toy import Toy

from tests.support.harness import free_port, kill, take_turn, wait_for
from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.record.study import sqlite_uri
from tuner.views.mlflow import experiment, tracking, view
from tuner.views.mlflow.mirror import Mirror
from tuner.views.mlflow.names import metric_name

pytestmark = pytest.mark.xdist_group("mirror")


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    folder = Folder(str(tmp_path_factory.mktemp("mlflow")))
    tracking.connect(folder)
    return folder.mlflow


def mirror_once(lab, *overrides):
    said = []
    with lab.open(*overrides) as (_, record, store):
        pass
    (lab.output / "report.html").touch()
    Mirror(record, Folder(str(lab.output)), store, lab.plan(*overrides), said.append).finish()
    return said


def curves(client, name="toy"):
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    return sorted(
        (
            int(run.data.tags["trial"]),
            sorted([m.step, m.value] for m in client.get_metric_history(run.info.run_id, "score")),
        )
        for run in runs
    )


def recorded(lab):
    return [(trial["number"], trial["history"]) for trial in lab.result()["trials"]]


def test_the_mirror_catches_up_when_the_server_returns_and_on_the_next_run(lab, empty_database, monkeypatch):
    uri = f"http://127.0.0.1:{(port := free_port())}"
    shutil.copy(empty_database, lab.path / "server.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)

    def serve():
        options = ["--backend-store-uri=sqlite:///server.db", f"--port={port}", "--workers=1"]
        variables = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        server = lab.start("-m", "mlflow", "server", *options, "--uvicorn-opts=--log-level error", **variables)

        def answers():
            with suppress(OSError):
                return urllib.request.urlopen(f"{uri}/health").status == 200

        wait_for(answers, pause=0.5)
        return server

    said = []
    with lab.open("trials=3") as (dispatcher, record, store):
        mirror = Mirror(record, Folder(str(lab.output)), store, lab.plan(), said.append)
        take_turn(dispatcher)
        wait_for(lambda: said)
        server = serve()
        wait_for(lambda: said[-1] == "MLflow has caught up.")
        assert [len(curve) for _, curve in curves(MlflowClient(uri))] == [1]
        assert mirror.link.startswith(f"{uri}/#/experiments/1/runs?")
        kill([*server.children(recursive=True), server])
        mirror.interrupt(hurry=False)
    assert "not up to date" in said[-1]
    lab.drive("trials=3")
    serve()
    assert mirror_once(lab, "trials=3") == []
    assert curves(MlflowClient(uri)) == recorded(lab)
    assert view.TAG in MlflowClient(uri).get_experiment_by_name("toy").tags


@pytest.fixture
def embedded(lab, empty_database):
    lab.write(trials=3)
    lab.drive()
    shutil.copy(empty_database, lab.output / "mlflow.db")
    mirror_once(lab)
    return MlflowClient(f"sqlite:///{lab.output}/mlflow.db")


def test_a_mirror_that_was_killed_before_noting_its_progress_doubles_nothing(lab, embedded):
    for run in embedded.search_runs(["1"]):
        embedded.delete_tag(run.info.run_id, "tuner.step")
    assert mirror_once(lab) == []
    assert curves(embedded) == recorded(lab)
    assert {run.data.tags["state"] for run in embedded.search_runs(["1"])} <= {"completed", "stopped"}


def test_a_trial_that_gets_another_try_keeps_its_run_and_loses_its_error(lab, empty_database, monkeypatch):
    lab.write(trials=1)
    evaluate = Toy.evaluate
    with monkeypatch.context() as patch:
        patch.setattr(Toy, "evaluate", lambda self: evaluate(self) if self.step < 30 else {})
        lab.drive()
    shutil.copy(empty_database, lab.output / "mlflow.db")
    mirror_once(lab)
    client = MlflowClient(f"sqlite:///{lab.output}/mlflow.db")
    (failed,) = client.search_runs(["1"])
    lab.drive(retry_failed=True)
    mirror_once(lab)
    (run,) = client.search_runs(["1"])
    assert (failed.info.status, run.info.status, run.info.run_id) == ("FAILED", "FINISHED", failed.info.run_id)
    assert (run.data.tags["state"], run.data.tags.get("reason")) == ("completed", None)
    assert curves(client) == recorded(lab)


def test_a_deleted_experiment_is_rebuilt_under_another_name(lab, embedded):
    embedded.delete_experiment("1")
    (said,) = mirror_once(lab)
    assert curves(embedded, said.split("'")[3]) == recorded(lab)


def test_artifacts_follow_a_moved_folder(lab, embedded):
    lab.output = lab.output.rename(lab.path / "moved 100%")
    lab.run("--output", lab.output)  # in a new process, since MLflow remembers each run's location
    run_id = tracking.connect(Folder(str(lab.output))).search_runs(["1"])[0].info.run_id
    fetch = "import sys, mlflow; print(open(mlflow.MlflowClient().download_artifacts(*sys.argv[1:])).read())"
    variables = {"MLFLOW_TRACKING_URI": sqlite_uri(lab.output / "mlflow.db"), "MLFLOW_DISABLE_TELEMETRY": "true"}
    assert '"trials": 3' in lab.python("-c", fetch, run_id, "spec.json", **variables)
    assert not (lab.path / "runs/toy").exists()


def test_any_metric_name_becomes_one_that_mlflow_takes():
    assert metric_name("../acc@1 (%)//x") == "_/acc_1 ___/_/x"


def test_two_names_never_merge(lab, empty_database, monkeypatch):
    def evaluate(toy):
        late = {"acc_1": 4} if toy.step > 10 else {}
        return {"score": 0, "acc@1": 1, "acc#1": 2, "best_score": 3, "a" * 300: 5, "a" * 301: 6} | late

    monkeypatch.setattr(Toy, "evaluate", evaluate)
    lab.write(trials=1, steps=20)
    lab.drive(intervals=1)
    shutil.copy(empty_database, lab.output / "mlflow.db")
    mirror_once(lab)
    lab.drive()
    mirror_once(lab)
    client = MlflowClient(sqlite_uri(lab.output / "mlflow.db"))
    (run,) = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    series = {name: {m.value for m in client.get_metric_history(run.info.run_id, name)} for name in run.data.metrics}
    assert sorted(value for name in series if name != "loss" for value in series[name]) == [0, 0, 1, 2, 3, 4, 5, 6]
    assert len(series) == 9 and series["best_score"] == {0}


def test_a_scripts_images_and_output_reach_mlflow(scripted, empty_database):
    lab = scripted({"images": True}, steps=2)
    lab.drive()
    shutil.copy(empty_database, lab.output / "mlflow.db")
    assert mirror_once(lab) == []
    artifacts = lab.output / "mlartifacts"
    assert list(artifacts.rglob("images/samples+step+2+*+0.png")) and list(artifacts.rglob("checkpoint/state.json"))


def test_runs_that_are_inserted_in_bulk_equal_those_that_mlflows_client_writes(lab, empty_database, monkeypatch):
    def runs():
        shutil.copy(empty_database, lab.output / "mlflow.db")
        assert mirror_once(lab) == []
        client = MlflowClient(sqlite_uri(lab.output / "mlflow.db"))
        return [
            (
                {key: value for key, value in run.info if key not in ("run_id", "artifact_uri")},
                run.data.to_dictionary(),
                sorted((m.step, m.timestamp, m.value) for m in client.get_metric_history(run.info.run_id, "loss")),
                [file.path for file in client.list_artifacts(run.info.run_id)],
            )
            for run in client.search_runs(["1", "2"], order_by=["start_time"])
        ]

    include = [{"fault": "raise"}, {"fault": "diverge", "fault_at": 10}]
    lab.write(trials=5, include=include, config={"noise": 0.01}, confirm={"seeds": 2}, asha={"grace_steps": 20})
    lab.drive()
    in_bulk = runs()
    monkeypatch.setattr(experiment, "BulkWriter", lambda client, found, _: experiment.Writer(client, found))
    assert len(in_bulk) == 8 and in_bulk == runs()


def test_a_running_trial_has_its_best_value_so_far_and_a_new_winner_takes_the_name(lab, empty_database):
    def table():
        mirror_once(lab)
        runs = MlflowClient(sqlite_uri(lab.output / "mlflow.db")).search_runs(["1"], order_by=["metrics.best_score"])
        return [(run.info.run_name, run.data.metrics.get("best_score")) for run in runs]

    lab.write(trials=2, include=[{"x": 0.2, "y": 0.3}], asha=False)
    lab.drive(intervals=2)
    shutil.copy(empty_database, lab.output / "mlflow.db")
    assert table() == [("trial 0 (baseline) (winner)", pytest.approx(0.85 + 1 / 20))]
    lab.drive()
    assert table() == [
        ("trial 1 (winner)", pytest.approx(1 / 60)),
        ("trial 0 (baseline)", pytest.approx(0.85 + 1 / 60)),
    ]


def test_a_long_catch_up_shows_its_progress(lab, empty_database, monkeypatch):
    monkeypatch.setattr("tuner.views.mlflow.mirror._PROGRESS_SECONDS", 0)
    lab.drive("trials=3")
    shutil.copy(empty_database, lab.output / "mlflow.db")
    assert "MLflow is catching up: 2 of 3 runs." in mirror_once(lab, "trials=3")


def test_a_run_that_was_mirrored_without_the_image_grid_gains_it(scripted, empty_database):
    lab = scripted({"images": True}, steps=2)
    lab.drive()
    shutil.copy(empty_database, lab.output / "mlflow.db")
    mirror_once(lab)
    client = MlflowClient(sqlite_uri(lab.output / "mlflow.db"))
    (run,), (folder,) = client.search_runs(["1"]), lab.output.glob("mlartifacts/trials/*/artifacts/images")
    logged = sorted(folder.iterdir())
    shutil.rmtree(folder)
    client.delete_tag(run.info.run_id, "mlflow.loggedImages")
    mirror_once(lab)
    assert sorted(folder.iterdir()) == logged and "mlflow.loggedImages" in client.get_run(run.info.run_id).data.tags


def test_the_link_opens_a_database_without_the_view_on_it_too(lab, embedded):
    saved = json.loads(embedded.get_experiment("1").tags[view.TAG])
    embedded.delete_experiment_tag("1", view.TAG)
    assert view.first_page(Folder(str(lab.output))) == view.page("1")
    added = json.loads(json.loads(embedded.get_experiment("1").tags[view.TAG])["state"])
    assert added.items() <= json.loads(saved["state"]).items() and "params.`y`" in added["selectedColumns"]


@pytest.mark.parametrize("uri", ["file:///tmp/mlruns", "file:mlruns", "./mlruns", "/data/mlruns", "localhost:5000"])
def test_a_store_that_mlflow_would_never_write_to_is_refused(uri, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(BadInput, match="would be a folder of files"):
        tracking.check_server_uri()


def test_a_damaged_picture_does_not_hold_up_the_mirror(scripted, empty_database):
    lab = scripted({"images": True}, steps=2)
    lab.drive()
    pictures = list(lab.output.glob("pictures/*"))
    for picture in pictures:
        picture.write_bytes(picture.read_bytes()[:10])
    shutil.copy(empty_database, lab.output / "mlflow.db")
    assert pictures and mirror_once(lab) == []
    assert list(lab.output.glob("mlartifacts/**/checkpoint/state.json"))
