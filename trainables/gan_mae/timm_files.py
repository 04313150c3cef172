"""The ViT as the two files that `timm.create_model("local-dir:...", pretrained=True)` reads."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import safetensors.torch
from timm.models.vision_transformer import VisionTransformer

from trainables.gan_mae.architecture import DESCRIPTION_FILE, FORMAT, WEIGHTS_FILE, Architecture
from trainables.gan_mae.networks import timm_arguments


def write_vit(
    directory: Path,
    vit: VisionTransformer,
    architecture: Architecture,
    pool: Literal["avg", "token"],
    classes: Sequence[str],
) -> None:
    description = {
        "format": FORMAT,
        "gan_mae": asdict(architecture),
        "architecture": f"vit_{architecture.model}_patch16_224",
        "model_args": timm_arguments(architecture, pool, len(classes)),
        "num_classes": len(classes),
        "label_names": list(classes),
        "pretrained_cfg": {
            "input_size": [3, architecture.image_size, architecture.image_size],
            "fixed_input_size": True,
            "interpolation": "bicubic",
            "crop_pct": 1.0,
            "mean": [0.5] * 3,
            "std": [0.5] * 3,
            "first_conv": "patch_embed.proj",
            "classifier": "head",
        },
    }
    (directory / DESCRIPTION_FILE).write_text(json.dumps(description, indent=2) + "\n")
    weights = {name: tensor.cpu() for name, tensor in vit.state_dict().items()}
    (directory / WEIGHTS_FILE).write_bytes(safetensors.torch.save(weights))


def read_backbone(checkpoint: Path, vit: VisionTransformer) -> None:
    """Load everything up to the last block. The final norm and the head stay as they are."""
    stored, own = safetensors.torch.load_file(checkpoint / WEIGHTS_FILE), vit.state_dict()
    vit.load_state_dict({key: own[key] if key.startswith(("fc_norm.", "head.")) else stored[key] for key in own})
