"""The distance between two folders of images, streamed from their files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trainables.data import files
from trainables.metrics.copies import EXAMINED, CopyFinder, shrink
from trainables.metrics.features import Features
from trainables.metrics.precision_recall import radii
from trainables.metrics.reference import Reference, check_pixels_fit, protocol, score, summarise
from trainables.precision import full_precision
from trainables.protocol import SettingError

LARGEST_SIDE = 1024


def shuffled_images(folder: Path) -> list[Path]:
    """Shuffled, since some metrics use only the first images and folders are often sorted by class."""
    names = files.list_images(folder)
    if len(names) < 2:
        raise SettingError("data", f"{folder} holds one image, and a distance needs at least two")
    return [folder / names[index] for index in np.random.default_rng(0).permutation(len(names))]


def usual_side(paths: list[Path]) -> int:
    """The most common shorter side."""
    sides = Counter(min(shape) for shape in files.count_shapes(paths).elements())
    return max(sorted(sides), key=sides.__getitem__)


@full_precision()
def compare(real: list[Path], fake: list[Path], features: Features, side: int | None) -> tuple[dict[str, float], str]:
    """The scores and their protocol. Both sets are cropped and resized as in training, by default to the smaller."""
    side = side or min(usual_side(real), usual_side(fake), LARGEST_SIDE)
    channels = 3
    if features.network is None:
        channels = files.count_channels([*real, *fake])
        check_pixels_fit(max(len(real), len(fake)), side * side * channels)
    small_reals: list[NDArray[np.uint8]] = []

    def reals() -> Iterator[NDArray[np.uint8]]:
        for batch in files.decode_all(real, side, channels):
            small_reals.append(shrink(batch))
            yield batch

    gaussian, points = summarise(features.stream(reals()))
    reference = Reference(gaussian, points, radii(points.to(features.device)))
    scores = score(reference, features, files.decode_all(fake, side, channels))
    small_fakes = [shrink(batch) for batch in files.decode_all(fake[:EXAMINED], side, channels)]
    scores["memorised"] = CopyFinder(np.concatenate(small_reals)).match(np.concatenate(small_fakes)).memorised
    return scores, protocol(f"images at {side} px", features, len(real), len(fake))
