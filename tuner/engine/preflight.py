"""Tests a GPU before any data is prepared, and finds the fastest settings for it. Runs in a worker."""

import sys
from typing import Any

from trainables import Operational, SettingError
from tuner.engine.group.rank import Alone
from tuner.engine.messages import PackedConfig, Passed, Refusal, Unfit
from tuner.errors import BadInput, describe
from tuner.spec.fields import all_fields, is_marked

_OLDER_BUILD = "install a torch that is built for an older CUDA"
# Each piece of advice, with the error texts of torch, CUDA, cuBLAS or cuDNN that it answers.
_WAYS_OUT = {
    "Install a torch that is built with CUDA.": ["not compiled with CUDA"],
    f"Update NVIDIA's driver (CUDA 13 needs 580 or later), or {_OLDER_BUILD}.": [
        "driver on your system is too old",
        "driver version is insufficient",
        "forward compatibility was attempted",
    ],
    f"This torch does not support the card. For a V100 or an older one, {_OLDER_BUILD}, such as 12.6.": [
        "no kernel image is available",
        "ARCH_MISMATCH",
    ],
    "Install NVIDIA's driver, and in a container its toolkit. Or set resources.gpus to 0.": [
        "Found no NVIDIA driver",
        "No CUDA GPUs are available",
        "unsupported display driver",
    ],
    "Free the card (nvidia-smi shows who uses it), pick another with CUDA_VISIBLE_DEVICES, or train smaller batches.": [
        "out of memory",
        "ALLOC_FAILED",
        "busy or unavailable",
    ],
}
_ANY_OTHER = "If the same steps run with resources.gpus: 0, check the card and its driver with nvidia-smi."


def way_out(reason: str) -> str:
    for advice, signs in _WAYS_OUT.items():
        if any(sign in reason for sign in signs):
            return advice
    return _ANY_OTHER


def _launch_kernel(device: str) -> None:
    import torch

    ones = torch.ones(64, 64, device=device)
    if (total := float((ones @ ones).sum())) != 64**3:
        raise ArithmeticError(f"a matrix product whose entries add up to {64**3} gave {total}")


def try_card(packed: PackedConfig, device: str, rank: Alone) -> Passed | Unfit | Refusal:
    try:
        config = packed.unpack()
        rank.join(device)
        config.preflight(device)
        if "torch" in sys.modules:  # a trainer in another framework may well run where torch does not
            _launch_kernel(device)
    except (BadInput, SettingError) as error:
        return Refusal.of(error)
    except (Exception, SystemExit) as error:
        return Unfit(describe(error))
    return Passed()


def speed_settings(packed: PackedConfig, device: str) -> dict[str, Any]:
    config = packed.unpack()
    settings, fields = config.speed_settings(device), all_fields(type(config))
    for key in settings:
        if not is_marked(fields, key, Operational):
            raise TypeError(f"speed_settings() may choose only settings that are marked Operational, not {key}")
    return settings
