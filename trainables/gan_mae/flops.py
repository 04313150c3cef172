"""Training FLOPs per image, counted by running the real passes on the meta device, which computes nothing.

A multiply-add is two FLOPs. Matrix products, convolutions and attention count, forward and backward.
"""

from functools import cache

import torch
from torch.utils.flop_counter import FlopCounterMode

from trainables.gan_mae.architecture import Architecture
from trainables.gan_mae.networks import GanMae, build_vit, to_patches
from trainables.gan_mae.passes import Passes


@cache
def pretraining_flops(architecture: Architecture, visible: int, adversarial: bool, adaptive_weight: bool) -> int:
    with torch.device("meta"):
        passes = Passes(GanMae(architecture), adversarial=adversarial, adaptive_weight=adaptive_weight)
    patches = to_patches(_image(architecture), architecture.patch_size)
    with FlopCounterMode(display=False) as counter:
        _, corrupted, mask = passes.generator(patches, torch.arange(visible, device="meta")[None], 1.0)
        if adversarial:
            passes.discriminator(corrupted, mask, 1.0)
    return int(counter.get_total_flops())


@cache
def finetuning_flops(architecture: Architecture, classes: int) -> int:
    with torch.device("meta"):
        classifier = build_vit(architecture, "avg", classes)
    with FlopCounterMode(display=False) as counter:
        classifier(_image(architecture)).sum().backward()
    return int(counter.get_total_flops())


def _image(architecture: Architecture) -> torch.Tensor:
    return torch.empty(1, 3, architecture.image_size, architecture.image_size, device="meta")
