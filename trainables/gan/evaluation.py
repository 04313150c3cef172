"""Scores a generator against the real images."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, islice, tee

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainables.data.batches import Order, to_float
from trainables.data.images import Images, load_images, load_labelled
from trainables.gan.config import GanConfig
from trainables.gan.networks import Discriminator
from trainables.metrics.copies import EXAMINED, finder_for
from trainables.metrics.features import Features, load_features
from trainables.metrics.probe import probe_accuracy
from trainables.metrics.reference import Reference, check_pixels_fit, load_reference, protocol, score
from trainables.precision import full_precision
from trainables.protocol import Objective, SettingError


class Evaluator:
    """Loads each part on first use."""

    def __init__(self, config: GanConfig, device: str | None = None) -> None:
        self.config = config
        self.device = device or ("cuda" if torch.cuda.is_available() else "cpu")

    @cached_property
    def images(self) -> Images:
        images = load_images(self.config.data, self.config.image_size)
        if len(images) < 2:
            raise SettingError("data", f"{self.config.data} holds one image, and a distance needs at least two")
        return images

    @cached_property
    def features(self) -> Features:
        config = self.config
        return load_features(config.features, config.feature_weights, config.feature_size, self.device)

    @cached_property
    def reference(self) -> Reference:
        if self.config.features == "pixels":
            check_pixels_fit(max(self.real_samples, self.config.fake_samples), self.images.pixels[0].size)
        return load_reference(self.images, self.real_samples, self.features)

    @cached_property
    def labelled(self) -> tuple[Images, Images]:
        return load_labelled(self.config.data, self.config.image_size)

    @property
    def real_samples(self) -> int:
        return min(self.config.real_samples, len(self.images))

    @property
    def objective(self) -> Objective:
        described = protocol(self.images.name, self.features.name, self.real_samples, self.config.fake_samples)
        return Objective(self.features.metric, "min", described)

    def prepare(self) -> None:
        """Loads every part now, which fills the cache and reports bad settings."""
        _ = self.images
        if self.config.probe:
            _ = self.labelled
        _ = self.reference

    @full_precision()
    def score(self, fakes: Iterable[NDArray[np.uint8]]) -> dict[str, float]:
        scored, examined = tee(fakes)
        first = np.stack(list(islice(chain.from_iterable(examined), EXAMINED)))
        del examined  # or it would keep every later batch
        memorised = finder_for(self.images).match(first).memorised
        return score(self.reference, self.features, scored) | {"memorised": memorised}

    def nearest(self, fakes: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The training image that is most like each of the fakes."""
        return self.images.pixels[finder_for(self.images).match(fakes).nearest]

    def probe(self, discriminator: Discriminator) -> float:
        """Figure 7c: logistic regression on the discriminator's last convolution."""
        train, test = (self._encode(discriminator, images) for images in self.labelled)
        return probe_accuracy(*train, *test)

    @torch.no_grad()
    @full_precision()
    def _encode(self, discriminator: Discriminator, images: Images) -> tuple[Tensor, Tensor]:
        assert images.labels is not None
        count, size = min(len(images), self.config.probe_samples), self.config.batch_size
        # Full, shuffled batches: with batch norm, a batch of one class would leak its label into the features.
        padding = -count % size
        chosen = Order(len(images), 0).take(0, count + padding)
        batches = (torch.from_numpy(images.pixels[part]).to(self.device) for part in chosen.reshape(-1, size))
        features = torch.cat([discriminator.features(to_float(batch)) for batch in batches])
        return features[:count], torch.from_numpy(images.labels[chosen[:count]]).to(self.device)
