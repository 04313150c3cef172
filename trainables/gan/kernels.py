"""A network's kernels in the form in which its convolutions read them: folded, cast and channels-last."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.gan.layers import Conv, Resampling

_ALIGNED = 16  # numbers. cuDNN's fast algorithms need a kernel that starts at a multiple of this


class Kernel(NamedTuple):
    weight: Tensor
    bias: Tensor | None
    resampling: Resampling  # what is left for the convolution to do


class Kernels:
    """Made for all layers at once, and shared by every pass until `forget`, which must follow a change of weights."""

    def __init__(self, network: nn.Module, bf16: bool) -> None:
        self._layers = [layer for layer in network.modules() if isinstance(layer, Conv)]
        self._parameters = [parameter for layer in self._layers for parameter in layer.parameters()]
        self._bf16 = bf16
        self._made: dict[Conv, Kernel] = {}

    def of(self, layer: Conv) -> Kernel:
        if not self._made:
            # With gradients even for a network that is at rest, so that its update later in the step can use them too.
            with torch.enable_grad(), _requiring_gradients(self._parameters):
                self._made = self._make()
        weight, bias, resampling = kernel = self._made[layer]
        if layer.weight.requires_grad:
            return kernel
        return Kernel(weight.detach(), None if bias is None else bias.detach(), resampling)

    def forget(self) -> None:
        self._made = {}

    def _make(self) -> dict[Conv, Kernel]:
        kernels = [_folded(layer) for layer in self._layers]
        weights = [kernel.weight.permute(0, 2, 3, 1).contiguous() for kernel in kernels]
        biases = [kernel.bias for kernel in kernels if kernel.bias is not None]
        tensors = _in_bf16(weights + biases) if self._bf16 else weights + biases
        remaining_biases = iter(tensors[len(weights) :])
        made = {}
        for layer, kernel, weight in zip(self._layers, kernels, tensors, strict=False):
            bias = None if kernel.bias is None else next(remaining_biases)
            made[layer] = Kernel(weight.permute(0, 3, 1, 2), bias, kernel.resampling)
        return made


def lay_out(network: nn.Module) -> None:
    """Orders each weight in memory as its kernel is, so that neither a kernel nor its gradient needs transposing."""
    for layer in network.modules():
        if isinstance(layer, Conv):
            swapped = (0, 1) if layer.resampling == "up" else (0, 0)
            weight = layer.weight.data.transpose(*swapped).clone(memory_format=torch.channels_last)
            layer.weight.data = weight.transpose(*swapped)


def on_gpu(tensor: Tensor) -> bool:
    """A function, so that tests can take the GPU's route on a CPU."""
    return not tensor.is_cpu


@contextmanager
def _requiring_gradients(parameters: list[nn.Parameter]) -> Iterator[None]:
    at_rest = [parameter for parameter in parameters if not parameter.requires_grad]
    for parameter in at_rest:
        parameter.requires_grad = True
    yield
    for parameter in at_rest:
        parameter.requires_grad = False


def _folds(layer: Conv) -> bool:
    """Folding makes a 1×1 kernel four times the work, which only a GPU does faster than it resamples."""
    return layer.resampling in ("up", "down") and (layer.weight.shape[-1] == 3 or on_gpu(layer.weight))


def _folded(layer: Conv) -> Kernel:
    """A kernel with 2×2 resampling as one of stride 2, larger by one. For 3×3: 4 products a pixel in place of 9."""
    weight = layer.kernel()
    if not _folds(layer):
        return Kernel(weight, layer.bias, layer.resampling)
    if layer.resampling == "down":
        return Kernel(F.avg_pool2d(weight, 2, stride=1, padding=1), layer.bias, "stride")
    summed = F.avg_pool2d(weight.transpose(0, 1), 2, stride=1, padding=1, divisor_override=1)
    is_symmetric = weight.shape[-1] == 1
    return Kernel(summed if is_symmetric else summed.flip(2, 3), layer.bias, "deconv")


def _in_bf16(tensors: list[Tensor]) -> list[Tensor]:
    """One cast for all of them, and one for all their gradients."""
    order = sorted(range(len(tensors)), key=lambda index: tensors[index].numel() % _ALIGNED > 0)
    joined = torch.cat([tensors[index].flatten() for index in order]).to(torch.bfloat16)
    parts = dict(zip(order, joined.split([tensors[index].numel() for index in order]), strict=True))
    return [parts[index].view_as(tensor) for index, tensor in enumerate(tensors)]
