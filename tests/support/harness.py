"""Ways to run the product: as a user's command, or in this process without Ray."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tuner.record.folder import Folder
from tuner.search.dispatch import Dispatcher, recipe
from tuner.search.session import Session
from tuner.search.worker import Worker, prepare
from tuner.spec.load import load
from tuner.views.publisher import Publisher

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parent.parent
TOY = {
    "trainer": "toy:ToyConfig",
    "search": {"x": {"low": 0, "high": 1}, "y": {"low": 0, "high": 1}},
    "trials": 8,
    "steps": 60,
    "evaluate_every": 10,
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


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


def listeners(processes):
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            open_ports = [item for item in process.net_connections() if item.status == "LISTEN"]
            found |= {(item.laddr.ip.removeprefix("::ffff:"), process.name()) for item in open_ports}
    return found


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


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
        ours = ("RAY_", "MLFLOW_", "TUNER_", "AWS_", "DO_NOT_TRACK", "PYTEST_", "CI")
        self.environment = {key: value for key, value in os.environ.items() if not key.startswith(ours)} | {
            "PYTHONPATH": os.pathsep.join([str(SUPPORT / "guard"), str(ROOT)]),
            "GUARD_LOG": str(self.guard_log),
            "HOME": str(path / "home"),
            "RAY_OVERRIDE_RESOURCES": '{"CPU": 2, "GPU": 0}',
        }

    def write(self, **keys):
        self.spec.write_text(json.dumps({key: value for key, value in (TOY | keys).items() if value is not None}))

    def plan(self, *overrides):
        return load(str(self.spec), overrides)

    def start(self, *arguments, **variables):
        process = psutil.Popen(
            [sys.executable, *map(str, arguments)],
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

    def refused_calls(self):
        lines = self.guard_log.read_text().splitlines() if self.guard_log.exists() else []
        return [line for line in lines if line.startswith("refused")]

    def close(self):
        for process in alive(self.started):
            with suppress(psutil.NoSuchProcess):
                kill([*process.children(recursive=True), process])

    @contextmanager
    def open(self, *overrides):
        """The search's dispatcher, ledger and store, in this process."""
        plan, folder = self.plan(*overrides), Folder(str(self.output))
        with ExitStack() as stack:
            session = Session(plan, "run", folder, stack)
            ledger, store = session.begin(prepare(recipe(session.plan, {}), "cpu"))
            self.notes = session.notes
            with Publisher(ledger, folder, store, with_report=False):
                yield Dispatcher(session.plan, ledger, store), ledger, store

    def drive(self, *overrides, slots=1, intervals=None):
        """Run the search here, `slots` jobs taking turns, for at most `intervals` results. Returns the snapshot."""
        with self.open(*overrides) as (dispatcher, ledger, _):
            running, done = [], 0
            while done != intervals:
                while len(running) < slots and (job := dispatcher.next_job()):
                    running.append((job, Worker(job)))
                if not running:
                    break
                job, worker = running.pop(0)
                running += [(job, worker)] if dispatcher.report(job, worker.advance()) else []
                done += 1
        return ledger.snapshot
