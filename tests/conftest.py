import functools
import gc
import os
import shutil
from importlib import import_module
from unittest.mock import patch

import pytest
from alembic.util.pyfiles import load_module_py
from playwright.sync_api import sync_playwright

from tests.support.harness import SUPPORT, Lab
from tuner.spec.trainers import find_config
from tuner.support.privacy import keep_local

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run two at a time
gc.set_threshold(50_000)  # beside all these libraries, each full collection is slow
keep_local()
for variable in ("MLFLOW_TRACKING_URI", "TUNER_STORAGE", "TUNER_CHECKPOINTS", "RAY_ADDRESS"):
    os.environ.pop(variable, None)  # a developer's real stores are not for tests
find_config("toy:ToyConfig", str(SUPPORT))  # so that this process has one `toy`, whichever lab is asked first


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    """So that the toy trainers stay out of the developer's record of trusted code."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def _read_optunas_migrations_once():
    """Optuna runs all their modules three times for each storage that it opens, which is a fifth of a small search."""
    with patch("alembic.util.pyfiles.load_module_py", functools.cache(load_module_py)):
        yield


def _lab(path):
    lab = Lab(path)
    lab.write()
    yield lab
    lab.close()
    assert lab.refused_calls() == []


@pytest.fixture
def lab(tmp_path):
    yield from _lab(tmp_path)


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory):
    yield from _lab(tmp_path_factory.mktemp("lab"))


@pytest.fixture(scope="session")
def inception_weights(tmp_path_factory):
    from benchmarks.fid import write_seeded_inception

    return write_seeded_inception(tmp_path_factory.mktemp("weights") / "inception.pth")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])  # emulating one is slow


@pytest.fixture
def open_page(browser):
    """Opens one of our pages once its charts are drawn. It must raise no error, and load nothing else."""
    errors, requests, page = [], [], browser.new_page()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: request.url.startswith("data:") or requests.append(request.url))

    def open_page(file):
        page.goto(file.as_uri())
        page.wait_for_function("() => [...document.querySelectorAll('.chart')].every(c => c.querySelector('.point'))")
        return page

    yield open_page
    assert (errors, len(requests)) == ([], 1)
    page.close()


@pytest.fixture
def command(lab, monkeypatch, capsys):
    """Runs a command that starts nothing, in this process and in the lab. Returns what it printed."""
    monkeypatch.chdir(lab.path)

    def command(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        capsys.readouterr()
        import_module(f"tuner.{name}").main()
        return capsys.readouterr().out

    return command


@pytest.fixture
def no_mlflow():
    """Spares a command MLflow's import and the making of its database. The search must not mind."""
    return {"UNIMPORTABLE": "mlflow"}


@pytest.fixture
def troubled(lab):
    """Takes keys of the spec, and returns the lab with the troubled trainer."""
    shutil.copy(SUPPORT / "troubled.py", lab.path)
    lab.environment["TROUBLE"] = str(lab.path)

    def write(**keys):
        lab.write(trainer="troubled:TroubledConfig", **keys)
        return lab

    return write


@pytest.fixture
def scripted(lab):
    """Takes the script's arguments and keys of the spec, and returns the lab with `trainer: script`."""
    shutil.copy(SUPPORT / "user_script.py", lab.path / "train.py")

    def write(args=(), config=(), **keys):
        command = "python train.py --epochs {steps} --seed {seed} --out {output}"
        config = {"command": command, "args": {"x": 0.9, **dict(args)}, **dict(config)}
        defaults = {"search": {"args.x": [0.3]}, "trials": 1, "steps": 6, "evaluate_every": None, "sampler": "random"}
        lab.write(trainer="script", config=config, **defaults | keys)
        return lab

    return write


@pytest.fixture
def grouped(lab):
    """Takes keys of the spec, and returns the lab with one trial of two processes."""
    for file in ("grouped.py", "troubled.py"):
        shutil.copy(SUPPORT / file, lab.path)

    def write(**keys):
        defaults = {"trainer": "grouped:GroupedConfig", "config": {"trace": "trace.jsonl"}, "search": None}
        lab.write(**defaults | {"trials": 1, "steps": 30, "resources": {"processes": 2}} | keys)
        return lab

    return write
