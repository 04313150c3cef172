"""The number formats that training and evaluation compute in."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch


def best_precision(device: str) -> Literal["bf16", "fp32"]:
    """What `auto` stands for on this device."""
    return "bf16" if use_bf16("auto", torch.device(device)) else "fp32"


def use_bf16(precision: Literal["auto", "bf16", "fp32"], device: torch.device) -> bool:
    """`auto` takes bf16 only where the hardware has it: emulated, it is slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


@contextmanager
def full_precision() -> Iterator[None]:
    """By default, cuDNN rounds the inputs of fp32 convolutions to 10 bits, and may sum in another order each time."""
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


@contextmanager
def repeatable() -> Iterator[None]:
    """Only those of cuDNN's algorithms that always sum in one order, so that a resumed run equals an unbroken one."""
    before = torch.backends.cudnn.deterministic
    torch.backends.cudnn.deterministic = True
    try:
        yield
    finally:
        torch.backends.cudnn.deterministic = before
