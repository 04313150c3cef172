import os
import sys
from queue import SimpleQueue

import psutil
import pytest

from tests.support.harness import alive, wait_for
from trainables.script.process import ScriptProcess
from trainables.script.readings import Readings

FAMILY = """
import os, signal, subprocess, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen(["sleep", "600"]).pid
daemon = subprocess.Popen(["sleep", "600"], start_new_session=True).pid
print(f"fid: 1 script: {os.getpid()} child: {child} daemon: {daemon}", flush=True)
time.sleep(600)
"""


def start(words, folder):
    events = SimpleQueue()
    return ScriptProcess(words, folder, os.environ, Readings("fid", None), events.put, events.put), events


@pytest.mark.parametrize("victim", [None, "script", "guardian"])
def test_nothing_outlives_a_script(tmp_path, victim):
    process, events = start([sys.executable, "-IS", "-c", FAMILY], tmp_path)
    family = {name: psutil.Process(int(pid)) for name, pid in events.get(timeout=60).others.items()}
    if victim == "guardian":
        family["script"].parent().kill()
        family["daemon"].kill()  # which only the guardian could have found
    elif victim:
        family[victim].kill()
    else:
        process.end()
    assert events.get(timeout=60) == 137
    wait_for(lambda: not alive(family.values()), seconds=10)


def test_both_streams_any_bytes_and_a_last_line_without_its_end(tmp_path):
    _, events = start(["sh", "-c", r"printf '\377 fid: 1\n' >&2; read x; sleep 0.1; printf 'fid: 2'; exit 3"], tmp_path)
    first, second, status = (events.get(timeout=60) for _ in range(3))
    assert ({first.value, second.value}, status) == ({1, 2}, 3)
