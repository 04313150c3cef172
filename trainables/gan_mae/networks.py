"""The ViT encoder, the decoder that makes it a generator, and the head that makes it a discriminator.

Shapes: N images, L patches an image, V of them visible, P values a patch, W channels a token.
Pixels are RGB in [-1, 1].
"""

from collections.abc import Callable
from typing import Any, Literal

import torch
import torch.nn.functional as F
from timm.layers.pos_embed_sincos import build_sincos2d_pos_embed
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

from trainables.gan_mae.architecture import Architecture


def to_patches(images: Tensor, patch_size: int) -> Tensor:
    """(N, 3, S, S) to (N, L, P), in the order of a convolution's flattened kernel."""
    return F.pixel_unshuffle(images, patch_size).flatten(2).transpose(1, 2)


def to_images(patches: Tensor, architecture: Architecture) -> Tensor:
    """(N, L, P) to (N, 3, S, S)."""
    grid = architecture.grid
    return F.pixel_shuffle(patches.transpose(1, 2).unflatten(2, (grid, grid)), architecture.patch_size)


def draw_visible(count: int, patches: int, visible: int) -> Tensor:
    """(N, V) positions of the patches that the encoder may see."""
    return torch.rand(count, patches).argsort(dim=1)[:, :visible]


def mask_of(visible: Tensor, patches: int) -> Tensor:
    """(N, L), true where a patch is masked."""
    return torch.ones(len(visible), patches, dtype=torch.bool, device=visible.device).scatter(1, visible, False)


def timm_arguments(architecture: Architecture, pool: Literal["avg", "token"], classes: int = 0) -> dict[str, Any]:
    """What builds the encoder in timm. A classifier normalises after pooling, and a bare encoder before."""
    width, depth, heads = architecture.encoder
    return {
        "img_size": architecture.image_size,
        "patch_size": architecture.patch_size,
        "embed_dim": width,
        "depth": depth,
        "num_heads": heads,
        "global_pool": pool,
        "fc_norm": classes > 0,
        "num_classes": classes,
    }


def build_vit(architecture: Architecture, pool: Literal["avg", "token"], classes: int = 0) -> VisionTransformer:
    """timm's own ViT, with sine-cosine positions."""
    vit = VisionTransformer(**timm_arguments(architecture, pool, classes), weight_init="skip")
    vit.pos_embed = nn.Parameter(_positions(architecture.grid, architecture.encoder.width))
    vit.cls_token = _token(architecture.encoder.width)
    _initialise(vit)
    return vit


class Decoder(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, depth, heads = architecture.decoder
        self.embed = nn.Linear(architecture.encoder.width, width)
        self.mask_token = _token(width)
        self.positions = nn.Buffer(_positions(architecture.grid, width), persistent=False)
        self.blocks = nn.Sequential(*(Block(width, heads, qkv_bias=True) for _ in range(depth)))
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.predict = nn.Linear(width, 3 * architecture.patch_size**2)
        _initialise(self)

    def forward(self, tokens: Tensor, visible: Tensor) -> Tensor:
        """(N, 1 + V, W) encoded tokens, the class token first, to an (N, L, P) prediction."""
        tokens = self.embed(tokens).to(self.mask_token.dtype)
        blank = self.mask_token.expand(len(tokens), self.positions.shape[1] - 1, -1)
        filled = blank.scatter(1, visible[..., None].expand_as(tokens[:, 1:]), tokens[:, 1:])
        tokens = self.blocks(torch.cat([tokens[:, :1], filled], dim=1) + self.positions)
        prediction: Tensor = self.predict(self.norm(tokens[:, 1:]))
        return prediction


class _Part(nn.ModuleList):
    """Some of a network's layers, with the function that uses exactly those."""

    def __init__(self, layers: list[nn.Module], function: Callable[..., Tensor]) -> None:
        super().__init__(layers)
        self._function = function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self._function(*inputs)


class GanMae(nn.Module):
    """One encoder, shared by the generator (encoder, decoder) and the discriminator (encoder, head)."""

    def __init__(self, architecture: Architecture, pool: Literal["avg", "token"] = "avg") -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = build_vit(architecture, pool)
        self.positions.requires_grad_(False)
        self.decoder = Decoder(architecture)
        self.head = nn.Linear(architecture.encoder.width, 1)
        _initialise(self.head)

    @property
    def positions(self) -> Tensor:
        """(1, 1 + L, W), fixed."""
        return self.encoder.get_parameter("pos_embed")

    def generator_part(self) -> nn.Module:
        return _Part([self.encoder, self.decoder], self.generate)

    def discriminator_part(self) -> nn.Module:
        return _Part([self.encoder, self.head], self.discriminate)

    def generate(self, patches: Tensor, visible: Tensor) -> Tensor:
        """An (N, L, P) prediction from the visible patches alone."""
        seen = patches.take_along_dim(visible[..., None], dim=1)  # (N, V, P)
        prediction: Tensor = self.decoder(self._encode(seen, self.positions[0, 1:][visible]), visible)
        return prediction

    def discriminate(self, patches: Tensor) -> Tensor:
        """(N, L) logits that each patch is original."""
        logits: Tensor = self.head(self._encode(patches, self.positions[:, 1:])[:, 1:])
        return logits.squeeze(2)

    def _encode(self, patches: Tensor, positions: Tensor) -> Tensor:
        # The patch convolution as a matrix product, so that masked patches are never embedded.
        projection = self.encoder.patch_embed.proj
        tokens = F.linear(patches, projection.weight.flatten(1), projection.bias) + positions
        first = self.encoder.get_parameter("cls_token").expand(len(tokens), -1, -1)
        encoded: Tensor = self.encoder.norm(self.encoder.blocks(torch.cat([first, tokens], dim=1)))
        return encoded


def _positions(grid: int, width: int) -> Tensor:
    """(1, 1 + L, W); the class token's row is zero."""
    return F.pad(build_sincos2d_pos_embed([grid, grid], width), (0, 0, 1, 0))[None]


def _token(width: int) -> nn.Parameter:
    return nn.Parameter(0.02 * torch.randn(1, 1, width))


def _initialise(network: nn.Module) -> None:
    """Xavier's rule, with the patch convolution treated as the matrix that it is."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.xavier_uniform_(layer.weight.view(len(layer.weight), -1))
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
