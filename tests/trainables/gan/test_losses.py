"""Each loss against a value worked out from its equation."""

from math import log, sqrt

import pytest
import torch

from trainables.gan import losses

TURNS = torch.tensor([0, 3])
# Log-probabilities of five classes, shifted, as logits need not be normalised.
REAL = torch.tensor([[0.5, 0.1, 0.1, 0.1, 0.2], [0.1, 0.1, 0.3, 0.4, 0.1]]).log() + 3
FAKE = torch.tensor([[0.2, 0.1, 0.1, 0.2, 0.4], [0.1, 0.1, 0.2, 0.1, 0.5]]).log() - 1


def logits(*probabilities):
    return torch.tensor(probabilities).logit()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (losses.rotation_loss(REAL, TURNS), -(log(0.5) + log(0.4)) / 2),
        (losses.multiclass_classifier_loss(REAL, FAKE, TURNS), -(log(0.5) + log(0.4) + log(0.4) + log(0.5)) / 2),
        (losses.multiclass_value(FAKE, TURNS), (log(0.2 / 0.4) + log(0.1 / 0.5)) / 2),
        (losses.multiclass_generator_loss(REAL, FAKE, TURNS), (log(2.5) + log(4) - log(0.5) - log(0.2)) / 2),
        (losses.released_generator_loss(FAKE, REAL, TURNS), (log(0.5 / 0.2) + log(0.4 / 0.1)) / 2),
        (losses.distgan_generator_loss(logits(0.2, 0.4), logits(0.9, 0.7)), 0.5),
        (
            losses.distgan_discriminator_loss(logits(0.8), logits(0.6), logits(0.3), torch.tensor(0.25), 0.05, "log"),
            -0.95 * log(0.8) - 0.05 * log(0.6) - log(0.7) + 0.25,
        ),
        (
            losses.distgan_discriminator_loss(logits(0.8), logits(0.6), logits(0.3), torch.tensor(0.25), 0.05, "hinge"),
            0.95 * 0.2 + 0.05 * 0.4 + 1.3 - 0.25,
        ),
        (losses.ssgan_discriminator_loss(torch.tensor([2, 0.5]), torch.tensor([-3, 0.5]), "hinge"), 0.25 + 0.75),
        (losses.ssgan_discriminator_loss(logits(0.8), logits(0.3), "log"), -log(0.8) - log(0.7)),
        (losses.ssgan_generator_loss(torch.tensor([-3, 0.5]), "hinge"), 1.25),
        (losses.ssgan_generator_loss(logits(0.3), "log"), -log(0.3)),
    ],
)
def test_the_loss_has_its_equations_value(value, expected):
    assert value.item() == pytest.approx(expected, rel=1e-5)


def test_the_encoders_loss_is_reconstruction_plus_the_distance_constraint():
    real, rebuilt, fake = (torch.full((3, 512), value) for value in (1.0, 4.0, 2.0))
    code, noise = torch.full((3, 128), 0.5), torch.full((3, 128), -0.5)
    expected = 3**2 + 2 * (2 - sqrt(128 / 512) * 1) ** 2
    assert losses.encoder_loss(real, rebuilt, fake, code, noise, 2).item() == pytest.approx(expected)


def test_the_penalty_is_on_each_images_root_mean_square_gradient():
    images = torch.zeros(2, 1, 2, 2, requires_grad=True)
    slopes = torch.tensor([[3.0, 4, 0, 0], [0, 0, 0, 0]], requires_grad=True)
    penalty = losses.gradient_penalty((images.flatten(1) * slopes).sum(dim=1), images)
    assert penalty.item() == pytest.approx(((2.5 - 1) ** 2 + 1) / 2)
    penalty.backward()
    assert slopes.grad.isfinite().all()  # also where the slope is 0
