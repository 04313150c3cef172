"""Image files as users save them."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from trainables.protocol import SettingError

SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp")
# A download often has the wrong suffix, so any of these may lie behind one of the above.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")
_BATCH_PIXELS = 2**20


def list_images(folder: Path) -> list[str]:
    """The sorted paths, relative to `folder` and with "/" between parts, of all images at any depth."""
    try:
        if not folder.is_dir():
            raise SettingError("data", f"{folder} is not a folder" if folder.exists() else f"no such folder: {folder}")
        names = sorted(_walk(folder, "", ()))
    except OSError as error:
        raise SettingError("data", f"cannot read {error.filename}: {error.strerror}") from error
    if not names:
        raise SettingError("data", f"{folder} holds no JPEG, PNG, WebP or BMP image")
    return names


def _walk(folder: Path, prefix: str, ancestors: tuple[Path, ...]) -> Iterator[str]:
    place = folder.resolve()
    if place in ancestors:  # a link that leads back up
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            # Hidden files and these two folders hold the thumbnails and metadata of macOS, Jupyter and Synology.
            if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                continue
            if entry.is_dir():
                yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", (*ancestors, place))
            elif entry.name.lower().endswith(SUFFIXES):
                yield prefix + entry.name


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise SettingError("data", f"cannot read the image {path} ({error}). Repair or remove it.") from error


def decode(path: Path) -> Image.Image:
    """One file as an upright 8-bit RGB image of its own size. Transparent parts become white."""
    with _opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
            values = np.asarray(image)
            hidden = values == image.info.get("transparency", -1)
            image = Image.fromarray(np.where(hidden, 255, values >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")


def square(image: Image.Image, size: int) -> NDArray[np.uint8]:
    """The central square, resized with antialiasing: (size, size, channels)."""
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    centre = image.crop((left, top, left + side, top + side))
    return np.atleast_3d(np.asarray(centre.resize((size, size), Image.Resampling.BICUBIC)))


def decode_all(paths: Sequence[Path], size: int, channels: int) -> Iterator[NDArray[np.uint8]]:
    """The files in order, as (N, size, size, channels) batches."""
    count = max(8, _BATCH_PIXELS // size**2)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for start in range(0, len(paths), count):
            batch = pool.map(lambda path: square(decode(path), size), paths[start : start + count])
            yield np.stack(list(batch))[..., :channels]


def count_channels(paths: Sequence[Path]) -> int:
    """1 if every image is grey, in whichever mode it was saved; else 3."""
    images = (np.asarray(decode(path)) for path in paths)
    return 1 if all((image == image[..., :1]).all() for image in images) else 3


def count_shapes(paths: Sequence[Path]) -> Counter[tuple[int, int]]:
    """How many files have each (width, height). Reads headers only."""
    shapes: Counter[tuple[int, int]] = Counter()
    for path in paths:
        with _opened(path) as image:
            shapes[image.size] += 1
    return shapes
