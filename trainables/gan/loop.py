"""Steps of Adam. Nothing here waits for the GPU before an interval ends."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from trainables.gan import schedules
from trainables.gan.config import GanConfig
from trainables.gan.draws import Draws
from trainables.gan.fast import accelerate
from trainables.gan.layers import weighted_layers
from trainables.gan.networks import Networks
from trainables.gan.updates import Outcome, Updates
from trainables.precision import use_bf16
from trainables.protocol import Diverged

LOSSES = ("loss_e", "loss_d", "rotation_d", "loss_g", "rotation_g")
# Steps that run one by one before a CUDA graph is captured, so that Adam's state and cuDNN's choices exist.
_WARM_UP = 3


class Loop:
    def __init__(self, config: GanConfig, networks: Networks, pixels: Tensor) -> None:
        device = pixels.device
        self.config = config
        self.draws = Draws(config, pixels)
        self.updates = Updates(config, accelerate(networks, config.batch_size, use_bf16(config.precision, device)))
        self.normalised = [layer for layer in weighted_layers(networks) if layer.u is not None]
        self.graphed = config.cuda_graph and pixels.is_cuda
        # Tensors, so that a captured graph sees them change.
        self.lr = torch.tensor(config.lr, device=device)
        self.rebuilt_weight = torch.zeros((), device=device)
        self.totals = torch.zeros(len(LOSSES), 2, dtype=torch.float64, device=device)  # sum, count
        self.seen = torch.zeros(len(LOSSES), 2, dtype=torch.float64, pin_memory=pixels.is_cuda)
        self.parameters = {name: list(network.parameters()) for name, network in networks.named_children()}
        self.optimisers = {
            name: torch.optim.Adam(group, self.lr, (config.beta1, config.beta2), fused=True, capturable=self.graphed)
            for name, group in self.parameters.items()
            if group
        }
        self._graphs: dict[bool, torch.cuda.CUDAGraph] = {}
        self._eager_steps = Counter[bool]()
        networks.requires_grad_(False)

    def run(self, start: int, steps: int) -> dict[str, float]:
        """Takes the steps from `start` on, and returns their mean losses."""
        self.totals.zero_()
        self.seen.zero_()
        for step in range(start, start + steps):
            weight = schedules.rebuilt_weight(self.config, step)
            self.lr.fill_(schedules.learning_rate(self.config, step))
            self.rebuilt_weight.fill_(weight)
            self.draws.move_to(step)
            (self._replay if self.graphed else self._step)(weight > 0)
            # On a GPU this copy arrives a few steps later, which is soon enough.
            self.seen.copy_(self.totals, non_blocking=True)
            _means(self.seen, step + 1)
        return _means(self.totals, start + steps)

    def _step(self, rebuilds: bool) -> None:
        """Once reconstructions have no weight, the encoder affects nothing and is left out."""
        batch, updates = self.draws.batch, self.updates
        if rebuilds:
            self._descend("encoder", lambda: updates.encoder(batch(-1)))
        weight = self.rebuilt_weight if rebuilds else None
        for index in range(self.config.d_steps):
            self._descend("discriminator", lambda: updates.discriminator(batch(index), weight))  # noqa: B023
            for layer in self.normalised:
                layer.power_iteration()
        self._descend("generator", lambda: updates.generator(batch(self.config.d_steps)))

    def _descend(self, name: str, update: Callable[[], Outcome]) -> None:
        parameters = self.parameters[name]
        _require_grad(parameters, True)
        loss, parts = update()
        loss.backward(inputs=parameters)
        _require_grad(parameters, False)
        self.optimisers[name].step()
        for parameter in parameters:
            parameter.grad = None
        for key, value in parts.items():
            total, count = self.totals[LOSSES.index(key)]
            total += value.detach()
            count += 1

    def _replay(self, rebuilds: bool) -> None:
        if self._eager_steps[rebuilds] < _WARM_UP:
            self._eager_steps[rebuilds] += 1
            main, side = torch.cuda.current_stream(), torch.cuda.Stream()
            side.wait_stream(main)
            with torch.cuda.stream(side):
                self._step(rebuilds)
            main.wait_stream(side)
            return
        if rebuilds not in self._graphs:
            self._graphs = {rebuilds: torch.cuda.CUDAGraph()}
            with torch.cuda.graph(self._graphs[rebuilds]):
                self._step(rebuilds)
        self._graphs[rebuilds].replay()

    def moments(self) -> dict[str, Any]:
        """Adam's state, without its settings: those belong to the config and the device."""
        return {name: optimiser.state_dict()["state"] for name, optimiser in self.optimisers.items()}

    def restore(self, moments: dict[str, Any]) -> None:
        for name, state in moments.items():
            optimiser = self.optimisers[name]
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
            optimiser.param_groups[0]["lr"] = self.lr  # loading made a copy


def _require_grad(parameters: list[nn.Parameter], required: bool) -> None:
    for parameter in parameters:
        parameter.requires_grad = required


def _means(totals: Tensor, step: int) -> dict[str, float]:
    means = {name: total / count for name, (total, count) in zip(LOSSES, totals.tolist(), strict=True) if count}
    for name, mean in means.items():
        if not math.isfinite(mean):
            raise Diverged(f"{name} is {mean} at step {step}")
    return means
