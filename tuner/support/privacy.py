"""Stops Ray and MLflow from contacting anyone. Their variables must be set before they are imported."""

import os
import secrets
import site
import tempfile
from contextlib import suppress
from pathlib import Path

from trainables import SettingError
from trainables.home import writable_or_spare
from tuner.errors import BadInput

_NO_TELEMETRY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # a head from `ray start` would still report there that statistics are off
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "true",
}
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_REAL_HOME = "TUNER_REAL_HOME"


def _bypass_proxy_on_loopback() -> None:
    """Ray's gRPC and the HTTP clients would send even local traffic, with its tokens, through a proxy."""
    given = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy"):
        hosts = [host.strip() for host in os.environ.get(name, given).split(",") if host.strip()]
        if hosts != ["*"] or name == "no_grpc_proxy":  # Python reads "*" only alone, and gRPC not at all
            os.environ[name] = ",".join(dict.fromkeys([*hosts, *_LOOPBACK]))


def keep_local() -> None:
    """Call before importing Ray or MLflow."""
    os.environ.update(_NO_TELEMETRY)
    # Under `uv run`, Ray would upload the working directory, data and all, and build a new environment for each worker.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    _bypass_proxy_on_loopback()


def bind_ray_to_loopback() -> None:
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # despite its name, this is the switch on Linux too


def _token_path() -> Path:
    if given := os.environ.get("RAY_AUTH_TOKEN_PATH"):
        return Path(given)
    usual = Path.home() / ".ray" / "auth_token"
    try:
        return usual if os.access(usual, os.R_OK) else writable_or_spare(usual.parent, "ray") / usual.name
    except SettingError as error:
        raise BadInput(f"Ray's token: {error.cause}") from None


def has_ray_token() -> bool:
    return bool(os.environ.get("RAY_AUTH_TOKEN")) or _token_path().exists()


def require_ray_token() -> str:
    """Turn Ray's token on, and make one if there is none. Returns where it is."""
    os.environ["RAY_AUTH_MODE"] = "token"
    if os.environ.get("RAY_AUTH_TOKEN"):
        return "$RAY_AUTH_TOKEN"
    path = _token_path()
    os.environ["RAY_AUTH_TOKEN_PATH"] = str(path)  # Ray's services will have another HOME
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.link(draft.name, path)  # of two searches that start together, the first one's token stays
    return str(path)


def hide_home(scratch: Path) -> None:
    """Switch to a temporary HOME. Call it before starting Ray's services.

    Ray's dashboard contacts cloud metadata addresses, even with telemetry off, unless HOME holds a certain file.
    Ray has no other switch, and we must not write to the user's HOME.
    """
    home = scratch / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.update({_REAL_HOME: str(Path.home()), "PYTHONUSERBASE": site.getuserbase(), "HOME": str(home)})


def restore_home() -> None:
    """Undo `hide_home` in a worker or a job's driver, which needs the user's caches and credentials."""
    if home := os.environ.pop(_REAL_HOME, None):
        os.environ["HOME"] = home
