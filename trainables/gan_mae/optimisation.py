"""AdamW with layer-wise rates, and its schedule."""

import math
from collections import defaultdict
from collections.abc import Callable

from torch import nn
from torch.optim import AdamW

from trainables.gan_mae.config import GanMaeConfig


def schedule(progress: float, warmup: float) -> float:
    """The share of the peak rate: a linear rise, then half a cosine that reaches 0 when `progress` reaches 1."""
    if progress < warmup:
        return progress / warmup
    return (1 + math.cos(math.pi * (min(progress, 1) - warmup) / (1 - warmup))) / 2


def layer_scale(name: str, depth: int, decay: float) -> float:
    """A ViT parameter's share of the rate: 1 for the head, and `decay` times less for each layer below it."""
    part, *rest = name.split(".")
    if part == "blocks":
        return decay ** (depth - int(rest[0]))
    return decay ** (depth + 1) if part in ("cls_token", "pos_embed", "patch_embed") else 1.0


def clear_key_bias_gradients(network: nn.Module) -> None:
    """Softmax ignores the keys' bias, so its gradient is rounding error, which Adam would scale up to real steps."""
    for name, parameter in network.named_parameters():
        if name.endswith("qkv.bias") and parameter.grad is not None:
            _, keys, _ = parameter.grad.chunk(3)
            keys.zero_()


def build_optimiser(network: nn.Module, config: GanMaeConfig, scale: Callable[[str], float] = lambda _: 1.0) -> AdamW:
    groups = defaultdict(list)
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            is_matrix = name.endswith("weight") and parameter.ndim > 1
            groups[scale(name), config.weight_decay if is_matrix else 0.0].append(parameter)
    peak = config.base_lr * config.batch_size / 256
    return AdamW(
        [{"params": each, "peak_lr": peak * share, "weight_decay": decay} for (share, decay), each in groups.items()],
        betas=(config.beta1, config.beta2),
        fused=True,
    )
