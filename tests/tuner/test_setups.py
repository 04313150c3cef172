"""The ways in which users start the product."""

import json
import os
import sys
from pathlib import Path

import numpy as np
from uv import find_uv_bin

from tests.support.harness import ROOT
from tuner.__main__ import COMMANDS

CONSOLE_COMMAND = Path(sys.executable).with_name("gan-tuner")


def test_the_console_command_lists_every_other_one(lab):
    modules = {file.stem for file in (ROOT / "tuner").glob("*.py") if "command.finish(main)" in file.read_text()}
    assert set(COMMANDS) == modules
    listed = [line.split()[0] for line in lab.python(CONSOLE_COMMAND).splitlines() if line.startswith("    ")]
    assert [word for word in listed if word in modules] == list(COMMANDS)
    assert "invalid choice: 'rnu'" in lab.python(CONSOLE_COMMAND, "rnu", status=2)
    assert "usage: gan-tuner status" in lab.python(CONSOLE_COMMAND, "status", status=2)


def test_a_search_runs_under_uv_from_a_subfolder_beside_large_data_and_without_a_home(lab, no_mlflow):
    project = lab.path
    (project / "pyproject.toml").write_text('[project]\nname = "study"\nversion = "0"\nrequires-python = ">=3.14"\n')
    lab.path = project / "experiments"
    (lab.path / "data").mkdir(parents=True)
    with (lab.path / "data/large.bin").open("wb") as file:
        file.truncate(2**30)
    np.save(lab.path / "data/images.npy", np.random.default_rng(0).integers(256, size=(8, 8, 8), dtype=np.uint8))
    config = {"data": "experiments/data/images.npy", "features": "pixels", "method": "rpgan", "fake_samples": 8}
    lab.write(trainer="gan", config=config, search={"lr": [0.001]}, trials=1, steps=1, evaluate_every=1)
    (project / "file").touch()
    (project / "tmp").mkdir()
    variables = {"HOME": f"{project}/file/home", "TMPDIR": f"{project}/tmp", "VIRTUAL_ENV": sys.prefix}
    uv_run = [find_uv_bin(), "run", "--active", "--no-sync", "--offline", "--no-cache"]
    arguments = [CONSOLE_COMMAND, "run", "../toy.yaml", "--no-dashboard"]
    printed = lab.finish(lab.start(*arguments, wrapper=uv_run, **variables, **no_mlflow))
    assert printed.count("Read 8 grey images") == 1
    assert [trial["state"] for trial in json.loads((lab.path / "runs/toy/result.json").read_text())["trials"]] == [
        "completed"
    ]
    assert {path.name for path in (project / f"tmp/gan-tuner-{os.getuid()}").iterdir()} == {"cache", "ray"}
