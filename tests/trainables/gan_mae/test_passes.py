"""The hand-chained gradients against plain autograd on the formulas, in float64."""

import copy

import pytest
import torch

from trainables.gan_mae.architecture import Architecture
from trainables.gan_mae.networks import GanMae, draw_visible, mask_of
from trainables.gan_mae.passes import Passes


@pytest.fixture
def case():
    torch.manual_seed(0)
    visible = draw_visible(5, 16, 4)
    return GanMae(Architecture("tiny", 8, 2)).double(), torch.randn(5, 16, 12).double(), visible, mask_of(visible, 16)


def gradients(network):
    return {name: each.grad for name, each in network.named_parameters() if each.grad is not None}


@pytest.mark.parametrize(("adversarial", "adaptive"), [(True, True), (True, False), (False, True)])
def test_generator_gradients_follow_the_formula(case, adversarial, adaptive):
    network, patches, visible, mask = case
    plain, frozen = copy.deepcopy(network), copy.deepcopy(network).requires_grad_(False)
    mean, deviation = patches.mean(2, keepdim=True), (patches.var(2, keepdim=True) + 1e-6).sqrt()
    prediction = plain.generate(patches, visible)
    reconstruction = (prediction - (patches - mean) / deviation)[mask].square().mean()
    pasted = patches.clone()
    pasted[mask] = (prediction * deviation + mean)[mask]
    original = frozen.discriminate(pasted).sigmoid()
    fooling = original[~mask].log().mean() + (1 - original[mask]).log().mean()
    last = plain.decoder.predict.weight
    norms = [torch.autograd.grad(loss, last, retain_graph=True)[0].norm() for loss in (reconstruction, fooling)]
    gamma = 0.7 * adversarial * (norms[0] / (norms[1] + 1e-6) if adaptive else 1)
    (0.5 * (reconstruction + gamma * fooling)).backward()

    losses, corrupted, _ = Passes(network, adversarial, 0.7, adaptive).generator(patches, visible, share=0.5)

    torch.testing.assert_close(gradients(network), gradients(plain))
    torch.testing.assert_close(corrupted, pasted)
    torch.testing.assert_close(losses["reconstruction_loss"], reconstruction)


def test_the_discriminators_loss_is_cross_entropy_over_all_patches(case):
    network, patches, _, mask = case
    original = network.discriminate(patches).sigmoid()
    expected = -torch.cat([original[~mask], 1 - original[mask]]).log().mean()
    torch.testing.assert_close(Passes(network).discriminator(patches, mask, 1)["discriminator_loss"], expected)


@pytest.mark.parametrize("normalise", [True, False])
def test_a_perfect_prediction_pastes_back_the_original(case, normalise):
    network, patches, visible, _ = case
    passes = Passes(network, normalise_targets=normalise)
    target = passes.corrupt(patches, visible).target
    network.generate = lambda *_: target
    assert torch.equal(target, patches) != normalise
    torch.testing.assert_close(passes.corrupt(patches, visible).patches, patches)
