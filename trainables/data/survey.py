"""A first pass over a source, to find what depends on all its images: size, channels and range of values."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel

from trainables.arrays import ValueRange
from trainables.data import SIZES, files
from trainables.data.depth import find_range, is_dark
from trainables.data.resizing import Size, height_and_width
from trainables.data.sources import Source
from trainables.notes import progress
from trainables.protocol import SettingError

LARGEST_DEFAULT = 64
_GLANCED_AT = 64
_STRIP = 512  # rows


class Survey(BaseModel):
    formats: Counter[str]
    sizes: list[tuple[int, int, int]]  # a width, a height, and how many images have them
    channels: int  # 1 if every image is grey, in whichever mode it was saved
    ranges: dict[str, ValueRange]
    counts: Counter[str]  # of each kind in `_CHANGES`

    @property
    def shapes(self) -> set[tuple[int, int]]:
        return {(width, height) for width, height, _ in self.sizes}

    @property
    def most_pixels(self) -> int:
        return max(map(math.prod, self.shapes))

    @property
    def own_size(self) -> int:
        """The smallest supported size that shrinks no image, up to 64. Squares of 128 pixels keep that size."""
        if self.shapes == {(128, 128)}:
            return 128
        needed = min(max(map(min, self.shapes)), LARGEST_DEFAULT)
        return next(size for size in SIZES if size >= needed)

    @property
    def usual_side(self) -> int:
        """The most common shorter side."""
        sides = Counter[int]()
        for width, height, count in self.sizes:
            sides[min(width, height)] += count
        return max(sorted(sides), key=sides.__getitem__)

    def resizing(self, size: Size | None) -> str:
        height, width = height_and_width(size or 0)
        if size is None or self.shapes == {(width, height)}:
            return "kept at their size"
        is_cropped = any(wide * height != high * width for wide, high in self.shapes)
        resized = f"resized to {width}×{height}"
        return f"cropped to the centre and {resized}" if is_cropped else resized

    def describe(self, source: Source, resizing: str) -> str:
        """What was read, what was skipped, and all that was done to the images."""
        by_area = sorted(self.shapes, key=math.prod)
        sizes = " to ".join(dict.fromkeys(f"{width}×{height}" for width, height in (by_area[0], by_area[-1])))
        colour = "grey" if self.channels == 1 else "colour"
        kind = f"{colour} images" if len(source) > 1 else f"{colour} image"
        formats = "" if "array" in self.formats else f" ({_listed(self.formats)})"
        lines = [f"Read {len(source):,} {kind} from {source.place}{formats}: {sizes} pixels, {resizing}."]
        lines += [
            f"In {number_type} images, {black:g} is black and {white:g} is white."
            for number_type, (black, white) in self.ranges.items()
        ]
        lines += [f"{change}: {self.counts[key]:,}." for key, change in _CHANGES.items() if self.counts[key]]
        if source.skipped:
            lines.append(f"Skipped: {_listed(source.skipped)}.")
        return " ".join(lines)


_CHANGES = {
    "dark": "Nearly black in that range",
    "turned": "Turned upright by their EXIF tag",
    "alpha": "With transparency, laid on white",
    "frames": "Animated or multi-page, of which the first image is read",
    "huge": f"Over {files.MOST_WHOLE_PIXELS // 10**6} megapixels, read at an eighth of their side",
}


def _listed(counts: Counter[str], most: int = 10) -> str:
    named = counts.most_common(most)
    rest = counts.total() - sum(count for _, count in named)
    parts = [f"{count:,} {kind}" for kind, count in named]
    if rest:
        parts.append(f"{rest:,} other")
    return ", ".join(parts)


def survey(source: Source) -> Survey:
    """Cached. It reads every header, and so finds most damaged files early."""

    def fill(entry: Path) -> None:
        shown = progress(f"Checking {source.place}", iterable=source.stream(), total=len(source), delay=2, leave=False)
        found, extremes = _look_at(shown)
        for values in extremes.values():
            values.refuse_darkness()
        (entry / "survey.json").write_text(found.model_dump_json())

    return Survey.model_validate_json((source.cached("survey", fill) / "survey.json").read_bytes())


def glance(source: Source) -> Survey:
    """A survey of only the first few images."""
    return _look_at(islice(source.stream(), _GLANCED_AT))[0]


class _Extremes:
    """The lowest and highest values in the high-bit-depth images of one number type."""

    def __init__(self) -> None:
        self.low, self.high = math.inf, -math.inf
        self.brightest = ""
        self.highs: list[float] = []

    def add(self, name: str, values: NDArray[Any]) -> None:
        low, high = float(values.min()), float(values.max())
        if not math.isfinite(high - low):
            raise SettingError("data", f"the image {name} holds NaN or infinity. Repair or remove it.")
        if high > self.high:
            self.high, self.brightest = high, name
        self.low = min(self.low, low)
        if high > low:  # a blank image is dark in any range
            self.highs.append(high)

    @property
    def range(self) -> ValueRange:
        return find_range(self.low, self.high)

    @property
    def dark(self) -> int:
        value_range = self.range
        return sum(is_dark(high, value_range) for high in self.highs)

    def refuse_darkness(self) -> None:
        if self.dark > len(self.highs) / 2:
            raise SettingError(
                "data",
                f"{self.dark} of {len(self.highs)} high-bit-depth images would be nearly black: they reach about "
                f"{np.median(self.highs):g}, but {self.brightest} reaches {self.high:g}. "
                "Remove the bright ones, or save all in one range.",
            )


def _is_grey(pixels: NDArray[Any]) -> bool:
    return bool((pixels == pixels[..., :1]).all())


def _looks_grey(image: Image.Image) -> bool:
    """In strips, since a copy of a large photo would double the memory."""
    if image.height <= _STRIP:
        return _is_grey(np.asarray(image))
    strips = (image.crop((0, top, image.width, top + _STRIP)) for top in range(0, image.height, _STRIP))
    return all(_is_grey(np.asarray(strip)) for strip in strips)


def _look_at(images: Iterable[files.Stored]) -> tuple[Survey, dict[str, _Extremes]]:
    formats, counts, sizes = Counter[str](), Counter[str](), Counter[tuple[int, int]]()
    extremes: dict[str, _Extremes] = {}
    all_grey = True
    for stored in images:
        header = files.read_header(stored)
        formats[header.format] += 1
        sizes[header.size] += 1
        counts["turned"] += header.is_turned
        counts["alpha"] += header.has_alpha
        counts["frames"] += header.has_frames
        if header.deep is not None:
            extremes.setdefault(header.deep.dtype.name, _Extremes()).add(stored.name, header.deep)
        if all_grey and not header.is_grey:
            all_grey = _is_grey(header.deep) if header.deep is not None else _looks_grey(files.decode(stored, {}))
    counts["huge"] = sum(count for size, count in sizes.items() if math.prod(size) > files.MOST_WHOLE_PIXELS)
    counts["dark"] = sum(values.dark for values in extremes.values())
    found = Survey(
        formats=formats,
        sizes=[(*size, count) for size, count in sizes.items()],
        channels=1 if all_grey else 3,
        ranges={number_type: values.range for number_type, values in extremes.items()},
        counts=counts,
    )
    return found, extremes
