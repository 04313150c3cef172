"""One file of tensors and plain values, with a format number."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

FILE = "checkpoint.pt"
FORMAT = 1


def save_checkpoint(directory: Path, state: Mapping[str, Any]) -> None:
    # Through memory, so that a full disk raises OSError and not one of torch's internal errors.
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, **state}, buffer)
    (directory / FILE).write_bytes(buffer.getbuffer())


def load_checkpoint(directory: Path) -> dict[str, Any]:
    """The saved state, with its tensors on the CPU."""
    state: dict[str, Any] = torch.load(directory / FILE, map_location="cpu", weights_only=True)
    if state["format"] > FORMAT:
        raise ValueError(f"{directory / FILE} has format {state['format']}, from a later release. Upgrade to read it.")
    return state
