"""A few real steps on noise: whether the device can train at all, and whether a CUDA graph is safe and pays."""

from contextlib import suppress
from time import perf_counter

import numpy as np
import torch
from torch import Tensor

from trainables.data.images import Images, likely_shape
from trainables.gan.config import GanConfig
from trainables.gan.methods import defaults
from trainables.gan.trainer import GanTrainer
from trainables.precision import best_precision
from trainables.protocol import Diverged

# A run of this length captures and replays each kind of step that a method has.
STEPS = 20
# Of the change that training made. Adam turns rounding in a gradient near 0 into a whole step, so runs drift apart.
ON_ONE_DEVICE = 0.01
_TIMED_STEPS = 10
_IMAGES = 64


def take_steps(config: GanConfig, device: str) -> None:
    with suppress(Diverged):  # which is the settings' doing
        _short_run(config, _noise(config), device, cuda_graph=False).train(2)


def graph_pays(config: GanConfig, device: str) -> bool:
    """Whether a graph ends at the weights of the eager steps, and takes less time."""
    images = _noise(config)
    eager, graphed = (_short_run(config, images, device, cuda_graph=graph) for graph in (False, True))
    start = weights(eager)
    seconds = []
    for trainer in (eager, graphed):
        trainer.train(STEPS)
        began = perf_counter()
        trainer.loop.run(0, _TIMED_STEPS)
        seconds.append(perf_counter() - began)
    return drift(weights(graphed), weights(eager), start) <= ON_ONE_DEVICE and seconds[1] < seconds[0]


def weights(trainer: GanTrainer) -> Tensor:
    """Without biases: where batch norm follows, their gradient is rounding alone."""
    return torch.cat([p.detach().flatten().cpu() for p in trainer.networks.parameters() if p.ndim > 1])


def drift(actual: Tensor, expected: Tensor, start: Tensor) -> float:
    return float((actual - expected).norm() / (expected - start).norm())


def _noise(config: GanConfig) -> Images:
    side, channels = likely_shape(config.data, config.image_size)
    pixels = np.random.default_rng(0).integers(256, size=(_IMAGES, side, side, channels), dtype=np.uint8)
    return Images(pixels, None, "noise", "noise")


def _short_run(config: GanConfig, images: Images, device: str, cuda_graph: bool) -> GanTrainer:
    auto = {"precision": best_precision(device), **defaults.for_data(images.pixels.shape[1], len(images))}
    short = {"steps": STEPS, "lr": 2e-5, "lr_d": 2e-5, "penalty_every": 2, "pretrained": None, "cuda_graph": cuda_graph}
    trainer = config.resolving(auto).model_copy(update=short).build(device)
    trainer.evaluator.images = images
    return trainer
