import gc
import os
import shutil

import pytest

from tests.support.harness import SUPPORT, Lab, free_port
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


@pytest.fixture
def no_mlflow():
    """A closed port: it spares a test the making of a database, and the search must not mind."""
    return {"MLFLOW_TRACKING_URI": f"http://me:hunter2@127.0.0.1:{free_port()}"}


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
