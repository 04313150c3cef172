"""The training loop. It waits for the GPU only at the end of an interval."""

import gc
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from trainables.gan.config import GanConfig
from trainables.gan.draws import Draws
from trainables.gan.ema import Average
from trainables.gan.fast import accelerate, kernels_of
from trainables.gan.methods.base import Loss, Method
from trainables.gan.methods.distgan import DistGan
from trainables.gan.methods.rpgan import RpGan
from trainables.gan.methods.ssgan import SsGan
from trainables.gan.networks import Networks
from trainables.precision import training_algorithms
from trainables.tally import Tally

METHODS: dict[str, type[Method]] = {"distgan": DistGan, "ssgan": SsGan, "rpgan": RpGan}
LOSSES = ("loss_e", "loss_d", "rotation_d", "loss_g", "rotation_g")
# Steps that run one by one before a CUDA graph is captured, so that Adam's state and cuDNN's choices exist.
_WARM_UP = 3


class Loop:
    """The config must have no `auto` left: see `GanConfig.without_auto`."""

    def __init__(self, config: GanConfig, networks: Networks, average: Average | None, pixels: Tensor) -> None:
        device = next(networks.parameters()).device
        self.average = average
        twins = accelerate(networks, config.batch_size, config.precision == "bf16")
        self.method = METHODS[config.method](config, twins)
        self.draws = Draws(config, pixels, self.method.batches, device)
        self.graphed = config.cuda_graph is True and device.type == "cuda"
        self.tally = Tally(LOSSES, device)
        self.parameters = {name: list(network.parameters()) for name, network in networks.named_children()}
        self.task_weights = {"discriminator": config.lambda_d, "generator": config.lambda_g}
        self.full_rates = {"encoder": config.lr, "discriminator": config.lr_d, "generator": config.lr}
        # Tensors, so that a captured graph sees them change.
        self.rates = {name: torch.tensor(rate, device=device) for name, rate in self.full_rates.items()}
        self._lr_factor = 1.0
        betas = (config.beta1, config.beta2)
        self.optimisers = {
            name: torch.optim.Adam(group, self.rates[name], betas, fused=True, capturable=self.graphed)
            for name, group in self.parameters.items()
            if group
        }
        self.kernels = {name: kernels_of(twins.get_submodule(name)) for name in self.optimisers}
        self._graphs: dict[str, torch.cuda.CUDAGraph] = {}
        self._eager_steps = Counter[str]()
        networks.requires_grad_(False)

    def run(self, start: int, steps: int) -> dict[str, float]:
        """Takes the steps from `start` on, and returns their mean losses."""
        self.tally.reset()
        for step in range(start, start + steps):
            self._set_rates(self.method.lr_factor(step))
            kind = self.method.schedule(step)
            self.draws.move_to(step)
            if self.graphed:
                self._replay(kind)
            else:
                self._step()
            if self.average:
                self.average.update(step + 1)
            self.tally.watch(step + 1)
        return self.tally.means(start + steps)

    def _set_rates(self, factor: float) -> None:
        if factor != self._lr_factor:
            self._lr_factor = factor
            for name, rate in self.rates.items():
                rate.fill_(self.full_rates[name] * factor)

    def _step(self) -> None:
        # Handing each backward pass to autograd's GPU thread costs a fifth of a step that has no graph.
        with torch.autograd.set_multithreading_enabled(False), training_algorithms(self.method.config.cudnn_benchmark):
            self.method.step(self.draws, self._descend)
        for kernels in self.kernels.values():
            kernels.forget()  # a captured step must compute every kernel that it reads

    def _descend(self, name: str, compute: Callable[[], Loss]) -> None:
        parameters = self.parameters[name]
        _require_grad(parameters, True)
        main, rotation = compute()
        total = main if rotation is None else main + self.task_weights[name] * rotation
        total.backward(inputs=parameters)
        _require_grad(parameters, False)
        self.optimisers[name].step()
        self.kernels[name].forget()
        for parameter in parameters:
            parameter.grad = None
        initial = name[0]
        self.tally.add(f"loss_{initial}", main)
        if rotation is not None:
            self.tally.add(f"rotation_{initial}", rotation)

    def _replay(self, kind: str) -> None:
        side = _side_stream(self.draws.pixels.device)
        if self._eager_steps[kind] < _WARM_UP:
            self._eager_steps[kind] += 1
            main = torch.cuda.current_stream()
            side.wait_stream(main)
            with torch.cuda.stream(side):
                self._step()
            main.wait_stream(side)
            return
        if kind not in self._graphs:
            gc.collect()  # freeing an earlier trial's graph during the capture would break it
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
            for parameter, loaded in optimiser.state.items():
                # Fused Adam needs the moments in the parameter's memory layout, and a checkpoint's may differ.
                for key in ("exp_avg", "exp_avg_sq"):
                    loaded[key] = torch.empty_like(parameter).copy_(loaded[key])
            optimiser.param_groups[0]["lr"] = self.rates[name]  # loading made a copy


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all of a process's trials: cuBLAS keeps a workspace for each stream that it has seen, and frees none."""
    return torch.cuda.Stream(device)


def _require_grad(parameters: list[nn.Parameter], required: bool) -> None:
    for parameter in parameters:
        parameter.requires_grad = required
