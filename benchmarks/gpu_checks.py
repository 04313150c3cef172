"""What must hold on a device before its timings mean anything."""

import math
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import torch

from trainables.gan import GanConfig
from trainables.gan.trainer import GanTrainer

# Of the change that training made. Adam turns rounding in a gradient near 0 into a whole step, so runs drift apart.
ACROSS_DEVICES = 0.1
ON_ONE_DEVICE = 0.01
# Enough for a graph to be captured and replayed both before and after the encoder drops out.
STEPS = 20


def checks(config: GanConfig, device: str) -> Iterator[tuple[str, float, float]]:
    """Each check's name, its figure, and the most that passes."""
    config = config.model_copy(update={"precision": "fp32", "steps": STEPS, "lr": 2e-5, "lr_d": 2e-5})
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        start = _weights(config.build("cpu"))
        expected = config.build("cpu")
        first = expected.train(1)
        expected.train(STEPS - 1)

        def drift(trainer: GanTrainer, other: GanTrainer) -> float:
            return float((_weights(trainer) - _weights(other)).norm() / (_weights(other) - start).norm())

        for graph in (False, True) if device == "cuda" else (False,):
            form = config.model_copy(update={"cuda_graph": graph})
            label = "with a CUDA graph, " * graph
            trainer, resumed, moved = form.build(device), form.build(device), config.build("cpu")
            losses = trainer.train(1)
            yield f"{label}first losses against the CPU's", max(abs(losses[k] - first[k]) for k in first), 1e-2
            trainer.train(STEPS // 4)
            with tempfile.TemporaryDirectory() as folder:
                trainer.save(Path(folder))
                resumed.load(Path(folder))
                moved.load(Path(folder))
            for each in (trainer, resumed, moved):
                each.train(STEPS - each.step)
            yield f"{label}weights against the CPU's", drift(trainer, expected), ACROSS_DEVICES
            yield f"{label}weights when resumed", drift(resumed, trainer), ON_ONE_DEVICE
            yield f"{label}weights when resumed on the CPU", drift(moved, trainer), ACROSS_DEVICES
        here, there = (math.log(each.evaluate()["pixel_distance"]) for each in (trainer, expected))
        yield "distance against the CPU's", abs(here - there), 0.02
    if device == "cuda":
        yield "waits for the GPU in an interval, beyond the one at its end", _waits(config.build(device)) - 1, 0


def _weights(trainer: GanTrainer) -> torch.Tensor:
    """Without biases: where batch norm follows, their gradient is rounding alone."""
    return torch.cat([p.detach().flatten().cpu() for p in trainer.networks.parameters() if p.ndim > 1])


def _waits(trainer: GanTrainer) -> int:
    trainer.train(1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        trainer.train(5)
        torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)
