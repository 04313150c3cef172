"""Drops residual branches at random. timm draws within each pass, which would depend on how a batch is divided."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from trainables.gan_mae.parallel import Piece


def _scale(factors: Tensor, module: nn.Module, inputs: object, output: Tensor) -> Tensor:
    return output * factors.to(output.dtype)[:, None, None]


class StochasticDepth:
    """The rate rises linearly, from 0 at the first block."""

    def __init__(self, vit: VisionTransformer, last_rate: float) -> None:
        rates = torch.linspace(0, last_rate, len(vit.blocks)).tolist()
        self._kept = {
            block.get_submodule(branch): 1 - rate
            for block, rate in zip(vit.blocks, rates, strict=True)
            for branch in ("drop_path1", "drop_path2")
            if rate
        }

    def draw(self, piece: Piece) -> Tensor:
        """(branches, N) factors, 0 where a branch is dropped. Drawn for the whole micro-batch."""
        factors = torch.empty(len(self._kept), len(piece.micro_batch))
        for row, kept in zip(factors, self._kept.values(), strict=True):
            row.bernoulli_(kept).div_(kept)
        start = piece.positions.start - piece.micro_batch.start
        return factors[:, start : start + len(piece.positions)]

    @contextmanager
    def scaled_by(self, factors: Tensor) -> Iterator[None]:
        with ExitStack() as hooks:
            for branch, row in zip(self._kept, factors, strict=True):
                hooks.enter_context(branch.register_forward_hook(partial(_scale, row)))
            yield
