"""The connection to Ray: a private local one, or an existing cluster. Ray is imported after its variables are set."""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuner.engine.script.travel import pack_script
from tuner.errors import BadInput, RunFailed, describe
from tuner.spec.code import is_users_package
from tuner.spec.plan import Plan
from tuner.support import logs, privacy, python_path
from tuner.support.files import entries, is_file
from tuner.support.signals import Signals

_START_SECONDS = 180


@dataclass(frozen=True)
class Cluster:
    local: bool
    dashboard: str | None
    check_alive: Callable[[], None]


def _copy_modules(folder: Path, to: Path) -> None:
    """Copy the Python files in `folder` and in its packages, but no data, outputs or environments."""
    to.mkdir(exist_ok=True)
    for path in entries(folder):
        if path.suffix == ".py" and is_file(path):
            shutil.copyfile(path, to / path.name)
        elif is_users_package(path):
            _copy_modules(path, to / path.name)


def copy_code(plan: Plan, to: Path) -> list[str]:
    """Copy the user's own trainer or script. Returns the paths that a script's command names but are not copied."""
    if not plan.spec.trainer_path:
        return []
    folder = Path(plan.spec.trainer_path)
    _copy_modules(folder, to)
    return pack_script(plan.script, folder, to) if plan.script else []


@contextmanager
def _local_ray(dashboard: bool) -> Iterator[Callable[[], tuple[dict[str, str], Callable[[], None]]]]:
    """Starts a local Ray. The yielded function waits for it, and returns its addresses and a check on its health."""
    process = subprocess.Popen(
        [sys.executable, "-m", "tuner.engine.ray.supervisor", *(["dashboard"] if dashboard else [])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | python_path.replaced_by([str(Path(__file__).parents[3]), *filter(None, sys.path)]),
        start_new_session=True,  # Ctrl-C is for the driver alone
    )
    output = process.stdout
    assert output

    def check_alive() -> None:
        if select.select([output], [], [], 0)[0]:  # after its one line, only the end of its output can come
            raise RunFailed("Ray has stopped. Nothing is lost: the same command continues.")

    def wait() -> tuple[dict[str, str], Callable[[], None]]:
        line = output.readline() if select.select([output], [], [], _START_SECONDS)[0] else b""
        found = json.loads(line or '{"error": "it gave no answer"}')
        if "error" in found:
            raise RunFailed(f"Ray did not start: {found['error']}")
        return found, check_alive

    with process:  # leaving it closes the supervisor's input, and waits for it to clear up
        yield wait


def _reach(address: str) -> None:
    """Check that the address answers. Ray itself would retry a wrong one for minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not port.isdecimal():
        raise BadInput(f"--address: {address} is not HOST:PORT of a Ray head. For a dashboard's URL, use tuner.job.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, OverflowError) as error:
        raise BadInput(f"--address: no Ray cluster answers at {address}: {error}") from None


def _join(address: str | None, environment: dict[str, Any] | None) -> Any:
    """Connect to Ray. `environment` is None for our own local Ray."""
    import ray

    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        return ray.init(address, runtime_env=environment, log_to_driver=False, configure_logging=False)
    except (ConnectionError, ray.exceptions.RayError) as error:
        problem = f"cannot connect to Ray: {describe(error)}"
        raise BadInput(f"--address: {problem}") if environment else RunFailed(problem) from None
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray has installed its own handler


@contextmanager
def connect(plan: Plan, address: str | None, dashboard: bool, signals: Signals) -> Iterator[Cluster]:
    """Refuses a trial that could never be placed."""
    privacy.keep_local()
    spec = plan.spec
    variables = spec.worker_variables
    environment: dict[str, Any] = {"env_vars": variables}
    local = address in (None, "local")
    with ExitStack() as stack:
        if local:
            privacy.bind_ray_to_loopback()
            token = privacy.require_ray_token()
            os.environ.update(variables)
            wait = stack.enter_context(_local_ray(dashboard))
        elif address and address != "auto":
            _reach(address)
            if address.startswith(("127.", "localhost:")):
                privacy.bind_ray_to_loopback()
        import ray

        from tuner.engine.ray import capacity, internals

        logs.adopt("ray")
        internals.log_crash_reports()
        if local:
            capacity.refuse_beyond_this_machine(plan)
        found, check_alive = wait() if local else ({}, lambda: None)
        # A submitted job has its code with it already.
        if not local and spec.trainer_path and "RAY_JOB_CONFIG_JSON_ENV_VAR" not in os.environ:
            environment["working_dir"] = stack.enter_context(tempfile.TemporaryDirectory())
            copy_code(plan, Path(environment["working_dir"]))
        with signals.deferred():  # Ray would print a traceback for an exception from a signal handler
            context = _join(found.get("address", address), None if local else environment)
            stack.callback(ray.shutdown)
        if not local:
            capacity.refuse_beyond_cluster(plan)
        url = found["dashboard"] if local else context.dashboard_url
        login = f"log in with the token in {token}" if local else "log in with the cluster's token"
        yield Cluster(local, f"http://{url} ({login})" if url else None, check_alive)
