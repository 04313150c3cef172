"""What must hold on a device before its timings mean anything."""

import gc
import math
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch

from trainables import Trainer
from trainables.gan import GanConfig
from trainables.gan.preflight import ON_ONE_DEVICE, STEPS, drift, weights
from trainables.gan.trainer import GanTrainer
from trainables.gan_mae import GanMaeConfig
from trainables.precision import best_precision, full_precision
from tuner.engine import preflight
from tuner.engine.group.rank import Alone
from tuner.engine.messages import PackedConfig, Passed, Unfit
from tuner.spec.code import Code

ACROSS_DEVICES = 0.1  # of the change that training made
# Images that are sampled twice. Another order of summation changes only a few pixels in a million.
SAMPLES = 1024


class Check(NamedTuple):
    name: str
    figure: float
    limit: float  # the most that passes

    @property
    def passed(self) -> bool:
        return self.figure <= self.limit


def training_checks(config: GanConfig, device: str) -> Iterator[Check]:
    """Without cuDNN's timing of its algorithms, which would take minutes for all these networks."""
    config = config.model_copy(update={"steps": STEPS, "lr": 2e-5, "lr_d": 2e-5, "cudnn_benchmark": False})
    with full_precision():
        yield from _in_fp32(config.model_copy(update={"precision": "fp32"}), device)
    yield from _by_default(config, device)
    for label, form in _forms(config, device):
        yield Check(f"{label}weights when the images are streamed", _when_streamed(form, device), ON_ONE_DEVICE)
    if device == "cuda":
        for label, form in _forms(config, device):
            yield Check(f"{label}waits in an interval, beyond the one at its end", _waits(form.build(device)) - 1, 0)
        graphed = config.model_copy(update={"cuda_graph": True})
        yield Check("with a CUDA graph, MiB that a finished trial leaves on the card", _left_behind(graphed), 0)
        yield Check("with a CUDA graph, weights when garbage is collected", _beside_garbage(graphed), ON_ONE_DEVICE)


def sampling_checks(config: GanConfig, device: str) -> Iterator[Check]:
    """Give it the full width: cuDNN chooses other algorithms for small layers."""
    trainer, on_cpu = config.build(device), config.build("cpu")
    first, second = (np.concatenate(list(trainer.sample(SAMPLES, seed=0))) for _ in range(2))
    yield Check("pixels that differ when sampled again", int((first != second).sum()), 0)
    expected = next(on_cpu.sample(config.batch_size, seed=0))
    differing = float((first[: len(expected)] != expected[:SAMPLES]).mean())
    yield Check("share of the pixels that differ from the CPU's", differing, 1e-3)


def preflight_checks(config: GanConfig, device: str) -> Iterator[Check]:
    """At the full width and with a search's defaults, cuDNN's timing included."""
    packed = PackedConfig("gan", None, config.model_dump(), {}, Code())
    yield Check("the preflight fails", not isinstance(preflight.try_card(packed, device, Alone()), Passed), 0)
    if device == "cuda":
        yield Check("the preflight leaves the graph off", not preflight.speed_settings(packed, device)["cuda_graph"], 0)
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(1e-4)
        reply = preflight.try_card(packed, device, Alone())
        torch.cuda.set_per_process_memory_fraction(1.0)
        is_named = isinstance(reply, Unfit) and "Free the card" in preflight.way_out(reply.reason)
        yield Check("the preflight does not name a full card", not is_named, 0)


def gan_mae_checks(device: str) -> Iterator[Check]:
    config = GanMaeConfig(image_size=64, patch_size=16, batch_size=16, micro_batch_size=8)
    trainer, on_cpu = config.build(device), config.model_copy(update={"precision": "fp32"}).build("cpu")
    torch.set_float32_matmul_precision("high")  # TF32, as in NVIDIA's containers
    here, there = (each.outputs(each.splits.validation[:32])[0].cpu() for each in (trainer, on_cpu))
    torch.set_float32_matmul_precision("highest")
    yield Check("features against the CPU's", float((here - there).norm() / there.norm()), 2e-5)
    losses, expected = trainer.train(1), on_cpu.train(1)
    for name in ("reconstruction_loss", "discriminator_loss"):
        yield Check(f"first {name} against the CPU's in fp32", abs(losses[name] / expected[name] - 1), 0.03)
    if device == "cuda":
        yield Check("waits in an interval, beyond the one at its end", _waits(trainer) - 1, 0)
        small, large = (_peak_mib(config.model_copy(update={"batch_size": size})) for size in (16, 512))
        yield Check("further MiB for a batch of 24 MiB, in micro-batches", large - small, 4)


def _peak_mib(config: GanMaeConfig) -> float:
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    config.build("cuda").train(2)
    return (torch.cuda.max_memory_allocated() - before) / 2**20


def _in_fp32(config: GanConfig, device: str) -> Iterator[Check]:
    expected = config.build("cpu")
    first = expected.train(1)
    expected.train(STEPS - 1)
    for label, form in _forms(config, device):
        trainer, resumed, moved = form.build(device), form.build(device), config.build("cpu")
        losses = trainer.train(1)
        yield Check(f"{label}first losses against the CPU's", max(abs(losses[k] - first[k]) for k in first), 1e-2)
        _interrupt_and_finish(trainer, resumed, moved)
        yield Check(f"{label}weights against the CPU's", _drift(trainer, expected), ACROSS_DEVICES)
        yield Check(f"{label}weights when resumed", _drift(resumed, trainer), ON_ONE_DEVICE)
        yield Check(f"{label}weights when resumed on the CPU", _drift(moved, trainer), ACROSS_DEVICES)
    here, there = (math.log(each.evaluate()["pixel_distance"]) for each in (trainer, expected))
    yield Check("distance against the CPU's", abs(here - there), 0.02)


def _by_default(config: GanConfig, device: str) -> Iterator[Check]:
    """The precision and TF32 as in a search. bf16 soon drifts from fp32, so only one step is held to it."""
    precision = best_precision(device)
    expected, actual = config.model_copy(update={"precision": "fp32"}).build("cpu"), config.build(device)
    error = abs(actual.train(1)["loss_d"] / expected.train(1)["loss_d"] - 1)
    yield Check(f"default {precision}, D's first loss against the CPU's in fp32", error, 0.03)
    cosine = float(torch.cosine_similarity(_gradient(actual), _gradient(expected), dim=0))
    yield Check(f"default {precision}, 1 − cosine of D's first gradient to the CPU's in fp32", 1 - cosine, 0.01)

    finished = []
    for label, form in _forms(config, device):
        trainer, resumed = form.build(device), form.build(device)
        _interrupt_and_finish(trainer, resumed)
        yield Check(f"default {precision}, {label}weights when resumed", _drift(resumed, trainer), ON_ONE_DEVICE)
        finished.append(trainer)
    if device == "cuda":
        eager, graphed = finished
        yield Check(f"default {precision}, weights with a graph against without", _drift(graphed, eager), ON_ONE_DEVICE)


def _forms(config: GanConfig, device: str) -> Iterator[tuple[str, GanConfig]]:
    yield "", config
    if device == "cuda":
        yield "with a CUDA graph, ", config.model_copy(update={"cuda_graph": True})


def _interrupt_and_finish(trainer: GanTrainer, *others: GanTrainer) -> None:
    """The others take over from the trainer's checkpoint, and all train to the end."""
    trainer.train(STEPS // 4)
    with tempfile.TemporaryDirectory() as folder:
        trainer.save(Path(folder))
        for other in others:
            other.load(Path(folder))
    for each in (trainer, *others):
        each.train(STEPS - each.step)


def _drift(trainer: GanTrainer, other: GanTrainer) -> float:
    return drift(weights(trainer), weights(other), start=weights(other.config.build("cpu")))


def _gradient(trainer: GanTrainer) -> torch.Tensor:
    """After one update of D, Adam's first moment is a multiple of its gradient."""
    moments = trainer.loop.moments()["discriminator"]
    return torch.cat([moments[index]["exp_avg"].flatten().cpu() for index in sorted(moments)]).double()


def _waits(trainer: Trainer) -> int:
    trainer.train(8)  # past the capture of each graph, which waits
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        trainer.train(5)
        torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)


def _left_behind(config: GanConfig) -> float:
    """A worker runs one trial after another, so this would add up."""
    allocated = []
    for _ in range(2):
        config.build("cuda").train(STEPS)
        gc.collect()
        allocated.append(torch.cuda.memory_allocated())
    return (allocated[1] - allocated[0]) / 2**20


def _when_streamed(config: GanConfig, device: str) -> float:
    """As for data that is too large for the card."""
    expected, trainer = config.build(device), config.build(device)
    expected.train(STEPS)
    with patch("trainables.gan.draws.fits_on", return_value=False):
        trainer.train(STEPS)
    assert trainer.loop.draws.streamed is not None
    return _drift(trainer, expected)


def _beside_garbage(config: GanConfig) -> float:
    """Python may free an earlier trial at any moment. Here it gets the chance in the middle of a capture."""

    def collect(*_: object) -> None:
        if torch.cuda.is_current_stream_capturing():
            gc.collect()

    expected, earlier, trainer = (config.build("cuda") for _ in range(3))
    expected.train(STEPS)
    earlier.train(STEPS)
    trainer.networks.generator.register_forward_pre_hook(collect)
    cycle: list[object] = [earlier]
    cycle.append(cycle)
    gc.collect()  # which makes the cycle old, so that only a full collection frees it
    del earlier, cycle
    trainer.train(STEPS)
    return _drift(trainer, expected)
