"""The sizes of the networks, and the names of a checkpoint's files. Importing this module does not import torch."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from trainables.protocol import SettingError

ModelSize = Literal["tiny", "small", "base", "large"]

FORMAT = 1
# timm's `local-dir:` loader looks for these two names.
DESCRIPTION_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"


class Stack(NamedTuple):
    """A run of transformer blocks."""

    width: int
    depth: int
    heads: int


ENCODERS: dict[ModelSize, Stack] = {
    "tiny": Stack(64, 2, 4),
    "small": Stack(384, 12, 6),
    "base": Stack(768, 12, 12),
    "large": Stack(1024, 24, 16),
}


@dataclass(frozen=True)
class Architecture:
    model: ModelSize
    image_size: int
    patch_size: int

    @property
    def encoder(self) -> Stack:
        return ENCODERS[self.model]

    @property
    def decoder(self) -> Stack:
        return Stack(64, 1, 4) if self.model == "tiny" else Stack(512, 8, 16)

    @property
    def grid(self) -> int:
        """Patches along one side."""
        return self.image_size // self.patch_size

    @property
    def patches(self) -> int:
        return self.grid**2


def find_checkpoint(folder: Path) -> tuple[Path, Architecture]:
    """The checkpoint of an earlier search and its architecture. `folder` is the search's, or the checkpoint itself."""
    if not folder.is_dir():
        raise SettingError("pretrained", f"{folder} is not a folder. Name the output folder of a gan_mae search.")
    checkpoint = folder / "best" if (folder / "best").is_dir() else folder
    foreign = SettingError("pretrained", f"{checkpoint} holds no encoder. Name a gan_mae search that has a best trial.")
    if not (checkpoint / WEIGHTS_FILE).is_file():
        raise foreign
    try:
        description = json.loads((checkpoint / DESCRIPTION_FILE).read_bytes())
        newer = description["format"] > FORMAT
        stored = description["gan_mae"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise foreign from error
    if newer:
        raise SettingError("pretrained", f"{checkpoint} was written by a newer release. Upgrade to read it.")
    return checkpoint, Architecture(**stored)


def weights_digest(checkpoint: Path) -> str:
    with (checkpoint / WEIGHTS_FILE).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
