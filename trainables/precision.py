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
    """TF32 rounds fp32 to 10 bits. cuDNN uses it by default, and NVIDIA's containers turn it on for matrix products.

    cuDNN's algorithms are also fixed here, and always sum in one order.
    """
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.set_float32_matmul_precision(before)


@contextmanager
def training_algorithms(benchmark: bool) -> Iterator[None]:
    """Only those of cuDNN's algorithms that always sum in one order. `benchmark` times them, and takes the fastest."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, benchmark
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before
