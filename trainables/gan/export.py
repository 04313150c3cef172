"""The generator as a module for others to use."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from trainables.precision import full_precision


@torch.no_grad()
@full_precision()
def with_fixed_statistics(generator: nn.Module, noise: Iterable[Tensor]) -> nn.Module:
    """A copy on the CPU whose batch norm uses the mean statistics of these batches, so no image depends on another."""
    fixed = copy.deepcopy(generator)
    device = next(fixed.parameters()).device
    for parent in list(fixed.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.BatchNorm2d):
                tracking = nn.BatchNorm2d(layer.num_features, momentum=None, device=device)
                tracking.weight, tracking.bias = layer.weight, layer.bias
                setattr(parent, name, tracking)
    for batch in noise:
        fixed(batch.to(device))
    for parameter in fixed.parameters():
        parameter.data = parameter.data.contiguous()
    return fixed.eval().requires_grad_(False).cpu()
