"""Reaching MLflow: the embedded database or the user's server. MLflow is imported only once that is safe."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.record.study import sqlite_uri
from tuner.support import logs
from tuner.support.files import is_file, replacing
from tuner.support.privacy import keep_local

if TYPE_CHECKING:
    from mlflow import MlflowClient

_ARTIFACTS = "mlartifacts"
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


def server_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def check_server_uri() -> None:
    """Refuses a URI that can never work, so that the user does not find out only when the search has ended."""
    if not (uri := server_uri()):
        return
    is_address = "://" in uri or uri.startswith(("databricks", "arn:"))
    is_folder = uri.lower().startswith("file:") or not is_address
    if is_folder and os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() not in ("true", "1"):
        raise BadInput(
            f"MLFLOW_TRACKING_URI: {uri} would be a folder of files, which MLflow no longer writes to. Give "
            "http://host:port or sqlite:///path/mlflow.db, or unset it to keep the runs in the output folder."
        )


def artifact_root(folder: Folder) -> str:
    return (folder.path / _ARTIFACTS).as_uri()


def without_login(uri: str) -> str:
    parts = urlsplit(uri)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _with_login_in_variables(uri: str) -> str:
    """MLflow repeats the URI in its errors, so a password goes into its own variable."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https") or parts.password is None:
        return uri
    os.environ.update(
        MLFLOW_TRACKING_USERNAME=unquote(parts.username or ""), MLFLOW_TRACKING_PASSWORD=unquote(parts.password)
    )
    return without_login(uri)


def follow_move(database: Path, root: str) -> None:
    """Updates the absolute locations that MLflow stores, in case the output folder was moved or copied."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        locations = [row[0] for row in connection.execute("SELECT artifact_location FROM experiments")]
        for old in {place.rpartition("/")[0] for place in locations} - {root}:
            if not old.endswith(f"/{_ARTIFACTS}"):
                continue
            for table, columns in _LOCATIONS.items():
                for column in columns:
                    connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, root))


def connect(folder: Folder) -> MlflowClient:
    keep_local()
    # By default, one call to a closed port blocks for four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    os.environ.update(
        MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
        MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
        MLFLOW_CONFIGURE_LOGGING="false",
    )
    import mlflow

    logs.adopt("mlflow", "alembic")
    if uri := server_uri():
        uri = _with_login_in_variables(uri)
        mlflow.set_tracking_uri(uri)  # MLflow resolves a proxied artifact's address through this
    else:
        if not is_file(folder.mlflow):
            with replacing(folder.mlflow) as draft:  # a half-made database could not be opened again
                mlflow.MlflowClient(sqlite_uri(draft)).search_experiments()
        follow_move(folder.mlflow, artifact_root(folder))
        uri = sqlite_uri(folder.mlflow)
    return mlflow.MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI", uri))
