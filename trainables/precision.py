"""The number formats that training and evaluation compute in."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch

# torch's switches hold for the whole process, so threads that change and restore them have to take turns.
_SWITCHES = threading.RLock()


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


def _older_switch(read: Callable[[], Any], default: Any) -> Any:
    """Reads one of torch's older precision flags. torch raises once a script has set the newer `fp32_precision`."""
    try:
        return read()
    except RuntimeError:
        return default


@contextmanager
def full_precision() -> Iterator[None]:
    """Turns off TF32, and makes cuDNN deterministic.

    TF32 rounds fp32 to 10 bits. cuDNN uses it by default, and NVIDIA's containers turn it on for matrix products.
    """
    backends: Any = torch.backends
    switches = backends.cuda.matmul, backends.mkldnn.matmul, backends.cudnn.conv, backends.cudnn.rnn

    def set_switches(matmul: str, convolution_tf32: bool, precisions: list[str]) -> None:
        torch.set_float32_matmul_precision(matmul)
        backends.cudnn.allow_tf32 = convolution_tf32
        for switch, precision in zip(switches, precisions, strict=True):
            switch.fp32_precision = precision

    with _SWITCHES, training_algorithms(benchmark=False):
        newer = [switch.fp32_precision for switch in switches]
        older = (
            _older_switch(torch.get_float32_matmul_precision, "highest"),
            _older_switch(lambda: backends.cudnn.allow_tf32, True),
        )
        set_switches("highest", False, ["ieee"] * len(switches))
        try:
            yield
        finally:
            set_switches(*older, newer)


@contextmanager
def training_algorithms(benchmark: bool) -> Iterator[None]:
    """Allows only cuDNN's deterministic algorithms. With `benchmark`, cuDNN times them and uses the fastest."""
    cudnn = torch.backends.cudnn
    with _SWITCHES:
        before = cudnn.deterministic, cudnn.benchmark
        cudnn.deterministic, cudnn.benchmark = True, benchmark
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = before
