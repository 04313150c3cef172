"""The distance between two sets, each of them images or stored statistics. The real side is cached."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from trainables.data import DATASETS, public
from trainables.data.decoding import decode_all
from trainables.data.resizing import fit
from trainables.data.sources import Source, open_source
from trainables.data.sources.base import reading
from trainables.data.survey import Survey, survey
from trainables.metrics.copies import COMPARED_SIDE, EXAMINED, CopyFinder, shrink
from trainables.metrics.features import Features
from trainables.metrics.fid import Gaussian, frechet_distance
from trainables.metrics.reference import (
    MANIFOLD_POINTS,
    Reference,
    check_pixels_fit,
    compare_summaries,
    protocol,
    read_reference,
    summarise,
    write_reference,
)
from trainables.metrics.statistics import MOST_FEATURES, Statistics, read_statistics
from trainables.notes import progress, say_once
from trainables.precision import full_precision
from trainables.protocol import SettingError

LARGEST_SIDE = 1024  # by default, for pixels
_LARGEST_FOR_COPIES = 64
_INCEPTION_WIDTH = 2048

Set = Source | Statistics


class Comparison(NamedTuple):
    protocol: str
    metric: str
    scores: dict[str, float]  # with stored statistics, the distance alone


class _RealSide(NamedTuple):
    reference: Reference
    small: NDArray[np.uint8]  # every real image, shrunk for the search for copies
    side: int  # to which those were cropped and resized before `shrink`


def _exists(path: Path) -> bool:
    """Raises on an I/O or permission error, for which `Path.exists` would return False."""
    with reading(path):
        try:
            path.lstat()
        except FileNotFoundError:
            return False
    return True


def open_set(given: str) -> Set:
    """A path, or where there is no such path, a dataset's name."""
    path = Path(given).expanduser()
    if given.lower() in DATASETS and not _exists(path):
        return public.open_dataset(given.lower(), public.training_split(given.lower()))
    if statistics := read_statistics(path):
        return statistics
    source = open_source(path)
    if len(source) < 2:
        raise SettingError("data", f"{path} holds one image, and a distance needs at least two")
    return source


@dataclass(frozen=True)
class _Measuring:
    """How the images of both sides are brought into the features."""

    features: Features
    size: int | None
    channels: int

    @classmethod
    def of(cls, sets: list[Set], features: Features, size: int | None) -> _Measuring:
        """A network takes whole images. Pixels need one shape, by default that of the smaller images."""
        surveys = [survey(item) for item in sets if isinstance(item, Source)]
        if features.network:
            return cls(features, size, 3)
        stored = [item for item in sets if isinstance(item, Statistics)]
        size = size or next((item.image_size for item in stored), None)
        size = size or min(LARGEST_SIDE, *(found.usual_side for found in surveys))
        is_colour = any(len(item.gaussian.mean) == 3 * size**2 for item in stored)
        channels = 3 if is_colour else max(found.channels for found in surveys)
        check_pixels_fit(max(len(item) for item in sets if isinstance(item, Source)), size**2 * channels)
        return cls(features, size, channels)

    @property
    def width(self) -> int:
        """The number of features."""
        side = self.size if self.size and not self.features.network else 8
        return int(next(self.features.stream([np.zeros((1, side, side, self.channels), dtype=np.uint8)])).shape[1])

    def _announce(self, source: Source) -> Survey:
        found = survey(source)
        say_once(found.describe(source, found.resizing(self.size)))
        return found.model_copy(update={"channels": self.channels})

    def _summarise(
        self, source: Source, found: Survey, each: Callable[[NDArray[np.uint8], NDArray[np.int64]], object]
    ) -> tuple[Gaussian, Tensor]:
        """`each` is given every batch with its images' places in a fixed shuffle, as sets are often sorted by class."""
        places = np.argsort(np.random.default_rng(0).permutation(len(source)))[source.order]

        def batches() -> Iterator[NDArray[np.uint8]]:
            done = 0
            for batch in decode_all(source, found, self.size):
                each(batch, places[done : done + len(batch)])
                done += len(batch)
                yield batch

        def counted() -> Iterator[NDArray[np.float32]]:
            with progress(f"Features of {source.place}", total=len(source), unit=" images", leave=False) as shown:
                for rows in self.features.stream(batches()):
                    shown.update(len(rows))
                    yield rows

        return summarise(counted(), places < MANIFOLD_POINTS)

    def _real_side(self, source: Source) -> _RealSide:
        found = self._announce(source)
        side = self.size or min(found.usual_side, _LARGEST_FOR_COPIES)

        def fill(entry: Path) -> None:
            with (entry / "small.bin").open("wb") as file:
                summary = self._summarise(
                    source, found, lambda batch, _: file.write(self._small(batch, side).tobytes())
                )
            write_reference(entry, *summary, self.features.device)

        described = f"{self.features.name}{self.features.weights} {self.size} {self.channels}"
        entry = source.cached(f"real-{hashlib.sha256(described.encode()).hexdigest()[:16]}", fill)
        shape = (len(source), *[min(side, COMPARED_SIDE)] * 2, self.channels)
        small = np.asarray(np.memmap(entry / "small.bin", np.uint8, "c", shape=shape))
        return _RealSide(read_reference(entry), small, side)

    def score(self, real: Source, fake: Source) -> dict[str, float]:
        reference, small_reals, side = self._real_side(real)
        small_fakes = []

        def examine(batch: NDArray[np.uint8], places: NDArray[np.int64]) -> None:
            if len(examined := batch[places < EXAMINED]):
                small_fakes.append(self._small(examined, side))

        scores = compare_summaries(reference, self.features, *self._summarise(fake, self._announce(fake), examine))
        return scores | {"memorised": CopyFinder(small_reals).match(np.concatenate(small_fakes)).memorised}

    def statistics(self, source: Source, is_real: bool) -> Statistics:
        if is_real:
            gaussian = self._real_side(source).reference.gaussian
        else:
            gaussian, _ = self._summarise(source, self._announce(source), lambda *_: None)
        return Statistics(source.place, gaussian, len(source), self.size, self.features.name, self.features.metric)

    def _small(self, batch: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
        return shrink(fit(batch, side, self.channels))


@full_precision()
def compare(real: Set, fake: Set, load: Callable[[], Features], size: int | None) -> Comparison:
    """Whole images, or with `size` both sets cropped and resized as in training. Two files need no network."""
    if isinstance(real, Statistics) and isinstance(fake, Statistics):
        _check_alike(real, fake.place, len(fake.gaussian.mean), fake.features)
        return _between(real, fake)
    features = load()
    measuring = _Measuring.of([real, fake], features, size)
    if isinstance(real, Source) and isinstance(fake, Source):
        described = protocol(_framing(measuring.size), features.name, len(real), len(fake))
        return Comparison(described, features.metric, measuring.score(real, fake))
    for item in (real, fake):
        if isinstance(item, Statistics):
            _check_alike(item, "the images", measuring.width, features.name)
    return _between(
        measuring.statistics(real, is_real=True) if isinstance(real, Source) else real,
        measuring.statistics(fake, is_real=False) if isinstance(fake, Source) else fake,
    )


@full_precision()
def statistics_of(images: Set, features: Features, size: int | None) -> Statistics:
    if isinstance(images, Statistics):
        raise SettingError("save_stats", f"{images.place} holds statistics already. Give the images first.")
    measuring = _Measuring.of([images], features, size)
    if measuring.width > MOST_FEATURES:
        cause = f"a file holds up to {MOST_FEATURES:,} features, and these are {measuring.width:,}"
        raise SettingError("save_stats", f"{cause}. Use smaller images, or a feature network.")
    return measuring.statistics(images, is_real=True)


def _check_alike(stored: Statistics, other: str, width: int, features: str | None) -> None:
    if stored.features and features and stored.features != features:
        raise SettingError(
            "features", f"{stored.place} is measured with {stored.features}, and {other} with {features}"
        )
    if len(stored.gaussian.mean) != width:
        raise SettingError("features", f"{stored.place} has {len(stored.gaussian.mean)} features, and {other} {width}")


def _framing(size: int | None) -> str:
    return f"images at {size} px (cropped and resized)" if size else "whole images"


def _between(real: Statistics, fake: Statistics) -> Comparison:
    """Another tool's file does not say how it was made. With 2,048 features, it is assumed to use Inception."""
    framings = (_framing(item.image_size) if item.features else "stored statistics" for item in (real, fake))
    width = len(real.gaussian.mean)
    metric = real.metric or fake.metric or ("fid" if width == _INCEPTION_WIDTH else "frechet_distance")
    features = real.features or fake.features or f"{width} features"
    described = protocol(" against ".join(dict.fromkeys(framings)), features, real.count, fake.count)
    return Comparison(described, metric, {metric: frechet_distance(real.gaussian, fake.gaussian)})
