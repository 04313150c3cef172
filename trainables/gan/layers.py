"""The layers of the networks, in their plain form. Training uses the faster equivalents in `fast.py`."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

# same: stride 1. stride: stride 2. deconv: transposed, stride 2. up: nearest ×2 first. down: 2×2 average pooling after.
Resampling = Literal["same", "stride", "deconv", "up", "down"]


class Weighted(nn.Module):
    """A layer with Xavier initialisation and optional spectral norm."""

    u: Tensor | None
    v: Tensor | None

    def __init__(self, shape: tuple[int, ...], biases: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(shape))
        self.bias = nn.Parameter(torch.zeros(biases)) if biases else None
        self.register_buffer("u", None)
        self.register_buffer("v", None)

    def initialise(self, rng: np.random.Generator, spectral_norm: bool) -> None:
        rows, columns, *window = self.weight.shape
        bound = math.sqrt(6 / ((rows + columns) * math.prod(window)))
        self.weight.data.copy_(torch.from_numpy(rng.uniform(-bound, bound, self.weight.shape)))
        if spectral_norm:
            self.u = torch.from_numpy(rng.standard_normal(rows, dtype=np.float32))
            self.v = torch.empty(self.weight[0].numel())
            self.power_iteration()

    @torch.no_grad()
    def power_iteration(self) -> None:
        """Moves u and v toward the weight's leading singular vectors."""
        if self.u is not None and self.v is not None:
            matrix = self.weight.flatten(1)
            self.v.copy_(F.normalize(self.u @ matrix, dim=0))
            self.u.copy_(F.normalize(matrix @ self.v, dim=0))

    def kernel(self) -> Tensor:
        if self.u is None or self.v is None:
            return self.weight
        return self.weight / (self.u @ self.weight.flatten(1) @ self.v)


def weighted_layers(network: nn.Module) -> Iterator[Weighted]:
    return (layer for layer in network.modules() if isinstance(layer, Weighted))


class Dense(Weighted):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__((outputs, inputs), outputs)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x.to(self.weight.dtype), self.kernel(), self.bias)


class Conv(Weighted):
    """A convolution that keeps, halves or doubles the side. Before batch norm it needs no bias."""

    def __init__(self, inputs: int, outputs: int, size: int, resampling: Resampling = "same", bias: bool = True):
        channels = (inputs, outputs) if resampling == "deconv" else (outputs, inputs)
        super().__init__((*channels, size, size), outputs if bias else 0)
        self.resampling = resampling

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.kernel(), self.bias, self.resampling)


def convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, resampling: Resampling) -> Tensor:
    size = kernel.shape[-1]
    padding = (size - 1) // 2
    if resampling == "deconv":
        return F.conv_transpose2d(x, kernel, bias, stride=2, padding=padding, output_padding=size % 2)
    if resampling == "up":
        x = F.interpolate(x, scale_factor=2.0)
    x = F.conv2d(x, kernel, bias, stride=2 if resampling == "stride" else 1, padding=padding)
    return F.avg_pool2d(x, 2) if resampling == "down" else x


def batch_norm(channels: int) -> nn.BatchNorm2d:
    """It always uses the batch's own statistics, so a forward pass changes no state."""
    return nn.BatchNorm2d(channels, track_running_stats=False)


def flatten(maps: Tensor) -> Tensor:
    """Pixel by pixel, which is free for channels-last maps."""
    return maps.permute(0, 2, 3, 1).flatten(1)


def gather_pixels(images: Tensor, sources: Tensor, side: int) -> Tensor:
    """(N, C, side, side) images whose pixels come from the (N, side²) places in `images`, counted row by row."""
    count, channels = images.shape[:2]
    pixels = images.permute(0, 2, 3, 1).reshape(count, -1, channels)
    gathered = pixels.gather(1, sources[..., None].expand(-1, -1, channels))
    return gathered.view(count, side, side, channels).permute(0, 3, 1, 2)


class Flatten(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return flatten(x)


class Centre(nn.Module):
    """From [0, 1] to [−1, 1]."""

    def forward(self, x: Tensor) -> Tensor:
        return x * 2 - 1


class Residual(nn.Module):
    def __init__(self, main: list[nn.Module], shortcut: list[nn.Module]) -> None:
        super().__init__()
        self.main = nn.Sequential(*main)
        self.shortcut = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.main(x) + self.shortcut(x)
        return total
