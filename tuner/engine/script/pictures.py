"""The images that a script has written, as pictures for the report and MLflow."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuner.support.files import stamps
from tuner.support.png import png

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")
_MOST, _LONGEST_SIDE = 8, 1024
_GENERATED = re.compile("fake|sample|gen|grid|epoch|step|iter|img|image", re.IGNORECASE)
_REAL = re.compile("(?<![a-z])reals?(?![a-z])(?!.*fake)", re.IGNORECASE)


def _series(name: Path) -> str:
    """samples/epoch_007.png and samples/epoch_008.png are one picture, at two times."""
    text = re.sub(r"[\d_. -]*\d[\d_. -]*", "_", name.with_suffix("").as_posix())
    return re.sub("_?/_?", "/", text).strip("_/") or "images"


class _File(NamedTuple):
    """Sorts by age. A fast script writes several files in one clock tick, and then 10.png comes after 9.png."""

    written_ns: int
    path_length: int
    path: Path


def _rank(series: str) -> tuple[bool, bool, int, str]:
    """The report follows the first picture, which should be the samples rather than a plot."""
    return bool(_REAL.search(series)), not _GENERATED.search(series), series.count("/"), series


def _as_png(file: Path) -> bytes | None:
    import numpy as np
    from PIL import Image

    with suppress(Exception), Image.open(file) as image:  # half written, or no image after all
        shown = Image.new("RGB", image.size, "white")
        with_alpha = image.convert("RGBA")
        shown.paste(with_alpha, mask=with_alpha)
        shown.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        return png(np.asarray(shown))
    return None


def newest_pictures(output: Path, until: float = math.inf) -> dict[str, bytes]:
    """The latest image of each series that was written by that time, by the series' name."""
    images = [
        _File(written_ns, len(str(file)), file)
        for file, (written_ns, _) in stamps(output).items()
        if file.suffix.lower() in _SUFFIXES and written_ns / 1e9 <= until
    ]
    newest = {_series(image.path.relative_to(output)): image.path for image in sorted(images)}
    names = sorted(newest, key=_rank)
    real = next((name for name in names if _REAL.search(name)), None)
    files = {name: newest[name] for name in names[:_MOST] if name != real}
    if real:
        files["real"] = newest[real]
    return {name: picture for name, file in files.items() if (picture := _as_png(file))}
