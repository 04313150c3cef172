"""The search as a Python function."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Set
from typing import Any

from tuner.analysis.result import Result
from tuner.engine.upgrades import plan_and_folder
from tuner.errors import BadInput, RunFailed
from tuner.spec.plan import Request
from tuner.support import python_path

_ARGUMENTS = "TUNER_RUN_ARGUMENTS"
_RUN = f"""import json, os, runpy, sys
sys.argv[1:] = json.loads(os.environ.pop("{_ARGUMENTS}"))
runpy.run_module("tuner.run", run_name="__main__")"""


def _plain(value: Any) -> Any:
    """Convert paths, sets, ranges and NumPy values to what JSON can hold."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Set):
        value = sorted(value)
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if str(getattr(value, "dtype", "")) in ("float16", "float32"):  # or 0.1 would become 0.10000000149
        return [_plain(item) for item in value] if value.ndim else float(str(value))
    return value.tolist() if hasattr(value, "tolist") else value


def _as_option(key: str, value: Any) -> str:
    try:
        return f"{key}={json.dumps(_plain(value), ensure_ascii=False, allow_nan=False)}"
    except TypeError, ValueError:
        raise BadInput(f"overrides: {key} must hold finite numbers, text, paths, lists or dicts") from None


def run_search(
    spec: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
    *,
    accept_changes: bool = False,
    retry_failed: bool = False,
    trust_code: bool = False,
) -> Result:
    """Run or continue a search, as `python -m tuner.run` does. `overrides` maps dotted keys to values.

    Raises `BadInput` or `RunFailed`. The search has a process of its own, so it leaves the caller's environment,
    signal handlers, Ray and MLflow as they are.
    """
    sets = [_as_option(key, value) for key, value in (overrides or {}).items()]
    request = Request(os.fspath(spec), tuple(sets), trust_code=trust_code)
    plan, folder = plan_and_folder(request, "run", None if output is None else os.fspath(output))
    options = [f"--output={folder.path}", *(f"--set={item}" for item in sets)]
    if address:
        options.append(f"--address={address}")
    flags = {"--accept-changes": accept_changes, "--retry-failed": retry_failed, "--trust-code": trust_code}
    options += [flag for flag, given in flags.items() if given]
    # Any user can read a command line, and an override may be a secret.
    variables = {_ARGUMENTS: json.dumps([*options, "--", plan.source])} | python_path.replaced_by(sys.path)
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            [sys.executable, "-u", "-c", _RUN],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        try:
            for line in process.stdout or ():
                print(line, end="", flush=True)  # through sys.stdout, which is all that a notebook shows
        except BaseException:
            process.terminate()
            process.communicate()
            raise
        if status := process.wait():
            errors.seek(0)
            message = errors.read().strip() or f"the search ended with status {status}"
            raise BadInput(*message.splitlines()) if status == 2 else RunFailed(message)
    return Result.model_validate_json(folder.result.read_bytes())
