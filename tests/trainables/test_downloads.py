import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from trainables import downloads
from trainables.downloads import Remote, download

CONTENT = random.Random(0).randbytes(500_000)


@pytest.fixture
def remote(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path))
    downloads.downloads_folder().mkdir()
    server.content = CONTENT
    return Remote(server.url, "file.bin", "sha256", hashlib.sha256(CONTENT).hexdigest())


def files():
    return sorted(path.name for path in downloads.downloads_folder().iterdir() if path.suffix != ".lock")


def test_it_shows_its_progress_and_downloads_once_for_all_who_ask(remote, server, capsys):
    with ThreadPoolExecutor(3) as pool:
        paths = list(pool.map(download, [remote] * 3))
    assert {path.read_bytes() for path in [*paths, download(remote)]} == {CONTENT}
    assert (server.starts, files()) == ([0], ["file.bin"])
    assert "Downloading file.bin: 100%" in capsys.readouterr().err


def test_it_resumes_for_as_long_as_each_try_gains_something(remote, server):
    server.script = [100_000, "busy", 100_000, 0, 100_000, 100_000]
    assert download(remote).read_bytes() == CONTENT
    assert server.starts == [0, 100_000, 100_000, 200_000, 200_000, 300_000, 400_000]


def test_a_server_that_cannot_resume_sends_it_again(remote, server):
    server.script, server.resumes = [100_000], False
    assert download(remote).read_bytes() == CONTENT


def test_one_that_always_breaks_off_at_the_same_place_is_given_up(remote, server):
    server.script, server.resumes = [100_000] * 9, False
    with pytest.raises(requests.RequestException):
        download(remote)
    assert (len(server.starts), files()) == (3, ["file.bin.part"])


def test_a_stall_is_given_up_and_the_next_run_goes_on_from_there(remote, server, monkeypatch):
    monkeypatch.setattr(downloads, "STALL_SECONDS", 0.3)
    server.script = [100_000, "stall", "stall"]
    with pytest.raises(requests.Timeout):
        download(remote)
    assert files() == ["file.bin.part"]
    monkeypatch.setattr(downloads, "STALL_SECONDS", 30)
    assert download(remote).read_bytes() == CONTENT
    assert server.starts[-1] == 100_000


@pytest.mark.parametrize("name", ["file.bin", "file.bin.part"])
@pytest.mark.parametrize(
    ("left", "starts"),
    [(CONTENT[:7], [7]), (b"", [0]), (b"other", [5, 0]), (CONTENT[::-1], [500_000, 0]), (CONTENT * 2, [10**6, 0])],
    ids=["cut off", "empty", "another start", "another file", "too long"],
)
def test_whatever_an_earlier_run_left_the_result_is_the_right_file(name, left, starts, remote, server):
    (downloads.downloads_folder() / name).write_bytes(left)
    assert download(remote).read_bytes() == CONTENT
    assert (server.starts, files()) == (starts, ["file.bin"])


def test_a_file_with_the_wrong_hash_is_not_kept(remote, server):
    server.content = CONTENT[:-1] + b"?"
    with pytest.raises(OSError, match=f"does not have the sha256 hash {remote.digest}"):
        download(remote)
    assert (server.starts, files()) == ([0], [])
