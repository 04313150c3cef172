"""The training steps that the benchmarks time, each as a function that takes a number of steps."""

import importlib
import importlib.util
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from ruamel.yaml import YAML

from benchmarks.plain import PlainTrainer
from trainables.gan import GanConfig

Steps = Callable[[int], object]

INSTALL_PEER = "pip install --no-deps torch-mimicry==0.1.16"
# What the peer trains: the SS task, and one D update per G update.
SSGAN: dict[str, Any] = {"method": "ssgan", "task": "ss", "d_steps": 1, "beta1": 0.0, "beta2": 0.9}
DISTGAN: dict[str, Any] = {"method": "distgan", "task": "ms"}
RPGAN: dict[str, Any] = {"method": "rpgan", "penalty_every": 2}  # often enough for both kinds of step to be captured


@contextmanager
def noise_images(count: int = 256) -> Iterator[str]:
    """A folder of 32×32 noise, as a step's time does not depend on what images show. Its cache goes with it."""
    with tempfile.TemporaryDirectory() as root, patch.dict(os.environ, TUNER_CACHE=f"{root}/cache"):
        folder = Path(root, "images")
        folder.mkdir()
        for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)):
            Image.fromarray(pixels).save(folder / f"{index}.png")
        yield str(folder)


def resnet(data: str, **settings: Any) -> GanConfig:
    return GanConfig(**{"data": data, "architecture": "resnet", "features": "pixels", "steps": 300_000, **settings})


def baseline(space: str, data: str, **settings: Any) -> GanConfig:
    """A bundled search's first trial, on other data."""
    spec = YAML(typ="safe").load(files("search_spaces").joinpath(f"{space}.yaml").read_text(encoding="utf-8"))
    return GanConfig(**{**spec["config"], "steps": spec["steps"], "data": data, **settings})


def ours(config: GanConfig, device: str) -> Steps:
    return config.build(device).train


def plain(config: GanConfig, device: str) -> Steps:
    return PlainTrainer(config, device).train


def has_peer() -> bool:
    return importlib.util.find_spec("torch_mimicry") is not None


def peer_networks(width: float) -> tuple[Any, Any]:
    """torch-mimicry's SSGAN ResNet-32: G and D."""
    spec = importlib.util.find_spec("torch_mimicry")
    assert spec, INSTALL_PEER
    # Its top-level module imports TensorFlow for the metrics, so it is registered without being run.
    sys.modules.setdefault("torch_mimicry", importlib.util.module_from_spec(spec))
    nets = importlib.import_module("torch_mimicry.nets.ssgan")
    return nets.SSGANGenerator32(ngf=round(256 * width)), nets.SSGANDiscriminator32(ndf=round(128 * width))


def peer(config: GanConfig, device: str, bf16: bool = False, channels_last: bool = False) -> Steps:
    """The peer's own `train_step`s, with the real batch already on the device and no logging.

    `bf16` and `channels_last` give it our formats, which it does not ship with.
    """
    networks = peer_networks(config.width)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    generator, discriminator = (network.to(device, memory_format=layout) for network in networks)
    for_g, for_d = (torch.optim.Adam(net.parameters(), config.lr, (config.beta1, config.beta2)) for net in networks)
    images = torch.rand(config.batch_size, 3, 32, 32, device=device) * 2 - 1
    batch = images.contiguous(memory_format=layout), None
    log = SimpleNamespace(add_metric=lambda *_, **__: None)

    def steps(count: int) -> None:
        for _ in range(count):
            with torch.autocast(device, torch.bfloat16, enabled=bf16):
                discriminator.train_step(batch, generator, for_d, log, device)
            with torch.autocast(device, torch.bfloat16, enabled=bf16):  # anew, as autocast keeps the old weights' casts
                generator.train_step(batch, discriminator, for_g, log, device)

    return steps


def seconds(subject: Steps, steps: int) -> float:
    start = time.perf_counter()
    subject(steps)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def step_times(subjects: Mapping[str, Steps], warm_up: int, steps: int, rounds: int) -> dict[str, float]:
    """Median seconds per step. Subjects take turns, so that a change in the machine's load reaches all of them."""
    for subject in subjects.values():
        seconds(subject, warm_up)
    laps = [{name: seconds(subject, steps) / steps for name, subject in subjects.items()} for _ in range(rounds)]
    return {name: statistics.median(lap[name] for lap in laps) for name in subjects}
