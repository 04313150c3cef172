"""Each network against its table, layer by layer."""

import math

import pytest
import torch
from torch import nn

from trainables.gan import GanConfig
from trainables.gan.layers import Conv, Dense, Residual, weighted_layers
from trainables.gan.networks import Networks


def build(architecture, side, **settings):
    return Networks(GanConfig(architecture=architecture, **settings), side, 3)


def rows(layers):
    """A network in the tables' words."""
    words = []
    for layer in layers:
        match layer:
            case Conv():
                outputs = layer.weight.shape[layer.resampling == "deconv"]
                words.append(f"{layer.weight.shape[-1]}x {layer.resampling} {outputs}")
            case Dense():
                words.append(f"dense {layer.weight.shape[0]}")
            case Residual():
                words.append(f"[{rows(layer.main)} | {rows(layer.shortcut)}]")
            case nn.LeakyReLU():
                words.append(f"lrelu {layer.negative_slope}")
            case nn.BatchNorm2d() | nn.ReLU() | nn.Sigmoid() | nn.AvgPool2d():
                words.append(
                    {nn.BatchNorm2d: "bn", nn.AvgPool2d: "pool"}.get(type(layer), type(layer).__name__.lower())
                )
    return ", ".join(words)


def g_block(n):
    return f"[bn, relu, 3x up {n}, bn, relu, 3x same {n} | 1x up {n}]"


def e_block(n):
    return f"[bn, lrelu 0.2, 3x same {n}, bn, lrelu 0.2, 3x down {n} | 1x down {n}]"


def first_block(n):
    return f"[3x same {n}, relu, 3x down {n} | pool, 1x same {n}]"


def d_block(n):
    return f"[relu, 3x same {n}, relu, 3x down {n} | 1x down {n}]"


def table_5(bottom):
    return (
        "3x same 64, 4x stride 128, bn, relu, 4x stride 256, bn, relu, 4x stride 512, bn, relu, dense 128",
        f"dense {bottom * bottom * 512}, 4x deconv 256, bn, relu, 4x deconv 128, bn, relu, 4x deconv 64, bn, relu, "
        "3x same 3, sigmoid",
        "3x same 64, lrelu 0.1, 4x stride 64, lrelu 0.1, 3x same 128, lrelu 0.1, 4x stride 128, lrelu 0.1, "
        "3x same 256, lrelu 0.1, 4x stride 256, lrelu 0.1, 3x same 512, lrelu 0.1",
    )


TABLE_4 = (
    "5x stride 64, relu, 5x stride 128, bn, relu, 5x stride 256, bn, relu, 5x stride 512, bn, relu, dense 128",
    f"dense {2 * 2 * 512}, bn, relu, 5x deconv 256, bn, relu, 5x deconv 128, bn, relu, 5x deconv 64, bn, relu, "
    "5x deconv 3, sigmoid",
    "5x stride 64, lrelu 0.2, 5x stride 128, bn, lrelu 0.2, 5x stride 256, bn, lrelu 0.2, 5x stride 512, bn, lrelu 0.2",
)
TABLE_6 = (
    f"3x same 256, {e_block(256)}, {e_block(256)}, {e_block(256)}, bn, lrelu 0.2, dense 128",
    f"dense {4 * 4 * 256}, {g_block(256)}, {g_block(256)}, {g_block(256)}, bn, relu, 3x same 3, sigmoid",
    f"{first_block(128)}, {d_block(128)}, " + "[relu, 3x same 128, relu, 3x same 128 | ], " * 2 + "relu",
)
TABLE_7 = (
    f"3x same 64, {e_block(128)}, {e_block(256)}, {e_block(512)}, bn, lrelu 0.2, dense 128",
    f"dense {6 * 6 * 512}, {g_block(256)}, {g_block(128)}, {g_block(64)}, bn, relu, 3x same 3, sigmoid",
    f"{first_block(64)}, {d_block(128)}, {d_block(256)}, {d_block(512)}, "
    "[relu, 3x same 1024, relu, 3x same 1024 | 1x same 1024], relu",
)


@pytest.mark.parametrize(
    ("architecture", "side", "table", "features", "head"),
    [
        ("dcgan", 32, TABLE_4, 2048, 2048),
        ("cnn", 32, table_5(4), 8192, 8192),
        ("cnn", 48, table_5(6), 18432, 18432),
        ("resnet", 32, TABLE_6, 8192, 128),
        ("resnet", 48, TABLE_7, 9216, 1024),
    ],
    ids=["4", "5-cifar", "5-stl", "6", "7"],
)
def test_layers_are_those_of_the_table(architecture, side, table, features, head):
    networks = build(architecture, side)
    discriminator = networks.discriminator
    assert (rows(networks.encoder), rows(networks.generator), rows(discriminator.body)) == table
    assert discriminator.features(torch.zeros(2, 3, side, side)).shape == (2, features)
    assert (discriminator.real.weight.shape, discriminator.classes.weight.shape) == ((1, head), (5, head))


@pytest.mark.parametrize("side", [8, 16, 32, 48, 64, 128, 256])
@pytest.mark.parametrize("architecture", ["dcgan", "cnn", "resnet", "light"])
def test_every_size_trains_and_gives_images_of_that_size(architecture, side, tmp_path, write_images):
    write_images(tmp_path, 2)
    settings = {"architecture": architecture, "image_size": side, "width": 1 / 64, "batch_size": 2}
    trainer = GanConfig(data=str(tmp_path), **settings).build("cpu")
    assert trainer.train(1).keys() == {"loss_e", "loss_d", "rotation_d", "loss_g", "rotation_g"}
    assert next(trainer.sample(2, 0)).shape == (2, side, side, 3)


def test_the_released_discriminator_halves_by_convolution_and_its_class_head_reads_the_whole_map():
    discriminator = build("resnet", 32, resnet_form="release").discriminator
    assert rows(discriminator.body) == (
        "[3x same 128, relu, 3x same 128, 1x stride 128 | 1x stride 3, 1x same 128], "
        "[relu, 3x same 128, relu, 3x same 128, 1x stride 128 | 1x same 128, 1x stride 128], "
        + "[relu, 3x same 128, relu, 3x same 128 | ], " * 2
        + "relu"
    )
    assert (discriminator.real.weight.shape, discriminator.classes.weight.shape) == ((1, 128), (5, 8192))


def test_the_ss_task_has_four_classes_and_ssgan_no_encoder():
    networks = build("dcgan", 8, method="ssgan", task="ss")
    assert len(networks.discriminator.classes.weight) == 4
    assert not list(networks.encoder.parameters())


def test_initial_weights_have_xaviers_variance():
    layer = build("dcgan", 8).discriminator.body[2]
    assert layer.weight.std().item() == pytest.approx(math.sqrt(2 / ((64 + 128) * 25)), rel=0.01)


def test_only_ssgans_discriminator_has_unit_spectral_norm():
    def norms(network):
        for layer in weighted_layers(network):
            for _ in range(300):
                layer.power_iteration()
            yield torch.linalg.matrix_norm(layer.kernel().flatten(1), 2).item() == pytest.approx(1, abs=2e-3)

    ssgan = build("resnet", 32, method="ssgan", width=1 / 16)
    assert all(norms(ssgan.discriminator))
    assert not any(norms(ssgan.generator))
    assert not any(norms(build("resnet", 32, width=1 / 16).discriminator))
