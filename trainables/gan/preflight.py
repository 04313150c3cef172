"""A few training steps on noise, to test that the device works, and whether a CUDA graph is correct and faster."""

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
# The allowed drift, as a fraction of the change in the weights. It is not 0, because Adam turns rounding in a gradient
# near 0 into a full step.
ON_ONE_DEVICE = 0.01
_TIMED_STEPS = 10
_IMAGES = 64


def take_steps(config: GanConfig, device: str) -> None:
    with suppress(Diverged):  # caused by the settings, not by the device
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
    eager_seconds, graphed_seconds = seconds
    agrees = drift(weights(graphed), weights(eager), start) <= ON_ONE_DEVICE
    return agrees and graphed_seconds < eager_seconds


def weights(trainer: GanTrainer) -> Tensor:
    """All weights as one vector, without the biases. Before batch norm, a bias's gradient is only rounding error."""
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
