"""Steps of Adam. Nothing here waits for the GPU before an interval ends."""

import gc
import math
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from trainables.gan.config import GanConfig
from trainables.gan.draws import Draws
from trainables.gan.ema import Average
from trainables.gan.fast import accelerate
from trainables.gan.methods.base import Loss, Method
from trainables.gan.methods.distgan import DistGan
from trainables.gan.methods.rpgan import RpGan
from trainables.gan.methods.ssgan import SsGan
from trainables.gan.networks import Networks
from trainables.precision import repeatable
from trainables.protocol import Diverged

METHODS: dict[str, type[Method]] = {"distgan": DistGan, "ssgan": SsGan, "rpgan": RpGan}
LOSSES = ("loss_e", "loss_d", "rotation_d", "loss_g", "rotation_g")
# Steps that run one by one before a CUDA graph is captured, so that Adam's state and cuDNN's choices exist.
_WARM_UP = 3


class Loop:
    """Takes a config in which nothing is left at `auto`."""

    def __init__(self, config: GanConfig, networks: Networks, average: Average | None, pixels: Tensor) -> None:
        device = pixels.device
        self.average = average
        self.method = METHODS[config.method](
            config, accelerate(networks, config.batch_size, config.precision == "bf16")
        )
        self.draws = Draws(config, pixels, self.method.batches)
        self.graphed = config.cuda_graph and pixels.is_cuda
        self.totals = torch.zeros(len(LOSSES), 2, dtype=torch.float64, device=device)  # sum, count
        self.seen = torch.zeros(len(LOSSES), 2, dtype=torch.float64, pin_memory=pixels.is_cuda)
        self.parameters = {name: list(network.parameters()) for name, network in networks.named_children()}
        self.task_weights = {"discriminator": config.lambda_d, "generator": config.lambda_g}
        self.full_rates = {"encoder": config.lr, "discriminator": config.lr_d, "generator": config.lr}
        # Tensors, so that a captured graph sees them change.
        self.rates = {name: torch.tensor(rate, device=device) for name, rate in self.full_rates.items()}
        betas = (config.beta1, config.beta2)
        self.optimisers = {
            name: torch.optim.Adam(group, self.rates[name], betas, fused=True, capturable=self.graphed)
            for name, group in self.parameters.items()
            if group
        }
        self._graphs: dict[str, torch.cuda.CUDAGraph] = {}
        self._eager_steps = Counter[str]()
        networks.requires_grad_(False)

    def run(self, start: int, steps: int) -> dict[str, float]:
        """Takes the steps from `start` on, and returns their mean losses."""
        self.totals.zero_()
        self.seen.zero_()
        for step in range(start, start + steps):
            for name, rate in self.rates.items():
                rate.fill_(self.full_rates[name] * self.method.lr_factor(step))
            kind = self.method.schedule(step)
            self.draws.move_to(step)
            if self.graphed:
                self._replay(kind)
            else:
                self._step()
            if self.average:
                self.average.update(step + 1)
            # On a GPU this copy arrives a few steps later, which is soon enough.
            self.seen.copy_(self.totals, non_blocking=True)
            _means(self.seen, step + 1)
        return _means(self.totals, start + steps)

    def _step(self) -> None:
        # Handing each backward pass to autograd's GPU thread costs a fifth of a step that has no graph.
        with torch.autograd.set_multithreading_enabled(False), repeatable():
            self.method.step(self.draws, self._descend)

    def _descend(self, name: str, compute: Callable[[], Loss]) -> None:
        parameters = self.parameters[name]
        _require_grad(parameters, True)
        main, rotation = compute()
        total = main if rotation is None else main + self.task_weights[name] * rotation
        total.backward(inputs=parameters)
        _require_grad(parameters, False)
        self.optimisers[name].step()
        for parameter in parameters:
            parameter.grad = None
        for part, value in (("loss", main), ("rotation", rotation)):
            if value is not None:
                running, count = self.totals[LOSSES.index(f"{part}_{name[0]}")]
                running += value.detach()
                count += 1

    def _replay(self, kind: str) -> None:
        side = _side_stream(self.totals.device)
        if self._eager_steps[kind] < _WARM_UP:
            self._eager_steps[kind] += 1
            main = torch.cuda.current_stream()
            side.wait_stream(main)
            with torch.cuda.stream(side):
                self._step()
            main.wait_stream(side)
            return
        if kind not in self._graphs:
            gc.collect()  # now: an earlier trial's graph that is freed during the capture breaks it
            self._graphs[kind] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graphs[kind], stream=side):
                self._step()
        self._graphs[kind].replay()

    def moments(self) -> dict[str, Any]:
        """Adam's state, without its settings: those belong to the config and the device."""
        return {name: optimiser.state_dict()["state"] for name, optimiser in self.optimisers.items()}

    def restore(self, moments: dict[str, Any]) -> None:
        for name, state in moments.items():
            optimiser = self.optimisers[name]
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
            optimiser.param_groups[0]["lr"] = self.rates[name]  # loading made a copy


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all of a process's trials: cuBLAS keeps a workspace for each stream that it has seen, and frees none."""
    return torch.cuda.Stream(device)


def _require_grad(parameters: list[nn.Parameter], required: bool) -> None:
    for parameter in parameters:
        parameter.requires_grad = required


def _means(totals: Tensor, step: int) -> dict[str, float]:
    means = {name: total / count for name, (total, count) in zip(LOSSES, totals.tolist(), strict=True) if count}
    for name, mean in means.items():
        if not math.isfinite(mean):
            raise Diverged(f"{name} is {mean} at step {step}")
    return means
