"""Encoder, generator and two-headed discriminator of each architecture, built from image size and width."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from trainables.gan.config import GanConfig
from trainables.gan.layers import (
    Centre,
    Conv,
    Dense,
    Flatten,
    Resampling,
    Residual,
    batch_norm,
    flatten,
    weighted_layers,
)
from trainables.gan.rotation import task_of

LATENT = 128


class Logits(NamedTuple):
    real: Tensor  # (N,) of being real
    classes: Tensor  # (N, K) or (N, K + 1)


class Head(Dense):
    """A linear head on the last feature map, or on its sum over all pixels."""

    def __init__(self, channels: int, side: int, outputs: int, pooled: bool) -> None:
        super().__init__(channels if pooled else channels * side**2, outputs)
        self.pooled = pooled

    def read(self, maps: Tensor) -> Tensor:
        return maps.sum(dim=(2, 3), dtype=self.weight.dtype) if self.pooled else flatten(maps).to(self.weight.dtype)


class Discriminator(nn.Module):
    def __init__(self, body: list[nn.Module], real: Head, classes: Head) -> None:
        super().__init__()
        self.scale: nn.Module = nn.Identity()
        self.body = nn.Sequential(*body)
        self.real = real
        self.classes = classes
        self.has_batch_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in body)

    def suit_zero_centred_penalties(self) -> None:
        """As in R3GAN: images in [−1, 1], no batch norm, leaky ReLUs, and residual branches that start at zero."""
        self.has_batch_norm = False
        self.scale = Centre()
        for parent in list(self.body.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, nn.BatchNorm2d):
                    setattr(parent, name, nn.Identity())
                elif isinstance(layer, nn.ReLU):
                    setattr(parent, name, _activation(0.2, layer.inplace))
                elif isinstance(layer, Residual):
                    nn.init.zeros_(list(weighted_layers(layer.main))[-1].weight)

    def features(self, images: Tensor) -> Tensor:
        """f(x): the last feature map, flattened."""
        return flatten(self.body(self.scale(images))).to(self.real.weight.dtype)

    def real_logits(self, images: Tensor) -> Tensor:
        """Without the class head."""
        logits: Tensor = self.real(self.real.read(self.body(self.scale(images))))
        return logits.squeeze(1)

    def forward(self, images: Tensor) -> Logits:
        maps = self.body(self.scale(images))
        for_real = self.real.read(maps)
        for_classes = for_real if self.classes.pooled == self.real.pooled else self.classes.read(maps)
        return Logits(self.real(for_real).squeeze(1), self.classes(for_classes))


class Networks(nn.Module):
    """Images are (N, C, side, side) in [0, 1], and noise is (N, 128) in [−1, 1]. Only Dist-GAN has an encoder."""

    def __init__(self, config: GanConfig, side: int, channels: int) -> None:
        super().__init__()
        self.side, self.channels = side, channels
        plan = _Plan(
            side,
            channels,
            config.width,
            task_of(config).classes,
            as_released=config.resnet_form == "release",
            pooled=config.method != "rpgan",
        )
        encoder, generator, self.discriminator = _FAMILIES[config.architecture](plan)
        self.generator = nn.Sequential(*generator)
        self.encoder = nn.Sequential(*encoder) if config.method == "distgan" else nn.Sequential()
        for index, network in enumerate((self.generator, self.encoder, self.discriminator)):
            rng = np.random.default_rng([config.seed, index + 1])
            for layer in weighted_layers(network):
                layer.initialise(rng, spectral_norm=config.method == "ssgan" and network is self.discriminator)
        if config.method == "rpgan":
            self.discriminator.suit_zero_centred_penalties()


@dataclass(frozen=True)
class _Plan:
    side: int
    channels: int
    width: float
    classes: int
    as_released: bool  # whether the ResNet's D is that of the released code
    pooled: bool  # whether the ResNet's real/fake head reads the sum over all pixels

    def flat_heads(self, channels: int, side: int) -> tuple[Head, Head]:
        return Head(channels, side, 1, pooled=False), Head(channels, side, self.classes, pooled=False)

    def scaled(self, *counts: int) -> list[int]:
        return [max(1, round(count * self.width)) for count in counts]

    def doubling(self, length: int) -> list[int]:
        """64, 128, 256, ... up to 1,024, scaled."""
        return self.scaled(*(min(64 << stage, 1024) for stage in range(length)))

    @property
    def stages(self) -> int:
        """Doublings in the CNN and ResNet generators."""
        return {128: 4, 256: 5}.get(self.side, 3)


_Family = tuple[list[nn.Module], list[nn.Module], Discriminator]


def _from_noise(channels: int, side: int) -> list[nn.Module]:
    return [Dense(LATENT, channels * side**2), nn.Unflatten(1, (channels, side, side))]


def _to_noise(channels: int, side: int) -> list[nn.Module]:
    return [Flatten(), Dense(channels * side**2, LATENT)]


def _normed(counts: list[int], size: int, resampling: Resampling, slope: float = 0.0) -> list[nn.Module]:
    """Convolution, batch norm and activation, from each channel count to the next."""
    return [
        layer
        for inputs, outputs in pairwise(counts)
        for layer in (Conv(inputs, outputs, size, resampling, bias=False), batch_norm(outputs), _activation(slope))
    ]


def _activation(slope: float = 0.0, inplace: bool = True) -> nn.Module:
    return nn.LeakyReLU(slope, inplace) if slope else nn.ReLU(inplace)


def _dcgan(plan: _Plan) -> _Family:
    """Table 4."""
    counts = plan.doubling({8: 2, 16: 3, 128: 5, 256: 6}.get(plan.side, 4))
    first, last, bottom = counts[0], counts[-1], plan.side >> len(counts)

    def down(slope: float) -> list[nn.Module]:
        return [Conv(plan.channels, first, 5, "stride"), _activation(slope), *_normed(counts, 5, "stride", slope)]

    generator = [*_from_noise(last, bottom), batch_norm(last), _activation(), *_normed(counts[::-1], 5, "deconv")]
    generator += [Conv(first, plan.channels, 5, "deconv"), nn.Sigmoid()]
    discriminator = Discriminator(down(0.2), *plan.flat_heads(last, bottom))
    return [*down(0.0), *_to_noise(last, bottom)], generator, discriminator


def _cnn(plan: _Plan) -> _Family:
    """Table 5."""
    counts = plan.doubling(plan.stages + 1)
    first, last, bottom = counts[0], counts[-1], plan.side >> plan.stages
    encoder = [Conv(plan.channels, first, 3), *_normed(counts, 4, "stride"), *_to_noise(last, bottom)]
    generator = [*_from_noise(last, bottom), *_normed(counts[::-1], 4, "deconv")]
    generator += [Conv(first, plan.channels, 3), nn.Sigmoid()]
    body = [Conv(plan.channels, first, 3), _activation(0.1)]
    for inputs, outputs in pairwise(counts):
        body += [Conv(inputs, inputs, 4, "stride"), _activation(0.1), Conv(inputs, outputs, 3), _activation(0.1)]
    return encoder, generator, Discriminator(body, *plan.flat_heads(last, bottom))


def _resnet(plan: _Plan) -> _Family:
    """Table 6 below 48 pixels, and Table 7 from there."""
    if plan.side < 48:
        counts = plan.scaled(256, 256, 256, 256)
        halving = plan.scaled(128, 128)  # D's blocks that halve the side
        keeping = plan.scaled(128, 128)  # D's blocks that keep it
    else:
        counts = halving = plan.doubling(plan.stages + 1)
        keeping = plan.scaled(1024)
    first, last, bottom = counts[0], counts[-1], plan.side >> plan.stages

    encoder = [Conv(plan.channels, first, 3), *(_encoder_block(*pair) for pair in pairwise(counts))]
    encoder += [batch_norm(last), _activation(0.2), *_to_noise(last, bottom)]
    generator = [*_from_noise(last, bottom), *(_generator_block(*pair) for pair in pairwise(counts[::-1]))]
    generator += [batch_norm(first), _activation(), Conv(first, plan.channels, 3), nn.Sigmoid()]
    if plan.as_released:
        body = [
            _released_first_block(plan.channels, halving[0]),
            *(_released_block(*pair) for pair in pairwise(halving)),
        ]
    else:
        body = [_first_block(plan.channels, halving[0]), *(_block(*pair, "down") for pair in pairwise(halving))]
    body += [*(_block(*pair, "same") for pair in pairwise([halving[-1], *keeping])), _activation()]
    side = plan.side >> len(halving)
    real = Head(keeping[-1], side, 1, plan.pooled)
    classes = Head(keeping[-1], side, plan.classes, plan.pooled and not plan.as_released)
    return encoder, generator, Discriminator(body, real, classes)


def _generator_block(inputs: int, outputs: int) -> nn.Module:
    main = [batch_norm(inputs), _activation(), *_normed([inputs, outputs], 3, "up"), Conv(outputs, outputs, 3)]
    return Residual(main, [Conv(inputs, outputs, 1, "up")])


def _encoder_block(inputs: int, outputs: int) -> nn.Module:
    main = [batch_norm(inputs), _activation(0.2), *_normed([inputs, outputs], 3, "same", 0.2)]
    return Residual([*main, Conv(outputs, outputs, 3, "down")], [Conv(inputs, outputs, 1, "down")])


def _first_block(inputs: int, outputs: int) -> nn.Module:
    main = [Conv(inputs, outputs, 3), _activation(), Conv(outputs, outputs, 3, "down")]
    return Residual(main, [nn.AvgPool2d(2), Conv(inputs, outputs, 1)])


def _block(inputs: int, outputs: int, resampling: Resampling) -> nn.Module:
    # The shortcut needs its input as it was.
    main = [_activation(inplace=False), Conv(inputs, outputs, 3), _activation(), Conv(outputs, outputs, 3, resampling)]
    unchanged = inputs == outputs and resampling == "same"
    return Residual(main, [] if unchanged else [Conv(inputs, outputs, 1, resampling)])


def _released_first_block(inputs: int, outputs: int) -> nn.Module:
    main = [Conv(inputs, outputs, 3), _activation(), Conv(outputs, outputs, 3), Conv(outputs, outputs, 1, "stride")]
    return Residual(main, [Conv(inputs, inputs, 1, "stride"), Conv(inputs, outputs, 1)])


def _released_block(inputs: int, outputs: int) -> nn.Module:
    """The authors' code halves the side with a further 1×1 convolution of stride 2."""
    main = [_activation(inplace=False), Conv(inputs, outputs, 3), _activation(), Conv(outputs, outputs, 3)]
    shortcut: list[nn.Module] = [Conv(inputs, outputs, 1), Conv(outputs, outputs, 1, "stride")]
    return Residual([*main, Conv(outputs, outputs, 1, "stride")], shortcut)


def _light(plan: _Plan) -> _Family:
    """Only 4×4 convolutions of stride 2, so none works at the full size. D has twice G's channels, and no norm."""
    stages = max(2, (plan.side // 4).bit_length() - 1)
    bottom = plan.side >> stages
    d_counts = plan.scaled(*(max(64, 512 >> stage) for stage in reversed(range(stages))))
    g_counts = plan.scaled(*(max(64, 256 >> stage) for stage in range(stages)))

    def down() -> list[nn.Module]:
        pairs = pairwise([plan.channels, *d_counts])
        return [layer for pair in pairs for layer in (Conv(*pair, 4, "stride"), _activation(0.2))]

    generator = [*_from_noise(g_counts[0], bottom), batch_norm(g_counts[0]), _activation(0.2)]
    generator += [*_normed(g_counts, 4, "deconv", 0.2), Conv(g_counts[-1], plan.channels, 4, "deconv"), nn.Sigmoid()]
    discriminator = Discriminator(down(), *plan.flat_heads(d_counts[-1], bottom))
    discriminator.scale = Centre()
    return [Centre(), *down(), *_to_noise(d_counts[-1], bottom)], generator, discriminator


_FAMILIES: dict[str, Callable[[_Plan], _Family]] = {"dcgan": _dcgan, "cnn": _cnn, "resnet": _resnet, "light": _light}
