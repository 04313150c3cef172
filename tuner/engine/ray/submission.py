"""A search as a Ray job: submitting, following and stopping it."""

import asyncio
import os
import shlex
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from requests import RequestException

from tuner.engine.ray.cluster import copy_code
from tuner.errors import BadInput, RunFailed, describe
from tuner.spec.plan import Plan
from tuner.support import logs
from tuner.support.files import slug, to_json
from tuner.support.privacy import keep_local

if TYPE_CHECKING:
    from ray.job_submission import JobDetails, JobSubmissionClient

_SEARCH = "tuner.search"
_SPEC = "submitted-spec.yaml"
_VARIABLES = "submitted-variables.json"
_STOP_SECONDS = 90


def _connect(address: str) -> JobSubmissionClient:
    if not address.startswith(("http://", "https://")):
        raise BadInput(f"--address: {address} is not the URL of a Ray dashboard, such as http://127.0.0.1:8265")
    keep_local()
    os.environ["RAY_API_SERVER_ADDRESS"] = address  # Ray prefers its variables to an argument
    from ray.job_submission import JobSubmissionClient

    logs.adopt("ray")
    try:
        return JobSubmissionClient(address)
    except Exception as error:
        raise BadInput(f"--address: cannot use the Ray dashboard at {address}: {describe(error)}") from None


@contextmanager
def _naming_a_failed_request() -> Iterator[None]:
    from aiohttp import ClientError

    try:
        yield
    except (RequestException, ClientError, RuntimeError) as error:  # Ray's client raises the last for a bad answer
        advice = "A job that has started keeps running. Try the command again."
        raise RunFailed(f"A request to the Ray dashboard failed: {describe(error)}\n{advice}") from None


def _latest(client: JobSubmissionClient, name: str) -> JobDetails | None:
    jobs = [job for job in client.list_jobs() if (job.metadata or {}).get(_SEARCH) == name]
    return max(jobs, key=lambda job: job.start_time or 0, default=None)


@_naming_a_failed_request()
def submit(plan: Plan, address: str, output: str, flags: list[str]) -> None:
    """`flags` go to `tuner.run` on the head."""
    spec, client = plan.spec, _connect(address)
    if (job := _latest(client, spec.name)) and not job.status.is_terminal():
        raise BadInput(f"name: the search {spec.name!r} is already running on this cluster")
    if not output.startswith(("/", "~")):  # a job's own folder is temporary
        raise BadInput("--output: is a folder on the head, so it must be absolute or start with ~")
    with tempfile.TemporaryDirectory() as bundle:
        for path in copy_code(plan, Path(bundle)):
            print(f"{path} is not sent with the job. If the script reads it, name a path that every node has.")
        Path(bundle, _SPEC).write_text(to_json(plan.as_typed() | {"trainer_path": None}), encoding="utf-8")
        # Not in the job's `runtime_env`, which Ray logs and its dashboard shows.
        Path(bundle, _VARIABLES).write_text(to_json(dict(plan.variables)), encoding="utf-8")
        options = ["--address=auto", f"--output={output}", f"--variables={_VARIABLES}", *flags]
        options += [f"--based-on={plan.origin.space}"] if plan.origin.space else []
        options += [f"--paths-from={plan.base}"] if plan.base else []
        client.submit_job(
            entrypoint=shlex.join(["python", "-u", "-m", "tuner.run", _SPEC, *options]),
            submission_id=f"{slug(spec.name)}-{uuid4().hex[:6]}",
            runtime_env={"working_dir": bundle},
            metadata={_SEARCH: spec.name},
        )


def _find(name: str, address: str) -> tuple[JobSubmissionClient, str]:
    client = _connect(address)
    job = _latest(client, name)
    if job is None:
        raise BadInput(f"no search called {name!r} has been submitted since the head started")
    return client, str(job.submission_id)


@_naming_a_failed_request()
def follow(name: str, address: str) -> None:
    client, job_id = _find(name, address)

    async def show() -> None:
        async for lines in client.tail_job_logs(job_id):
            print(lines, end="", flush=True)

    asyncio.run(show())
    job = client.get_job_info(job_id)
    if job.status != "SUCCEEDED":
        problem = f"The job is {job.status.lower()}. Submitting it again continues it."
        raise BadInput("The cluster refused the search.") if job.driver_exit_code == 2 else RunFailed(problem)


@_naming_a_failed_request()
def stop(name: str, address: str) -> None:
    client, job_id = _find(name, address)
    client.stop_job(job_id)
    deadline = time.monotonic() + _STOP_SECONDS
    while not (status := client.get_job_status(job_id)).is_terminal():
        if time.monotonic() > deadline:
            raise RunFailed(f"The job has not stopped after {_STOP_SECONDS} s.")
        time.sleep(0.5)
    print(f"The job is {status.lower()}. Submitting it again continues it.")
