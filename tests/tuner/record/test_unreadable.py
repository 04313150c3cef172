"""What cannot be read for a moment, as on a network drive, must not pass for what is gone."""

import errno
import os
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from tuner.engine.lessons import read_lessons
from tuner.engine.session import read_and_trust
from tuner.errors import BadInput, RunFailed
from tuner.record.folder import Folder
from tuner.record.json_file import JsonRecord
from tuner.record.store import checksums, open_store
from tuner.spec import trust
from tuner.spec.load import load
from tuner.spec.script_files import read_script


@contextmanager
def unreadable(is_hit):
    stat = os.stat

    def failing(path, **options):
        if is_hit(str(path)):
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), str(path))
        return stat(path, **options)

    with patch("os.stat", failing):
        yield


@contextmanager
def unlistable(name):
    scandir = os.scandir

    def failing(path):
        if str(path).endswith(name):
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), str(path))
        return scandir(path)

    with patch("os.scandir", failing):
        yield


@pytest.mark.parametrize("name", ["study.db", "owner.json"])
def test_a_search_is_not_begun_again(lab, name):
    before = lab.drive("trials=2", intervals=2)
    with unreadable(lambda path: path.endswith(name)), pytest.raises(OSError, match="Stale"):
        lab.drive("trials=2")
    assert Folder(str(lab.output)).read().trials == before.trials


def test_the_record_of_one_training_does_not_count_as_empty(tmp_path):
    record = JsonRecord(tmp_path / "train.json")
    assert record.read() is None
    with unreadable(lambda path: path.endswith("train.json")), pytest.raises(OSError, match="Stale"):
        record.read()


@pytest.mark.parametrize("part", ["/checkpoints/", "state.json"])
def test_no_trial_goes_back_behind_its_checkpoint(lab, part):
    before = lab.drive("trials=1", intervals=3)
    with unreadable(lambda path: part in path), pytest.raises(RunFailed, match="Stale"):
        lab.drive("trials=1")
    assert Folder(str(lab.output)).read().trials == before.trials


def test_a_scripts_folder_is_not_missing_and_no_file_is_left_out(tmp_path):
    store = open_store(str(tmp_path))
    with store.writing("kept") as folder:
        (folder / "weights").touch()
    with unreadable(lambda path: path.endswith("weights")), pytest.raises(OSError, match="Stale"):
        checksums(folder)
    with (
        unreadable(lambda path: path.endswith("kept")),
        pytest.raises(OSError, match="Stale"),
        store.working("kept", is_new=False),
    ):
        pass


def test_a_users_own_file_is_not_overwritten(lab):
    lab.output.mkdir(parents=True)
    (lab.output / "result.json").write_text("mine")
    with unreadable(lambda path: path.endswith("result.json")), pytest.raises(OSError, match="cannot be read: Stale"):
        lab.drive("trials=1")
    assert (lab.output / "result.json").read_text() == "mine"


def test_best_is_not_replaced_when_the_record_is_lost(lab):
    lab.drive("trials=1")
    (lab.output / "study.db").unlink()
    with unreadable(lambda path: path.endswith("/best")), pytest.raises(OSError, match="best: cannot be read"):
        lab.drive("trials=1", intervals=0)
    assert (lab.output / "best/state.json").exists()


def test_an_output_folders_spec_is_not_trusted_as_the_users_own(tmp_path):
    (tmp_path / "owner.json").touch()
    with unreadable(lambda path: path.endswith("owner.json")), pytest.raises(OSError, match="Stale"):
        trust.came_with_a_folder(tmp_path / "best.yaml")


def test_a_bundled_space_does_not_replace_the_users_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = tmp_path / "quickstart.yaml"
    own.write_text("trials: 1")
    with unreadable(lambda path: path == str(own)), pytest.raises(BadInput, match="cannot be read: Stale"):
        load("quickstart.yaml")


@pytest.mark.parametrize("name", ["train.py", "helper.py", "extra/table.txt"])
def test_no_file_of_a_script_is_left_out(lab, name):
    (lab.path / "extra").mkdir()
    for file, text in {"train.py": "import helper", "helper.py": "", "extra/table.txt": ""}.items():
        (lab.path / file).write_text(text)
    config = {"command": "python train.py", "metric": "fid", "mode": "min", "files": ["extra"]}
    lab.write(trainer="script", config=config, search=None, trials=1, evaluate_every=None)
    script = lab.plan().script
    with unreadable(lambda path: path.endswith(name)), pytest.raises(OSError, match=f"{name}: cannot be read"):
        read_script(script, lab.path)
    with unlistable("extra"), pytest.raises(OSError, match="extra: cannot be read"):
        read_script(script, lab.path)


def test_no_file_of_a_trainer_is_left_out(lab):
    plan = lab.plan()
    with unreadable(lambda path: path.endswith("toy.py")), pytest.raises(OSError, match="Stale"):
        read_and_trust(plan)


def test_a_folder_that_cannot_be_listed_is_not_empty(tmp_path):
    store = open_store(str(tmp_path))
    with store.writing("kept") as folder:
        (folder / "weights").touch()
    with unlistable("checkpoints"), pytest.raises(OSError, match="Stale"):
        store.checkpoints()
    with unlistable("kept"), pytest.raises(OSError, match="Stale"):
        checksums(folder)


def test_an_earlier_search_does_not_count_as_deleted(lab):
    lab.drive("trials=2")
    earlier, lab.output = lab.output, lab.path / "later"
    stored, plan = lab.drive(f"learn_from={earlier}", intervals=1), lab.plan(f"learn_from={earlier}")
    with unreadable(lambda path: path == str(earlier)), pytest.raises(OSError, match="Stale"):
        read_lessons(plan, Folder(str(lab.output)), stored)


def test_a_command_names_the_path_without_a_traceback(lab):
    failing = (
        "import os, runpy\n"
        "stat = os.stat\n"
        "def failing(path, **options):\n"
        "    if str(path).endswith('owner.json'):\n"
        "        raise OSError(5, 'Input/output error')\n"
        "    return stat(path, **options)\n"
        "os.stat = failing\n"
        "runpy.run_module('tuner.status', run_name='__main__')"
    )
    printed = lab.python("-c", failing, lab.output, status=1)
    assert printed.startswith(f"{lab.output}/owner.json: cannot be read: Input/output error")
