"""Runs the Compose file's services as local processes, with its own commands, variables and health checks.

Only addresses and folders differ: every host is loopback, every port a free one, every volume a scratch folder.
"""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.harness import ROOT, kill, wait_for

FILE = ROOT / "docker/compose.yaml"
SECRETS = ("POSTGRES_PASSWORD", "S3_SECRET_KEY", "RAY_AUTH_TOKEN")


def config(variables):
    command = [
        "docker-compose",
        "--file",
        FILE,
        "--env-file",
        os.devnull,
        "--profile",
        "gpu",
        "config",
        "--format=json",
    ]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]} | variables, capture_output=True, text=True)


def _free_ports():
    """Below the range from which systems hand out ports. SeaweedFS also takes each of its ports plus 10,000."""
    for port in range(20000, 22000):
        with socket.socket() as one, socket.socket() as other, suppress(OSError):
            one.bind(("127.0.0.1", port))
            other.bind(("127.0.0.1", port + 10000))
            one.close()
            yield port


class Stack:
    def __init__(self, environment):
        self.secrets = {name: secrets.token_hex(16) for name in SECRETS}
        self.services = json.loads(config(self.secrets).stdout)["services"]
        self._free = _free_ports()
        self.ports = {port: next(self._free) for port in (5432, 8333, 9333, 8080, 8888, 5000, 6379, 8265)}
        self.ports[19333] = self.ports[9333] + 10000
        self.path = Path(tempfile.mkdtemp(prefix="s", dir="/tmp"))
        self.environment = environment | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        self.running = {}

    def local(self, text):
        text = re.sub(r"\b(postgres|s3|mlflow|head):(?=\d)", "127.0.0.1:", text)
        text = re.sub(r"(?<=[:=])\d{4,5}\b", lambda port: str(self.ports.get(int(port[0]), port[0])), text)
        return text.replace("0.0.0.0", "127.0.0.1").replace("=/data", "=.")

    def variables(self, service):
        return {name: self.local(value) for name, value in self.services[service]["environment"].items()}

    def start(self, service, name=None, options=(), prefix=(), **variables):
        """Each process has a folder of its own as its home and working folder."""
        folder, described = self.path / (name or service), self.services[service]
        folder.mkdir(exist_ok=True)
        environment = self.environment | self.variables(service) | {"HOME": str(folder)} | variables
        command = [self.local(part) for part in [*(described.get("entrypoint") or []), *described["command"]]]
        with (self.path / f"{folder.name}.log").open("w") as log:
            process = psutil.Popen([*prefix, *command, *options], cwd=folder, env=environment, stdout=log, stderr=log)
        self.running[folder.name] = process

        def healthy():
            assert process.poll() is None, self.log(folder.name)
            check = [self.local(part) for part in described["healthcheck"]["test"][1:]]
            return subprocess.run(check, env=environment, capture_output=True).returncode == 0

        if "healthcheck" in described:
            wait_for(healthy, pause=1)
        else:
            assert self.running.pop(folder.name).wait(120) == 0, self.log(folder.name)

    def log(self, name):
        return (self.path / f"{name}.log").read_text()[-3000:]

    def start_postgres(self):
        """What the image's entry point does, and then the service. PostgreSQL refuses to run as root."""
        not_root = ["unshare", "--user", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
        folder = self.path / "postgres"
        folder.mkdir()
        (folder / "password").write_text(self.secrets["POSTGRES_PASSWORD"])
        initdb = ["initdb", "--username=tuner", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "data"]
        subprocess.run([*not_root, *initdb], cwd=folder, check=True, capture_output=True)
        port = str(self.ports[5432])
        self.start(
            "postgres", options=["-D", "data", "-h", "127.0.0.1", "-p", port, "-k", str(folder)], prefix=not_root
        )
        psql = ["psql", f"postgresql://tuner@127.0.0.1:{port}/postgres", "-f", ROOT / "docker/databases.sql"]
        variables = self.environment | {"PGPASSWORD": self.secrets["POSTGRES_PASSWORD"]}
        subprocess.run(psql, env=variables, check=True, capture_output=True)

    def start_node(self, service, name, resources, **variables):
        options = ["--loopback", f"--dashboard-agent-listen-port={next(self._free)}"]
        options += ["--object-store-memory=100000000", "--min-worker-port=0", "--max-worker-port=0"]
        (self.path / name / "t").mkdir(parents=True)
        variables |= {"RAY_OVERRIDE_RESOURCES": json.dumps(resources), "TMPDIR": str(self.path / name / "t")}
        self.start(service, name, options, **variables)

    def kill(self, name):
        """As a machine goes: everything on it at once."""
        process = self.running.pop(name)
        with suppress(psutil.NoSuchProcess):
            processes = [process, *process.children(recursive=True)]
            scratch = {
                part.partition("=")[2] for item in processes for part in _words(item) if part.startswith("--temp-dir=")
            }
            kill(processes)
            process.wait()
            for folder in scratch:
                shutil.rmtree(Path(folder).parent, ignore_errors=True)

    def close(self):
        for name in list(reversed(self.running)):
            self.kill(name)
        shutil.rmtree(self.path, ignore_errors=True)


def _words(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []
