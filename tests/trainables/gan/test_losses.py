"""Each loss against a value worked out from its equation."""

from math import log, sqrt

import pytest
import torch

from trainables.gan import rotation
from trainables.gan.methods import distgan, rpgan, ssgan

TURNS = torch.tensor([0, 3])
# Log-probabilities of five classes, shifted, as logits need not be normalised.
REAL = torch.tensor([[0.5, 0.1, 0.1, 0.1, 0.2], [0.1, 0.1, 0.3, 0.4, 0.1]]).log() + 3
FAKE = torch.tensor([[0.2, 0.1, 0.1, 0.2, 0.4], [0.1, 0.1, 0.2, 0.1, 0.5]]).log() - 1


def logits(*probabilities):
    return torch.tensor(probabilities).logit()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (rotation.rotation_loss(REAL, TURNS), -(log(0.5) + log(0.4)) / 2),
        (rotation.multiclass_classifier_loss(REAL, FAKE, TURNS), -(log(0.5) + log(0.4) + log(0.4) + log(0.5)) / 2),
        (rotation.multiclass_value(FAKE, TURNS), (log(0.2 / 0.4) + log(0.1 / 0.5)) / 2),
        (rotation.multiclass_generator_loss(REAL, FAKE, TURNS), (log(2.5) + log(4) - log(0.5) - log(0.2)) / 2),
        (rotation.released_generator_loss(FAKE, REAL, TURNS), (log(0.5 / 0.2) + log(0.4 / 0.1)) / 2),
        (distgan.generator_loss(logits(0.2, 0.4), logits(0.9, 0.7)), 0.5),
        (
            distgan.discriminator_loss(logits(0.8), logits(0.6), logits(0.3), torch.tensor(0.25), 0.05, "log"),
            -0.95 * log(0.8) - 0.05 * log(0.6) - log(0.7) + 0.25,
        ),
        (
            distgan.discriminator_loss(logits(0.8), logits(0.6), logits(0.3), torch.tensor(0.25), 0.05, "hinge"),
            0.95 * 0.2 + 0.05 * 0.4 + 1.3 - 0.25,
        ),
        (ssgan.discriminator_loss(torch.tensor([2, 0.5]), torch.tensor([-3, 0.5]), "hinge"), 0.25 + 0.75),
        (ssgan.discriminator_loss(logits(0.8), logits(0.3), "log"), -log(0.8) - log(0.7)),
        (ssgan.generator_loss(torch.tensor([-3, 0.5]), "hinge"), 1.25),
        (ssgan.generator_loss(logits(0.3), "log"), -log(0.3)),
        (rpgan.pairing_loss(torch.tensor([log(3), 5]), torch.tensor([0.0, 5])), (log(4 / 3) + log(2)) / 2),
    ],
)
def test_the_loss_has_its_equations_value(value, expected):
    assert value.item() == pytest.approx(expected, rel=1e-5)


def test_the_encoders_loss_is_reconstruction_plus_the_distance_constraint():
    real, rebuilt, fake = (torch.full((3, 512), value) for value in (1.0, 4.0, 2.0))
    code, noise = torch.full((3, 128), 0.5), torch.full((3, 128), -0.5)
    expected = 3**2 + 2 * (2 - sqrt(128 / 512) * 1) ** 2
    assert distgan.encoder_loss(real, rebuilt, fake, code, noise, 2).item() == pytest.approx(expected)


def test_the_penalty_is_on_each_images_root_mean_square_gradient():
    images = torch.zeros(2, 1, 2, 2, requires_grad=True)
    slopes = torch.tensor([[3.0, 4, 0, 0], [0, 0, 0, 0]], requires_grad=True)
    penalty = distgan.gradient_penalty((images.flatten(1) * slopes).sum(dim=1), images)
    assert penalty.item() == pytest.approx(((2.5 - 1) ** 2 + 1) / 2)
    penalty.backward()
    assert slopes.grad.isfinite().all()  # also where the slope is 0


def test_r1_and_r2_are_each_the_mean_squared_gradient_norm():
    real, fake = torch.zeros(2, 2, 1, 2, 2).unbind()
    images = [real.requires_grad_(), fake.requires_grad_()]
    slopes = torch.tensor([[3.0, 4, 0, 0], [1, 0, 0, 0]]), torch.tensor([[0.0, 0, 2, 0], [0, 0, 0, 0]])
    logits = [(each.flatten(1) * slope).sum(dim=1) for each, slope in zip(images, slopes, strict=True)]
    assert rpgan.zero_centred_penalties(logits, images).item() == pytest.approx((25 + 1) / 2 + 4 / 2)
