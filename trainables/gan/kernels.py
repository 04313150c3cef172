"""A network's kernels in the form in which its convolutions read them: folded, cast and channels-last."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.gan.layers import Conv, Resampling, convolve

_ALIGNED = 16  # numbers. cuDNN's fast algorithms need a kernel that starts at a multiple of this


class Kernel(NamedTuple):
    weight: Tensor
    bias: Tensor | None
    resampling: Resampling  # what is left for the convolution to do


class Kernels:
    """Made for all layers at once, and reused by every pass. Call `forget` whenever the weights change."""

    def __init__(self, network: nn.Module, bf16: bool) -> None:
        self._layers = [layer for layer in network.modules() if isinstance(layer, Conv)]
        self._bf16 = bf16
        self._made: dict[Conv, Kernel] = {}
        self._matrices: dict[Conv, Kernel] = {}

    def of(self, layer: Conv) -> Kernel:
        if not self._made:
            with _with_gradients(self._layers):
                self._made = self._make()
        return _as_needed(self._made[layer], layer)

    def matrix_of(self, layer: Conv, side: int) -> Kernel:
        """The layer as a dense one, on flattened maps of this side."""
        if layer not in self._matrices:
            with _with_gradients([layer]):
                self._matrices[layer] = _matrix(layer, side)
        return _as_needed(self._matrices[layer], layer)

    def forget(self) -> None:
        self._made, self._matrices = {}, {}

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
    """A function of its own, so that tests can run the GPU's code path on a CPU."""
    return not tensor.is_cpu


@contextmanager
def _with_gradients(layers: list[Conv]) -> Iterator[None]:
    """Records gradients even for a frozen network, so that its update later in the step can reuse the kernels."""
    every = (parameter for layer in layers for parameter in (layer.weight, layer.bias))
    frozen = [parameter for parameter in every if parameter is not None and not parameter.requires_grad]
    for parameter in frozen:
        parameter.requires_grad = True
    with torch.enable_grad():
        yield
    for parameter in frozen:
        parameter.requires_grad = False


def _as_needed(kernel: Kernel, layer: Conv) -> Kernel:
    if layer.weight.requires_grad:
        return kernel
    return Kernel(kernel.weight.detach(), None if kernel.bias is None else kernel.bias.detach(), kernel.resampling)


def _folds(layer: Conv) -> bool:
    """Whether to fold the resampling into the kernel. A 1×1 kernel gets four times the work, so only on a GPU."""
    return layer.resampling in ("up", "down") and (layer.weight.shape[-1] == 3 or on_gpu(layer.weight))


def _folded(layer: Conv) -> Kernel:
    """Merges 2×2 resampling into a kernel of stride 2 that is larger by one. For 3×3: 4 products a pixel, not 9."""
    weight = layer.kernel()
    if not _folds(layer):
        return Kernel(weight, layer.bias, layer.resampling)
    is_up = layer.resampling == "up"
    weight = weight.transpose(0, 1) if is_up else weight
    rows, columns, size, _ = weight.shape
    # A product, and not avg_pool2d: on CUDA, torch gets that one's gradient wrong for padded, channels-last tensors.
    folding = _folding(size, is_up, weight.dtype, weight.device).expand(rows, -1, -1)
    folded = torch.bmm(folding, weight.permute(0, 2, 3, 1).flatten(1, 2)).view(rows, size + 1, size + 1, columns)
    return Kernel(folded.permute(0, 3, 1, 2), layer.bias, "deconv" if is_up else "stride")


@cache
def _folding(size: int, is_up: bool, dtype: torch.dtype, device: torch.device) -> Tensor:
    """((size + 1)², size²): how much of each kernel entry goes into each entry of the folded kernel."""
    entries = torch.eye(size**2, dtype=dtype).view(-1, size, size)
    means = F.avg_pool2d(entries, 2, stride=1, padding=1)
    return (4 * means.flip(1, 2) if is_up else means).flatten(1).T.contiguous().to(device)


def _in_bf16(tensors: list[Tensor]) -> list[Tensor]:
    """On a GPU, one cast for all of them and one for all their gradients. A CPU would only lose by joining them."""
    if not on_gpu(tensors[0]):
        return [tensor.bfloat16() for tensor in tensors]
    order = sorted(range(len(tensors)), key=lambda index: tensors[index].numel() % _ALIGNED > 0)
    joined = torch.cat([tensors[index].flatten() for index in order]).to(torch.bfloat16)
    parts = dict(zip(order, joined.split([tensors[index].numel() for index in order]), strict=True))
    return [parts[index].view_as(tensor) for index, tensor in enumerate(tensors)]


@cache
def _taps(size: int, side: int, resampling: Resampling, dtype: torch.dtype) -> Tensor:
    """(output pixels, input pixels, size²): how much each kernel entry links each pair of pixels."""
    impulses = torch.eye(side**2, dtype=dtype).view(-1, 1, side, side)
    entries = torch.eye(size**2, dtype=dtype).view(-1, 1, size, size)
    responses = convolve(impulses, entries.transpose(0, 1) if resampling == "deconv" else entries, None, resampling)
    return responses.flatten(2).permute(2, 0, 1).contiguous()


def _matrix(layer: Conv, side: int) -> Kernel:
    kernel = layer.kernel().transpose(0, 1) if layer.resampling == "deconv" else layer.kernel()
    outputs, inputs, size, _ = kernel.shape
    taps = _taps(size, side, layer.resampling, kernel.dtype)
    pixels = len(taps)
    matrix = F.linear(taps, kernel.reshape(outputs * inputs, -1)).view(pixels, -1, outputs, inputs).transpose(1, 2)
    bias = None if layer.bias is None else layer.bias.expand(pixels, -1).flatten()
    return Kernel(matrix.reshape(pixels * outputs, -1), bias, "same")
