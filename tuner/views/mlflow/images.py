"""Pictures under the file names that MLflow's image grid reads.

`log_image` writes the same files, but takes three calls for each, and its random names make a retry duplicate them.
"""

import io
import re
from contextlib import suppress

from PIL import Image

from tuner.record.model import Trial
from tuner.record.store import Store
from tuner.views.mlflow.names import distinct

TAG = "mlflow.loggedImages"  # without it, the UI does not look for them
_LONGEST_KEY = 40  # characters, each of up to four bytes
_PREVIEW = 256  # pixels, as MLflow's own


def keys(trial: Trial) -> dict[str, str]:
    """MLflow's key for each picture's name. A key must have no plus sign, which separates a file name's parts."""
    groups = (item.pictures for item in trial.pictured)
    return distinct(groups, lambda name: re.sub(r"[^\w-]", "_", name[:_LONGEST_KEY]) or "_")


def _preview(png: bytes) -> tuple[str, bytes]:
    """The preview's suffix and content. A small or damaged picture is used as its own preview."""
    with suppress(OSError, SyntaxError):  # Pillow raises either for a broken PNG
        image = Image.open(io.BytesIO(png))
        if max(image.size) > _PREVIEW:
            image.thumbnail((_PREVIEW, _PREVIEW))
            image.save(preview := io.BytesIO(), "webp", method=0)
            return "webp", preview.getvalue()
    return "png", png


def files(store: Store, trial: Trial, after_step: int) -> dict[str, bytes]:
    """A picture that has not changed, such as that of the real images, is logged at its first step only."""
    names = keys(trial)
    found: dict[str, bytes] = {}
    earlier: dict[str, str] = {}
    for item in trial.pictured:
        if trial.output and item.step == trial.step:  # a script's last pictures are recorded only when it ends
            lacking = item.pictures
        else:
            lacking = dict(item.pictures.items() - earlier.items()) if item.step > after_step else {}
        for name, file in lacking.items():
            if png := store.picture(file):
                stem = f"images/{names[name]}+step+{item.step}+timestamp+{round(item.time * 1000)}+0"
                suffix, preview = _preview(png)
                found |= {f"{stem}.png": png, f"{stem}+compressed.{suffix}": preview}
        earlier = item.pictures
    return found
