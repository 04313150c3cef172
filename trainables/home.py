"""A fallback for a home folder that cannot be written to, as is common in containers and on clusters."""

import os
import stat
import tempfile
from pathlib import Path

from trainables.protocol import SettingError


def writable_or_spare(folder: Path, spare_name: str) -> Path:
    """`folder` if it can be made and written, or else one of this user's own among the temporary files."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return folder
    spare = Path(tempfile.gettempdir(), f"gan-tuner-{os.getuid()}")
    spare.mkdir(mode=0o700, exist_ok=True)
    about = spare.lstat()
    is_own_folder = about.st_uid == os.getuid() and stat.S_ISDIR(about.st_mode)
    is_open_to_others = about.st_mode & 0o077
    if not is_own_folder or is_open_to_others:
        cause = f"{folder} cannot be written, and {spare} is not yours alone"
        raise SettingError("data", f"{cause}. Set TMPDIR or HOME to a folder of your own.")
    return spare / spare_name
