"""Ways to run the product: as a user's command, or in this process without Ray."""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path

import psutil

from tuner.engine import preparation
from tuner.engine.group.rank import Alone
from tuner.engine.search import Search
from tuner.engine.session import Options, Session
from tuner.engine.slot import Slot
from tuner.engine.worker import Worker
from tuner.record.folder import Folder
from tuner.spec.load import load
from tuner.support.redact import redact
from tuner.views.terminal import Terminal

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parent.parent
MARKUP = "</script><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'><b>bold</b>"
TOY = {
    "trainer": "toy:ToyConfig",
    "search": {"x": {"low": 0, "high": 1}, "y": {"low": 0, "high": 1}},
    "trials": 8,
    "steps": 60,
    "evaluate_every": 10,
}


def _rewrite(checkpoint, change):
    file = checkpoint / "state.json"
    file.write_text(change(file.read_text()))


# What can happen to a checkpoint of the toy trainer.
DAMAGE = {
    "missing": shutil.rmtree,
    "cut off": lambda checkpoint: _rewrite(checkpoint, lambda text: text[:5]),
    "changed": lambda checkpoint: _rewrite(checkpoint, lambda text: text.replace("0,", "1,")),
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def loopback_server(handler):
    """An HTTP server on a free port, in a thread of this process."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def wait_for(condition, seconds=180, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return found


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else []
    return found


def listening(processes):
    """Each open port's address, with its process's name."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            yield from [(item.laddr, process.name()) for item in process.net_connections() if item.status == "LISTEN"]


def listeners(processes):
    return {(address.ip.removeprefix("::ffff:"), name) for address, name in listening(processes)}


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class InThisProcess:
    """A real worker behind `WorkerProcess`'s methods: quick to start, and within reach of monkeypatch."""

    def __init__(self, sources):
        self.worker, self.has_ended = Worker(Alone()), False

    def call(self, method, *arguments):
        self.answer = getattr(self.worker, method)(*arguments)

    def reply(self, seconds):
        return self.answer

    def take_output(self):
        return ""

    def usage(self):
        raise AssertionError("only a worker that keeps a slot waiting is looked at")

    def end(self):
        pass


def curves(snapshot):
    return [(trial.params, trial.state, [item.value for item in trial.evaluations]) for trial in snapshot.everything]


def updates(work, slot=None):
    slot = slot or Slot(InThisProcess)
    slot.begin(work)
    while True:
        yield slot.poll(0)


def take_turn(dispatcher):
    """The next assignment, after its first update."""
    assignment = dispatcher.next_assignment()
    dispatcher.report(assignment, next(updates(assignment)))
    return assignment


class Listener(Terminal):
    def __init__(self):
        super().__init__()
        self.lines = []

    def say(self, line, style=""):
        self.lines.append(redact(line))


class Lab:
    """A user's folder with the toy trainer in it. Every command runs under the network guard."""

    def __init__(self, path):
        self.path = path
        self.spec = path / "toy.yaml"
        self.output = path / "runs" / "toy"
        self.guard_log = path / "guard.log"
        self.trace = path / "trace.jsonl"
        self.started = []
        (path / "home").mkdir()
        shutil.copy(SUPPORT / "toy.py", path)
        ours = ("RAY_", "MLFLOW_", "TUNER_", "XDG_STATE", "AWS_", "DO_NOT_TRACK", "PYTEST_", "CI")
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith(ours)} | {
            "PYTHONPATH": os.pathsep.join([str(SUPPORT / "guard"), str(ROOT)]),
            "GUARD_LOG": str(self.guard_log),
            "HOME": str(path / "home"),
            "RAY_OVERRIDE_RESOURCES": '{"CPU": 2, "GPU": 0}',
        }

    def write(self, **keys):
        self.spec.write_text(json.dumps({key: value for key, value in (TOY | keys).items() if value is not None}))

    def unpack(self, name):
        """Makes the output folder from one that the first release stored. Returns its result."""
        stored = ROOT / "tests/tuner/record/format_1" / name
        shutil.copytree(stored, self.output)
        if (stored / "study.sql").exists():
            with closing(sqlite3.connect(self.output / "study.db")) as database:
                database.executescript((stored / "study.sql").read_text())
        return self.result()

    def plan(self, *overrides):
        return load(str(self.spec), overrides)

    def start(self, *arguments, wrapper=(), **variables):
        process = psutil.Popen(
            [*wrapper, sys.executable, *map(str, arguments)],
            cwd=self.path,
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def python(self, *arguments, status=0, **variables):
        return self.finish(self.start(*arguments, **variables), status)

    def finish(self, process, status=0, seconds=500):
        out, err = process.communicate(timeout=seconds)
        assert process.returncode == status, out + err
        return out + err

    def run(self, *arguments, status=0, **variables):
        return self.finish(self.start_run(*arguments, **variables), status)

    def start_run(self, *arguments, **variables):
        return self.start("-m", "tuner.run", "toy.yaml", "--no-dashboard", *arguments, **variables)

    def result(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        return json.loads((self.output / "result.json").read_text(), parse_constant=refuse)

    def evaluations(self):
        return sum(len(t["history"]) for t in self.result()["trials"]) if (self.output / "result.json").exists() else 0

    def events(self):
        return [json.loads(line) for line in self.trace.read_text().splitlines()] if self.trace.exists() else []

    def starts(self):
        """Of `user_script.py`."""
        file = self.path / "starts.jsonl"
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []

    def refused_calls(self):
        lines = self.guard_log.read_text().splitlines() if self.guard_log.exists() else []
        # torchrun looks up this machine's full name for its own log. That is refused too, but is none of our calls.
        torchruns = rf"refused socket.gethostbyaddr {socket.gethostname()} in (-m torch.distributed.run|\S+/torchrun)"
        return [line for line in lines if line.startswith("refused") and not re.match(torchruns, line)]

    def close(self):
        for process in alive(self.started):
            with suppress(psutil.NoSuchProcess):
                kill([*process.children(recursive=True), process])

    @contextmanager
    def open(self, *overrides, with_report=False, **options):
        """The search's dispatcher, record and store, in this process."""
        terminal = Listener()
        with ExitStack() as stack:
            session = Session(self.plan(*overrides), "run", Folder(str(self.output)), stack, Options(**options))
            self.notes, self.said = session.notes, terminal.lines
            preparation.begin(session, updates, terminal.say)
            search = Search(session, terminal)
            with search.running(with_report=with_report):
                yield search.dispatcher, session.record, search.checkpoints.location

    def drive(self, *overrides, slots=1, intervals=None, **options):
        """Run the search here, `slots` taking turns, for at most `intervals` updates. Returns the snapshot."""
        with self.open(*overrides, **options) as (dispatcher, record, _):
            running, done = [], 0
            while done != intervals:
                dispatcher.require_slot(slots)
                while len(running) + len(dispatcher.broken) < slots and (assignment := dispatcher.next_assignment()):
                    running.append((assignment, slot := Slot(InThisProcess)))
                    slot.begin(assignment)
                if not running:
                    break
                assignment, slot = running.pop(0)
                if dispatcher.report(assignment, slot.poll(0)) and assignment not in dispatcher.broken:
                    running.append((assignment, slot))
                else:
                    slot.drop(assignment)
                done += 1
            for assignment, slot in running:
                slot.drop(assignment)
        return record.snapshot
