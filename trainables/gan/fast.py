"""The networks' layers, rearranged to give the same values for less work."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.gan.kernels import Kernels, on_gpu
from trainables.gan.layers import Conv, convolve, flatten
from trainables.gan.networks import Networks

# Up to this many entries, a CPU applies a convolution faster as one matrix.
_SMALL_MATRIX = 2**16


def accelerate[Network: nn.Module](network: Network, batch_size: int, bf16: bool = False) -> Network:
    """A faster twin that shares the network's parameters and buffers, so training one trains the other.

    It accepts several batches joined into one tensor, and keeps their batch statistics separate. After the weights
    change, call `kernels_of(twin).forget()`.
    """
    shared: dict[int, Any] = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    twin = copy.deepcopy(network, shared)
    for part in twin.children() if isinstance(twin, Networks) else [twin]:
        kernels = Kernels(part, bf16)
        for parent in list(part.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, Conv):
                    setattr(parent, name, FastConv(layer, kernels))
                elif isinstance(layer, nn.ReLU | nn.LeakyReLU):
                    setattr(parent, name, FastActivation(getattr(layer, "negative_slope", 0.0), layer.inplace))
                elif isinstance(layer, nn.BatchNorm2d):
                    setattr(parent, name, SeparateNorm(layer, batch_size))
                elif isinstance(layer, nn.Sigmoid):
                    setattr(parent, name, FullSigmoid())
    return twin


def kernels_of(twin: nn.Module) -> Kernels:
    return next(layer.kernels for layer in twin.modules() if isinstance(layer, FastConv))


class FastConv(nn.Module):
    """Channels-last, in its kernel's number format, with the resampling folded into the kernel."""

    def __init__(self, plain: Conv, kernels: Kernels) -> None:
        super().__init__()
        self.plain = plain
        self.kernels = kernels

    def forward(self, x: Tensor) -> Tensor:
        plain = self.plain
        growth = {"same": 1, "up": 4, "deconv": 4}.get(plain.resampling, 0.25)
        entries = plain.weight.shape[:2].numel() * x.shape[2] ** 4 * growth
        if not on_gpu(x) and entries <= _SMALL_MATRIX:
            matrix, bias, _ = self.kernels.matrix_of(plain, x.shape[2])
            side = math.ceil(x.shape[2] * growth**0.5)
            flat = F.linear(flatten(x.to(matrix.dtype)), matrix, bias)
            return flat.view(len(x), side, side, -1).permute(0, 3, 1, 2)

        kernel, bias, resampling = self.kernels.of(plain)
        x = x.to(kernel.dtype, memory_format=torch.channels_last)
        # A kernel that was not folded is 1×1, so it can run at the smaller of the two resolutions.
        if resampling == "up":
            return F.interpolate(_convolve(x, kernel, bias), scale_factor=2.0)
        if resampling == "down":
            return _convolve(F.avg_pool2d(x, 2), kernel, bias)
        if resampling == "deconv":
            return convolve(x, kernel, bias, resampling)
        if resampling == "stride" and kernel.shape[-1] == 1 and not on_gpu(x):
            # With a stride and few channels, oneDNN's gradient for the kernel writes out of bounds.
            return _convolve(x[..., ::2, ::2], kernel, bias)
        return _convolve(x, kernel, bias, stride=2 if resampling == "stride" else 1)


def _convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, stride: int = 1) -> Tensor:
    padding = (kernel.shape[-1] - 1) // 2
    if not (on_gpu(x) and kernel.requires_grad):
        return F.conv2d(x, kernel, bias, stride, padding)
    y: Tensor = _Convolution.apply(x, kernel, bias, stride, padding)
    return y


class _Convolution(torch.autograd.Function):
    """A convolution whose gradient for a penalty is a transposed convolution, with that layer's usual derivatives.

    Torch's own second derivative convolves with kernels as large as the image, which cuDNN is slow at.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
        ctx.save_for_backward(x, kernel)
        ctx.set_materialize_grads(False)
        ctx.stride, ctx.padding = stride, padding
        return F.conv2d(x, kernel, bias, stride, padding)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return None, None, None, None, None
        x, kernel = ctx.saved_tensors
        stride, padding = ctx.stride, ctx.padding
        if torch.is_grad_enabled():  # only in a penalty, which needs just the gradient for the images
            left_over = (x.shape[-1] + 2 * padding - kernel.shape[-1]) % stride
            return F.conv_transpose2d(grad, kernel, None, stride, padding, left_over), None, None, None, None
        gradients = torch.ops.aten.convolution_backward(
            grad,
            x,
            kernel,
            [len(kernel)],
            [stride] * 2,
            [padding] * 2,
            [1, 1],
            False,
            [0, 0],
            1,
            ctx.needs_input_grad[:3],
        )
        return *gradients, None, None


class SeparateNorm(nn.Module):
    """Batch norm over each run of `batch_size` images, exactly as if it had been a pass of its own."""

    def __init__(self, plain: nn.BatchNorm2d, batch_size: int) -> None:
        super().__init__()
        self.plain = plain
        self.batch_size = batch_size

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        if len(x) == self.batch_size:
            return self._normalise(x)
        return torch.cat([self._normalise(batch) for batch in x.split(self.batch_size)])

    def _normalise(self, x: Tensor) -> Tensor:
        return F.batch_norm(x, None, None, self.plain.weight, self.plain.bias, training=True, eps=self.plain.eps)


class FastActivation(nn.Module):
    """A leaky ReLU whose slope is a constant to autograd.

    Otherwise the gradient penalty sends the second derivative, a tensor of zeros, back through the whole network.
    """

    def __init__(self, slope: float, inplace: bool) -> None:
        super().__init__()
        self.slope = slope
        self.inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return F.leaky_relu(x, self.slope, self.inplace)
        # Autograd copies a whole gradient to follow a change made through a view.
        y: Tensor = _PiecewiseLinear.apply(x, self.slope, self.inplace and not x._is_view())
        return y


class _PiecewiseLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: float, inplace: bool) -> Tensor:
        y = F.leaky_relu(x, slope, inplace)
        if inplace:
            ctx.mark_dirty(x)
        ctx.save_for_backward(y)
        ctx.set_materialize_grads(False)
        ctx.slope = slope
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, None, None]:
        if grad is None:
            return None, None, None
        return torch.ops.aten.leaky_relu_backward(grad, ctx.saved_tensors[0].detach(), ctx.slope, True), None, None


class FullSigmoid(nn.Module):
    """Gives fp32 images, like the real ones that they are mixed with."""

    def forward(self, x: Tensor) -> Tensor:
        return (x.float() if x.dtype == torch.bfloat16 else x).sigmoid()
