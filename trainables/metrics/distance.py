"""The FID and related metrics, for any training script."""

import hashlib
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from trainables.arrays import ValueRange, batches_of, evident_range, to_uint8
from trainables.data.images import Images, likely_shape, load_images, name_of
from trainables.data.resizing import Size, fit
from trainables.gan.config import spell_features
from trainables.metrics.features import load_features
from trainables.metrics.reference import check_pixels_fit, load_reference, protocol, score
from trainables.protocol import SettingError

_PART = 250  # images converted at a time


class _NotFinite(ValueError):
    pass


def _find_range(batches: list[NDArray[Any]]) -> ValueRange:
    others = [batch for batch in batches if batch.dtype != np.uint8]
    if not others:
        return 0, 255
    low, high = min(float(batch.min()) for batch in others), max(float(batch.max()) for batch in others)
    if found := evident_range(low, high):
        return found
    raise ValueError(
        f"the images' values lie between {low:.3g} and {high:.3g}, which does not tell their range. "
        "Give it: Distance(..., value_range=(-1, 1)), or (0, 1), or (0, 255)."
    )


def _finite_parts(images: Any) -> Iterator[NDArray[Any]]:
    for batch in batches_of(images):
        for start in range(0, len(batch), _PART):
            part = batch[start : start + _PART]
            if not np.isfinite(part).all():
                raise _NotFinite("the images hold values that are not finite")
            yield part


def _pixels(images: Any, value_range: ValueRange | None) -> Iterator[NDArray[np.uint8]]:
    parts = _finite_parts(images)
    if value_range is None:
        seen = [part.copy() for part in parts]  # a script may fill one buffer again and again
        parts, value_range = iter(seen), _find_range(seen)
    count = 0
    for part in parts:
        count += len(part)
        yield to_uint8(part, value_range)
    if count < 2:
        raise ValueError(f"a distance needs at least two images, not {count}")


class Distance:
    """Compares generated images with real ones, whose side is computed once and cached on disk.

        distance = Distance("photos/", value_range=(-1, 1))
        print("fid:", distance(images))

    `real` is a folder or file of images, a dataset's name, or images. Images are a tensor, an array, or an iterable of
    those, with their channels first or last. `value_range` is that of floats, and is needed unless the values leave no
    doubt. The real images are brought to the generated ones' shape, or with `image_size` both to that square.
    `real_samples` is by default all.
    """

    def __init__(
        self,
        real: Any,
        features: str = "inception",
        *,
        value_range: ValueRange | None = None,
        image_size: int | None = None,
        real_samples: int | None = None,
        feature_weights: str | os.PathLike[str] | None = None,
        feature_size: int | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        if value_range is not None and not (len(value_range) == 2 and value_range[0] < value_range[1]):
            raise SettingError("value_range", f"must be a pair such as (-1, 1), not {value_range!r}")
        if real_samples is not None and real_samples < 2:
            raise SettingError("real_samples", f"must be at least 2, not {real_samples}")
        try:
            name = spell_features(features)
        except ValueError as error:
            raise SettingError("features", str(error)) from None
        self._value_range, self._image_size, self._real_samples = value_range, image_size, real_samples
        self._real: str | list[NDArray[np.uint8]]
        if isinstance(real, str | os.PathLike):
            self._real = os.fspath(real)
            likely_shape(self._real, image_size)  # a wrong folder shows now, and not after the first epoch
        else:
            self._real = list(_pixels(real, value_range))
        self._loaded: dict[tuple[Size, int], Images] = {}
        self.protocol: str | None = None  # how the latest value was measured; quote it with the value
        weights = None if feature_weights is None else Path(feature_weights)
        place = str(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        with torch.random.fork_rng(devices=[]):  # building a network would use up the script's random numbers
            self._features = load_features(name, weights, feature_size, place)

    @property
    def name(self) -> str:
        """`fid` with the canonical Inception, and otherwise such as `resnet18_distance`."""
        return self._features.metric

    def __call__(self, images: Any) -> float:
        """The Fréchet distance. It is NaN if an image is not finite."""
        return self.scores(images)[self.name]

    def scores(self, images: Any) -> dict[str, float]:
        """The distance under `name`, and `kid`, `precision`, `recall` and `diversity`."""
        try:
            with torch.autocast(torch.device(self._features.device).type, enabled=False):
                return self._scores(_pixels(images, self._value_range))
        except _NotFinite:
            return dict.fromkeys([self.name, "kid", "precision", "recall", "diversity"], math.nan)

    def _scores(self, batches: Iterator[NDArray[np.uint8]]) -> dict[str, float]:
        first, features = next(batches), self._features
        size = self._image_size or (first.shape[1], first.shape[2])
        reals = self._reals(size, first.shape[3])
        real_count, fake_count = min(self._real_samples or len(reals), len(reals)), 0

        def fakes() -> Iterator[NDArray[np.uint8]]:
            nonlocal fake_count
            for batch in chain([first], batches):
                fake_count += len(batch)
                self._check_size(fake_count, reals)
                yield fit(batch, size, reals.pixels.shape[3])

        self._check_size(real_count, reals)
        scores = score(load_reference(reals, real_count, features), features, fakes())
        self.protocol = protocol(reals.name, features.name, real_count, fake_count)
        return scores

    def _check_size(self, count: int, reals: Images) -> None:
        if self._features.network is None:
            check_pixels_fit(count, reals.pixels[0].size)

    def _reals(self, size: Size, channels: int) -> Images:
        """At this size, and in colour if the generated images are."""
        if (size, channels) in self._loaded:
            return self._loaded[size, channels]
        if isinstance(self._real, str):
            reals = load_images(self._real, size)
        else:
            most = max(batch.shape[3] for batch in self._real)
            pixels = np.concatenate([fit(batch, size, most) for batch in self._real])
            digest = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()[:16]
            reals = Images(pixels, None, name_of(pixels.shape, digest), digest)
        if len(reals) < 2:
            raise SettingError("data", f"{self._real} holds one image, and a distance needs at least two")
        if reals.pixels.shape[3] < channels:
            reals = replace(reals, pixels=fit(reals.pixels, size, channels), digest=f"{reals.digest}-colour")
        self._loaded[size, channels] = reals
        return reals
