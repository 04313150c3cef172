"""Serve the MLflow UI for a search, on this machine only, and only for whoever has the printed link."""

import argparse
import os
import secrets
import socket
import sys
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil

from tuner.errors import BadInput, RunFailed
from tuner.record.folder import Folder
from tuner.support import command
from tuner.support.files import exists
from tuner.support.privacy import keep_local
from tuner.support.signals import Signals

_HOST = "127.0.0.1"
_START_SECONDS = 180


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _port(wanted: int | None) -> int:
    if wanted is not None and not 0 < wanted < 65536:
        raise BadInput(f"--port: must lie between 1 and 65535, not {wanted}")
    candidates = [wanted] if wanted else range(5000, 5100)
    for port in candidates:
        if not _answers(port):
            return port
    raise BadInput(f"--port: {wanted or 'every port from 5000 to 5099'} is in use")


def serve(arguments: argparse.Namespace) -> None:
    folder = Folder(arguments.folder)
    if not exists(folder.mlflow):
        raise BadInput(f"{folder.path}: has no mlflow.db. A search makes one, unless MLFLOW_TRACKING_URI is set.")
    from tuner.record.study import sqlite_uri
    from tuner.views.mlflow import access, view
    from tuner.views.mlflow.tracking import artifact_root, follow_move

    follow_move(folder.mlflow, artifact_root(folder))
    page = view.first_page(folder)
    keep_local()
    Signals()
    port, token = _port(arguments.port), secrets.token_hex(24)
    options = {
        "--backend-store-uri": sqlite_uri(folder.mlflow),
        "--default-artifact-root": artifact_root(folder),
        "--host": _HOST,
        "--port": str(port),
        "--workers": "1",  # with job execution off as well, the server needs a fifth of the memory
        # Under uvicorn, MLflow adds an assistant that runs commands.
        "--gunicorn-opts": f"--config=python:{access.__name__} --threads=4 --log-level=warning",
    }
    variables = {
        access.TOKEN_VARIABLE: token,  # not an option, which any user could read
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_LOGGING_LEVEL": "WARNING",
    }
    with folder.log.open("a") as log:
        server = psutil.Popen(
            [sys.executable, "-m", "mlflow", "server", "--no-serve-artifacts", *chain(*options.items())],
            env=os.environ | variables,
            cwd=Path(__file__).parents[1],  # Gunicorn imports from its working folder, which must not be a stranger's
            stdout=log,
            stderr=log,
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RunFailed(f"The MLflow server did not start. See {folder.log}.")
            time.sleep(0.2)
        print(f"MLflow UI: http://{_HOST}:{port}/?token={token}{page} (Ctrl-C stops it)", flush=True)
        raise RunFailed(f"The MLflow server ended with status {server.wait()}. See {folder.log}.")
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def main() -> None:
    parser = command.parser("ui", __doc__)
    parser.add_argument("folder", metavar="DIR", help="the search's output folder")
    parser.add_argument("--port", type=int, help="default: the first free one from 5000")
    serve(parser.parse_args())


if __name__ == "__main__":
    command.finish(main)
