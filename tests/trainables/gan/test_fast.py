"""The fast path gives the plain one's outputs and gradients."""

import itertools
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import plain
from trainables.gan import GanConfig, critic, fast, kernels
from trainables.gan.draws import Draws
from trainables.gan.fast import accelerate
from trainables.gan.layers import Conv
from trainables.gan.loop import METHODS
from trainables.gan.networks import Networks

TASKS = [("none", "paper"), *itertools.product(("ss", "ms"), ("paper", "release"))]


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    for module in (fast, kernels):
        monkeypatch.setattr(module, "on_gpu", lambda _: True)


def gradients(loss, network):
    return torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)


def setting(side=16, **settings):
    """In float64, so that any difference beyond rounding shows."""
    settings = {"augment": 0.0} | settings
    config = GanConfig(width=1 / 32, batch_size=6, lambda_g=0.3, gamma=0.2, **settings)
    networks = Networks(config, side, 3).double()
    kernels.lay_out(networks)
    rng = torch.Generator().manual_seed(0)
    for parameter in networks.parameters():
        parameter.data += 0.05 * torch.randn(parameter.shape, generator=rng)  # biases start at 0
    draws = Draws(config, torch.randint(256, (20, side, side, 3), dtype=torch.uint8, generator=rng), 1)
    draws.move_to(0)
    batch = draws.batch(0)
    return (
        config,
        networks,
        batch._replace(real=batch.real.double(), noise=batch.noise.double(), mix=batch.mix.double()),
    )


def fast_losses(config, networks, batch, step=0, bf16=False):
    """By network, a function that gives what its update lowers."""
    method = METHODS[config.method](config, accelerate(networks, config.batch_size, bf16))
    method.schedule(step)

    def total(name, weight):
        fakes = [method.networks.generator(batch.noise)] if config.method == "rpgan" else []
        main, rotation = getattr(method, name)(batch, *fakes)
        return main if rotation is None else main + weight * rotation

    weights = {"discriminator": config.lambda_d, "generator": config.lambda_g, "encoder": 0}
    return {name: partial(total, name, weight) for name, weight in weights.items()}


def assert_same_updates(config, networks, batch):
    ours = fast_losses(config, networks, batch)
    theirs = {
        "discriminator": partial(plain.discriminator_loss, reconstruction_weight=0.05),
        "generator": plain.generator_loss,
    } | ({"encoder": plain.encoder_loss} if config.method == "distgan" else {})
    for name, loss in theirs.items():
        network = getattr(networks.requires_grad_(False), name).requires_grad_(True)
        actual, expected = ours[name](), loss(config, networks, batch)
        torch.testing.assert_close(actual, expected, rtol=1e-10, atol=1e-10)
        torch.testing.assert_close(gradients(actual, network), gradients(expected, network), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(("task", "form"), TASKS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("architecture", ["dcgan", "cnn", "resnet", "light"])
def test_every_update_has_the_plain_loss_and_gradients(architecture, method, task, form):
    assert_same_updates(*setting(architecture=architecture, method=method, task=task, task_form=form))


@pytest.mark.parametrize("architecture", ["dcgan", "resnet"])
def test_so_it_has_when_batches_are_not_joined(architecture, monkeypatch):
    monkeypatch.setattr(critic, "_JOINED_ON_CPU", 0)
    assert_same_updates(*setting(32, architecture=architecture))


@pytest.mark.parametrize(("task", "form"), TASKS)
@pytest.mark.parametrize("method", METHODS)
def test_so_it_has_with_augmentation(method, task, form):
    assert_same_updates(*setting(architecture="light", method=method, task=task, task_form=form, augment=0.8))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("architecture", "form"),
    [*itertools.product(["dcgan", "cnn", "resnet", "light"], ["paper"]), ("resnet", "release")],
)
def test_so_it_has_with_a_gpus_convolutions(architecture, form, method, as_on_a_gpu):
    assert_same_updates(*setting(architecture=architecture, resnet_form=form, method=method))


def test_so_it_has_with_the_released_resnet():
    assert_same_updates(*setting(32, resnet_form="release", task_form="release"))


def test_the_released_resnet_trains_without_the_convolution_that_corrupts_a_cpus_memory():
    kinds = set()

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function is torch.ops.aten.convolution.default:
                kinds.add((args[1].shape[-1], args[3][-1]))  # the kernel's side, and the stride
            return function(*args, **kwargs or {})

    config, networks, batch = setting(32, resnet_form="release")
    with Recording():
        fast_losses(config, networks, batch)["discriminator"]()
    assert (1, 1) in kinds and (1, 2) not in kinds


@pytest.mark.parametrize(("step", "penalised"), [(0, True), (1, False), (7, False), (8, True)])
def test_rpgans_penalties_run_on_one_step_in_eight(step, penalised):
    config, networks, batch = setting(method="rpgan")
    expected = plain.discriminator_loss(config.model_copy(update={"gamma": 0.2 * penalised}), networks, batch, 0)
    torch.testing.assert_close(fast_losses(config, networks, batch, step)["discriminator"](), expected)


def test_leaving_out_reconstructions_equals_giving_them_no_weight():
    config, networks, batch = setting()
    networks.requires_grad_(False).discriminator.requires_grad_(True)
    actual = fast_losses(config, networks, batch, step=config.steps - 1)["discriminator"]()
    torch.testing.assert_close(actual, plain.discriminator_loss(config, networks, batch, 0.0))


@pytest.mark.parametrize("side", [2, 4, 24])
@pytest.mark.parametrize(
    ("size", "resampling"),
    [
        *itertools.product((1, 3), ("same", "up", "down")),
        (1, "stride"),
        *itertools.product((4, 5), ("stride", "deconv")),
    ],
)
def test_each_convolution_equals_its_plain_form(size, resampling, side):
    rng = torch.Generator().manual_seed(0)
    layer = Conv(3, 5, size, resampling).double()
    for parameter in layer.parameters():
        parameter.data.normal_(generator=rng)
    x = torch.randn(2, 3, side, side, dtype=torch.float64, generator=rng, requires_grad=True)
    actual, expected = accelerate(torch.nn.Sequential(layer), 2)(x), layer(x)
    torch.testing.assert_close(actual, expected)
    inputs = [x, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y.sin().sum(), inputs) for y in (actual, expected)))


@pytest.mark.parametrize("side", [23, 24])
@pytest.mark.parametrize(("size", "resampling"), [(1, "stride"), (3, "same"), (4, "stride"), (5, "stride")])
def test_a_gpu_takes_a_penaltys_gradient_without_image_sized_kernels(size, resampling, side, as_on_a_gpu):
    rng = torch.Generator().manual_seed(0)
    layer = Conv(3, 5, size, resampling).double()
    layer.weight.data.normal_(generator=rng)
    x = torch.randn(2, 3, side, side, dtype=torch.float64, generator=rng, requires_grad=True)
    kernel_sides = set()

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function is torch.ops.aten.convolution.default:
                kernel_sides.add(args[1].shape[-1])
            return function(*args, **kwargs or {})

    def penalty_gradients(module):
        (slope,) = torch.autograd.grad(module(x).sin().sum(), x, create_graph=True)
        return gradients(slope.square().sum(), layer)

    with Recording():
        actual = penalty_gradients(accelerate(torch.nn.Sequential(layer), 2))
    torch.testing.assert_close(actual, penalty_gradients(layer))
    assert kernel_sides == {size}


@pytest.mark.parametrize("architecture", ["dcgan", "resnet"])
@pytest.mark.parametrize("method", ["distgan", "ssgan"])
def test_whole_steps_reach_the_plain_trainers_images(method, architecture, request):
    """The GPU's route keeps its kernels between passes, and must make them anew after each update."""
    if architecture == "resnet":
        request.getfixturevalue("as_on_a_gpu")
    config = GanConfig(
        data="digits", architecture=architecture, method=method, width=0.125, d_steps=2, precision="fp32"
    )
    noise = torch.linspace(-1, 1, 8 * 128).view(8, 128).sin()
    images = []
    for trainer in (config.build("cpu"), plain.PlainTrainer(config, "cpu")):
        before = trainer.networks.generator(noise)
        trainer.train(3)
        images.append(trainer.networks.generator(noise) - before)
    assert (images[0] - images[1]).norm() < 0.02 * images[1].norm()


@pytest.mark.parametrize("architecture", ["dcgan", "cnn", "resnet"])
def test_bf16_keeps_the_loss_in_fp32_and_the_gradients_direction(architecture):
    config, networks, batch = setting(32, architecture=architecture)
    networks.float().requires_grad_(False).discriminator.requires_grad_(True)
    batch = batch._replace(real=batch.real.float(), noise=batch.noise.float(), mix=batch.mix.float())
    actual = fast_losses(config, networks, batch, bf16=True)["discriminator"]()
    expected = plain.discriminator_loss(config, networks, batch, 0.05)
    assert actual.dtype == torch.float32
    assert actual != expected
    torch.testing.assert_close(actual, expected, rtol=0.03, atol=0)
    flat = [torch.cat([part.flatten() for part in gradients(x, networks.discriminator)]) for x in (actual, expected)]
    assert torch.cosine_similarity(*flat, dim=0) > 0.99


def test_one_cast_for_all_kernels_gives_each_its_own_values_and_gradient(as_on_a_gpu):
    networks = setting(resnet_form="release")[1].float()
    for network in networks.children():
        in_bf16, in_fp32 = (kernels.Kernels(network, bf16) for bf16 in (True, False))
        layers = [layer for layer in network.modules() if isinstance(layer, Conv)]
        actual, expected = (
            [part for layer in layers for part in made.of(layer)[:2] if part is not None] for made in (in_bf16, in_fp32)
        )
        expected = [part.bfloat16() for part in expected]
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)
        losses = (sum(part.float().sin().sum() for part in parts) for parts in (actual, expected))
        torch.testing.assert_close(*(gradients(loss, network) for loss in losses), rtol=0, atol=0)
