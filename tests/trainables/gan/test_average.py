"""The weight average, and D's own learning rate."""

import numpy as np
import pytest
import torch

from trainables.gan import GanConfig

TINY = {"data": "digits", "features": "pixels", "architecture": "dcgan", "width": 1 / 32, "batch_size": 6, "lr": 0.01}
TINY |= {"fake_samples": 60, "d_steps": 1}


def build(**settings):
    return GanConfig(**TINY | settings).build("cpu")


def weights(network):
    return torch.cat([parameter.flatten() for parameter in network.parameters()]).detach()


@pytest.mark.parametrize("method", ["distgan", "ssgan", "rpgan"])
def test_the_average_has_a_half_life_of_ema_times_the_steps_so_far_and_leaves_training_alone(method):
    averaged, raw = build(method=method, ema=0.5), build(method=method, ema=0)
    expected = weights(raw.networks.generator)
    for step in range(1, 7):
        raw.train(1)
        beta = 0.5 ** (2 / step)
        expected = beta * expected + (1 - beta) * weights(raw.networks.generator)
    averaged.train(6)
    torch.testing.assert_close(weights(averaged.generator), expected)
    assert torch.equal(weights(averaged.networks), weights(raw.networks))


def test_the_average_is_what_is_scored_sampled_and_exported_and_the_raw_generator_is_scored_on_request():
    averaged, raw = build(ema=0.5), build()
    for trainer in (averaged, raw):
        trainer.train(6)
    assert averaged.evaluate_raw() == raw.evaluate() != averaged.evaluate()
    assert raw.evaluate_raw() is None
    raw.networks.generator.load_state_dict(averaged.generator.state_dict())
    assert (raw.evaluate(), raw.rescore(1)) == (averaged.evaluate(), averaged.rescore(1))
    np.testing.assert_array_equal(next(raw.sample(6, 0)), next(averaged.sample(6, 0)))
    assert torch.equal(weights(raw.export()[0]), weights(averaged.export()[0]))


@pytest.mark.parametrize("method", ["distgan", "ssgan", "rpgan"])
def test_adams_first_step_is_lr_d_long_in_d_and_lr_long_in_g(method):
    trainer = build(method=method, lr_d=0.003)
    networks = trainer.networks.discriminator, trainer.networks.generator
    before = [weights(network) for network in networks]
    trainer.train(1)
    moved = [(weights(network) - start).abs().max().item() for network, start in zip(networks, before, strict=True)]
    assert moved == pytest.approx([0.003, 0.01], rel=1e-3)
