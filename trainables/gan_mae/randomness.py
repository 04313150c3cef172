"""Random draws as a function of the seed and the update, so that resuming needs no generator state."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch


class Purpose(IntEnum):
    WEIGHTS = 0
    CROPS = 1
    UPDATE = 2
    PICTURES = 3
    RESCORING = 4


def derive_seeds(seed: int, purpose: Purpose, update: int = 0, count: int = 1) -> list[int]:
    seeds: list[int] = np.random.SeedSequence(seed, spawn_key=(purpose, update)).generate_state(count).tolist()
    return seeds


@contextmanager
def seeded(seed: int, purpose: Purpose, update: int = 0, micro_batch: int = 0) -> Iterator[None]:
    """Seeds torch's global generator, which timm and torchvision draw from, and restores it afterwards."""
    derived = derive_seeds(seed, purpose, update, micro_batch + 1)[-1]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derived)
        yield
