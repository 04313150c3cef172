"""What cannot be read for a moment, as on a network drive, must not pass for what is gone."""

import errno
import os
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from tuner.errors import RunFailed
from tuner.record.folder import Folder
from tuner.record.json_file import JsonRecord
from tuner.record.store import checksums, open_store


@contextmanager
def unreadable(is_hit):
    stat = os.stat

    def failing(path, **options):
        if is_hit(str(path)):
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), str(path))
        return stat(path, **options)

    with patch("os.stat", failing):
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
