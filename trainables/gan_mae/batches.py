"""Micro-batches, decoded and cropped by worker processes. Their content is the same for any number of workers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from trainables.data.batches import Order, to_float
from trainables.data.resizing import centre
from trainables.gan_mae.config import GanMaeConfig
from trainables.gan_mae.randomness import Purpose, derive_seeds
from trainables.gan_mae.splits import Split


class Batch(NamedTuple):
    images: Tensor  # (N, 3, S, S) in [-1, 1]
    labels: Tensor


class _Request(NamedTuple):
    indices: list[int]
    seeds: list[int] | None  # one per image, for its augmentation


class Batches(Dataset[tuple[Tensor, Tensor]]):
    def __init__(self, split: Split, config: GanMaeConfig, device: torch.device) -> None:
        self.split = split
        self.config = config
        self.device = device
        crop = transforms.RandomResizedCrop(
            config.image_size, (config.crop_scale, 1), interpolation=transforms.InterpolationMode.BICUBIC
        )
        augmentations = []
        if config.crop_scale < 1:
            augmentations.append(crop)
        if config.flip:
            augmentations.append(transforms.RandomHorizontalFlip())
        self._augment = transforms.Compose(augmentations)

    def in_order(self) -> Iterator[Batch]:
        """The central square of every image, once."""
        size, count = self.config.micro_batch_size, len(self.split)
        parts = (range(start, min(start + size, count)) for start in range(0, count, size))
        return self._load(_Request(list(part), None) for part in parts)

    def for_updates(self, updates: range, passes: Sequence[Sequence[int]]) -> Iterator[Iterator[Batch]]:
        """For each update, the augmented images at each pass's positions in the batch.

        They reach the device only when they are asked for.
        """
        config, order = self.config, Order(len(self.split), self.config.seed)

        def requests() -> Iterator[_Request]:
            for update in updates:
                indices = order.take(update * config.batch_size, config.batch_size).tolist()
                seeds = derive_seeds(config.seed, Purpose.CROPS, update, config.batch_size)
                for positions in passes:
                    yield _Request([indices[at] for at in positions], [seeds[at] for at in positions])

        loaded = self._load(requests())
        for _ in updates:
            yield islice(loaded, len(passes))

    def __getitem__(self, request: _Request) -> tuple[Tensor, Tensor]:
        seeds: Sequence[int | None] = request.seeds or [None] * len(request.indices)
        with torch.random.fork_rng(devices=[]):
            pixels = np.stack([self._pixels(index, seed) for index, seed in zip(request.indices, seeds, strict=True)])
        labels = self.split.labels[self.split.members[request.indices]]
        return torch.from_numpy(pixels), torch.from_numpy(labels)

    def _pixels(self, index: int, seed: int | None) -> NDArray[np.uint8]:
        image = self.split.image(index)
        if seed is not None:
            torch.default_generator.manual_seed(seed)
            image = self._augment(image)
        return centre(image, self.config.image_size)

    def _load(self, requests: Iterable[_Request]) -> Iterator[Batch]:
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=requests,
            num_workers=self.config.workers,
            multiprocessing_context="fork" if self.config.workers else None,  # or each gets a copy of the images
            pin_memory=self.device.type == "cuda",
            generator=torch.Generator(),  # or it would draw from the global one
        )
        for pixels, labels in loader:
            images = 2 * to_float(pixels.to(self.device, non_blocking=True)) - 1
            yield Batch(images, labels.to(self.device, non_blocking=True))
