"""`.progress.json`: what only the running command knows, for `tuner.status`."""

from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from tuner.policy.forecast import Forecast
from tuner.record.folder import Folder
from tuner.support.files import write_text

_FORMAT = TypeAdapter(Forecast)


def write(folder: Folder, forecast: Forecast) -> None:
    with suppress(OSError):  # a full disk is reported when the record or a checkpoint is written
        write_text(folder.progress, _FORMAT.dump_json(forecast).decode())


def read(folder: Folder) -> Forecast | None:
    """None until a command has begun to train."""
    try:
        return _FORMAT.validate_json(folder.progress.read_bytes())
    except OSError, ValidationError:
        return None
