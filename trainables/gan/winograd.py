"""Wide 3×3 convolutions in fp32 on a CPU, by Winograd's F(4×4, 3×3) (Lavin and Gray, 2016).

A 4×4 tile takes 36 products per pair of channels, where the direct form takes 144; with upsampling before or pooling
after, 25. PyTorch's CPU kernels have no such form. The relative rounding error stays under 1e-5.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from trainables.gan.layers import Resampling

_NARROWEST = 128  # below this, the transforms cost more than they save
_TILES = 64  # at a time, so that they stay in the cache
# A tile's side in the input, without its border of 1, and in the output.
_SIDES = {"same": (4, 4), "up": (2, 4), "down": (4, 2)}
# Upsampling is the transpose of summing 2×2 pixels, which is 4 times their average.
_TRANSPOSES: dict[str, tuple[Resampling, float]] = {"same": ("same", 1), "up": ("down", 4), "down": ("up", 0.25)}


def pays(x: Tensor, kernel: Tensor, resampling: Resampling) -> bool:
    wide = kernel.shape[-1] == 3 and min(kernel.shape[:2]) >= _NARROWEST
    return wide and x.is_cpu and x.dtype != torch.bfloat16 and x.shape[2] % _SIDES[resampling][0] == 0


def convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, resampling: Resampling) -> Tensor:
    """As `layers.convolve`, for square images. Only the input's gradient can be differentiated again."""
    y: Tensor = _Convolution.apply(x, kernel, bias, resampling)
    return y


class _Transforms(NamedTuple):
    """Bᵀ, G and A, each for both axes at once, and with one row per point."""

    data: Tensor
    kernel: Tensor
    output: Tensor


@cache
def _transforms(resampling: Resampling, dtype: torch.dtype) -> _Transforms:
    points = torch.tensor([-1, 0, 1, 2, -2], dtype=torch.float64)

    def values(length: int) -> Tensor:
        """From a polynomial's coefficients to its values at the points and at ∞, where it is the leading one."""
        return torch.cat([torch.vander(points, length, increasing=True), torch.eye(length)[-1:]])

    data, kernel, output = values(6).inverse().T, values(3), values(4)
    if resampling == "up":
        data = data @ torch.eye(4, dtype=torch.float64)[[0, 1, 1, 2, 2, 3]]
    if resampling == "down":
        output = output.reshape(6, 2, 2).mean(dim=2)
    # Both resamplings multiply by 1 + z, which vanishes at the first point.
    kept = (matrix[resampling != "same" :].contiguous() for matrix in (data, kernel, output))
    return _Transforms(*(torch.kron(matrix, matrix).to(dtype) for matrix in kept))


def _tiles(images: Tensor, side: int, step: int) -> Tensor:
    """A view of (N, H, W, C) images as (side, side, N, rows, columns, C)."""
    return images.unfold(1, side, step).unfold(2, side, step).permute(4, 5, 0, 1, 2, 3)


def _chunks(x: Tensor, y: Tensor, resampling: Resampling) -> Iterator[tuple[Tensor, Tensor]]:
    """A few images at a time: x's transformed tiles as (points, tiles, C), and a view of y's tiles.

    Buffers are reused here and below, since fresh memory costs as much in page faults as the transforms do.
    """
    data, (inner, outer) = _transforms(resampling, x.dtype).data, _SIDES[resampling]
    count, channels, side, _ = x.shape
    images = math.gcd(count, max(1, _TILES // (side // inner) ** 2))
    padded = x.new_zeros(images, side + 2, side + 2, channels)
    overlapping = _tiles(padded, inner + 2, inner)
    gathered, transformed = x.new_empty(overlapping.shape), x.new_empty(0)
    for source, target in zip(x.permute(0, 2, 3, 1).split(images), y.permute(0, 2, 3, 1).split(images), strict=True):
        padded[:, 1:-1, 1:-1] = source
        torch.mm(data, gathered.copy_(overlapping).view(data.shape[1], -1), out=transformed)
        yield transformed.view(len(data), -1, channels), _tiles(target, outer, outer)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, bias: Tensor | None, resampling: Resampling) -> Tensor:
        ctx.save_for_backward(x, kernel)
        ctx.set_materialize_grads(False)
        ctx.resampling = resampling
        transforms, (inner, outer) = _transforms(resampling, x.dtype), _SIDES[resampling]
        outputs, inputs = kernel.shape[:2]
        weights = (transforms.kernel @ kernel.permute(2, 3, 1, 0).reshape(9, -1)).view(-1, inputs, outputs)
        side = x.shape[2] // inner * outer
        y = torch.empty(len(x), outputs, side, side, dtype=x.dtype, memory_format=torch.channels_last)
        products, pixels = x.new_empty(0), x.new_empty(0)
        for tiles, target in _chunks(x, y, resampling):
            torch.bmm(tiles, weights, out=products)
            result = torch.mm(transforms.output.T, products.flatten(1), out=pixels).view(target.shape)
            target.copy_(result if bias is None else result.add_(bias))
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        grads: list[Tensor | None] = [None] * 4
        if grad is None:
            return tuple(grads)
        x, kernel = ctx.saved_tensors
        if ctx.needs_input_grad[0]:
            transposed, scale = _TRANSPOSES[ctx.resampling]
            grads[0] = convolve(grad, scale * kernel.flip(2, 3).transpose(0, 1), None, transposed)
        if not torch.is_grad_enabled():  # else this is the gradient penalty, which asks for the input's alone
            grads[1] = _kernel_grad(x, grad, ctx.resampling) if ctx.needs_input_grad[1] else None
            grads[2] = grad.sum(dim=(0, 2, 3)) if ctx.needs_input_grad[2] else None
        return tuple(grads)


def _kernel_grad(x: Tensor, grad: Tensor, resampling: Resampling) -> Tensor:
    transforms = _transforms(resampling, x.dtype)
    (points, pixels), outputs, inputs = transforms.output.shape, grad.shape[1], x.shape[1]
    total, gathered, transformed = x.new_zeros(points, outputs, inputs), x.new_empty(0), x.new_empty(0)
    for tiles, upstream in _chunks(x, grad, resampling):
        torch.mm(transforms.output, gathered.resize_(upstream.shape).copy_(upstream).view(pixels, -1), out=transformed)
        total.baddbmm_(transformed.view(points, -1, outputs).mT, tiles)
    return (total.flatten(1).T @ transforms.kernel).view(outputs, inputs, 3, 3)
