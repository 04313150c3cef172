"""Starting from the weights that an earlier search found."""

import hashlib
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from trainables.checkpoint import FILE, load_checkpoint
from trainables.gan.networks import Networks
from trainables.protocol import SettingError


def locate(path: Path) -> Path:
    """The checkpoint's folder, from an output folder, its `best`, or the file itself."""
    path = path.expanduser()
    for folder in (path / "best", path.parent if path.name == FILE else path):
        if (folder / FILE).is_file():
            return folder
    cause = f"{path} holds no checkpoint" if path.exists() else f"no such folder: {path}"
    raise SettingError("pretrained", f"{cause}. Give the output folder of a search that has a best trial.")


def digest(path: Path) -> str:
    with (locate(path) / FILE).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def load_pretrained(networks: Networks, path: Path) -> None:
    """G gets the weights that were scored. Of D and E, a part that was absent or built otherwise starts afresh."""
    state = _read(path)
    if (state["side"], state["channels"]) != (networks.side, networks.channels):
        then, now = _images(state["side"], state["channels"]), _images(networks.side, networks.channels)
        way_out = f"Set image_size to {state['side']}." if state["channels"] == networks.channels else "Choose another."
        raise SettingError("pretrained", f"{path} was trained on {then}, and the data has {now}. {way_out}")
    if not _load_if_alike(networks.generator, state.get("average") or _part(state["networks"], "generator")):
        raise SettingError(
            "pretrained", f"{path} has another generator. Use the architecture and width in its best.yaml."
        )
    _load_if_alike(networks.encoder, _part(state["networks"], "encoder"))
    for name, part in networks.discriminator.named_children():
        if not _load_if_alike(part, _part(state["networks"], f"discriminator.{name}")) and name == "body":
            break  # the heads would read other features


def _read(path: Path) -> dict[str, Any]:
    folder = locate(path)
    try:
        state = load_checkpoint(folder)
    except Exception as error:
        first_line = str(error).partition("\n")[0]
        raise SettingError("pretrained", f"cannot read {folder / FILE}: {first_line}") from error
    if not {"side", "channels", "networks"} <= state.keys():
        raise SettingError("pretrained", f"{path} is not from the gan trainer")
    return state


def _images(side: int, channels: int) -> str:
    return f"{'grey' if channels == 1 else 'colour'} images of {side} pixels"


def _part(weights: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    return {key.removeprefix(f"{name}."): value for key, value in weights.items() if key.startswith(f"{name}.")}


def _load_if_alike(module: nn.Module, weights: dict[str, Tensor]) -> bool:
    shapes = {key: value.shape for key, value in module.state_dict().items()}
    alike = shapes == {key: value.shape for key, value in weights.items()}
    if alike:
        module.load_state_dict(weights)
    return alike
