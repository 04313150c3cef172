"""The losses, as functions of what the networks put out. Equation numbers are those of the paper's appendix."""

import math
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from trainables.gan.networks import TURNS

Loss = Literal["log", "hinge"]


def rotation_loss(logits: Tensor, turns: Tensor) -> Tensor:
    """−Ψ of Eq. 12 on rotated reals, and −Φ of Eq. 15 on rotated fakes.

    logits: (N, K) or (N, K + 1). turns: (N,) classes.
    """
    return F.cross_entropy(logits, turns)


def multiclass_classifier_loss(real: Tensor, fake: Tensor, turns: Tensor) -> Tensor:
    """−Ψ⁺ of Eq. 17: a rotated real belongs to its rotation's class, and a rotated fake to class K + 1."""
    return rotation_loss(real, turns) - fake.log_softmax(dim=1)[:, TURNS].mean()


def multiclass_value(logits: Tensor, turns: Tensor) -> Tensor:
    """Φ⁺ of Eq. 23: the mean of log C_k − log C_{K+1}, in which the softmax's denominator cancels."""
    return (logits.gather(1, turns[:, None]).squeeze(1) - logits[:, TURNS]).mean()


def multiclass_generator_loss(real: Tensor, fake: Tensor, turns: Tensor) -> Tensor:
    """Eq. 34: the classifier should do the same on rotated fakes as on reals with the same rotations."""
    return (multiclass_value(fake, turns) - multiclass_value(real, turns)).abs()


def released_generator_loss(real: Tensor, fake: Tensor, turns: Tensor) -> Tensor:
    """The released code's Eq. 34, for both tasks: without the K + 1 part."""
    return (rotation_loss(fake, turns) - rotation_loss(real, turns)).abs()


def encoder_loss(real: Tensor, rebuilt: Tensor, fake: Tensor, code: Tensor, noise: Tensor, lambda_r: float) -> Tensor:
    """Dist-GAN's auto-encoder loss with its distance constraint.

    real, rebuilt, fake: (N, F) features f(x), f(G(E(x))), f(G(z)). code, noise: (N, 128) E(x) and z.
    """
    lambda_w = math.sqrt(code.shape[1] / real.shape[1])
    distance = (rebuilt - fake).mean() - lambda_w * (code - noise).mean()
    return F.mse_loss(rebuilt, real) + lambda_r * distance.square()


def gradient_penalty(logits: Tensor, images: Tensor) -> Tensor:
    """P: how far the root mean square of each logit's gradient, with respect to the images, is from 1."""
    (gradient,) = torch.autograd.grad(logits.sum(), images, create_graph=True)
    rms: Tensor = torch.linalg.vector_norm(gradient, dim=(1, 2, 3)) / math.sqrt(gradient[0].numel())
    return (rms - 1).square().mean()


def distgan_discriminator_loss(
    real: Tensor, rebuilt: Tensor, fake: Tensor, penalty: Tensor, rebuilt_weight: Tensor | float, loss: Loss
) -> Tensor:
    """Reconstructions count as real. `penalty` is λp · P; the others are (N,) logits."""
    if loss == "log":
        as_real = F.softplus(-real).mean(), F.softplus(-rebuilt).mean()
        rest = F.softplus(fake).mean() + penalty
    else:
        # As released: a hinge on sigmoids never reaches its corner, and the penalty is subtracted.
        as_real = 1 - real.sigmoid().mean(), 1 - rebuilt.sigmoid().mean()
        rest = 1 + fake.sigmoid().mean() - penalty
    return as_real[0] + rebuilt_weight * (as_real[1] - as_real[0]) + rest


def distgan_generator_loss(real: Tensor, fake: Tensor) -> Tensor:
    return (real.sigmoid().mean() - fake.sigmoid().mean()).abs()


def ssgan_discriminator_loss(real: Tensor, fake: Tensor, loss: Loss) -> Tensor:
    if loss == "log":
        return F.softplus(-real).mean() + F.softplus(fake).mean()
    return F.relu(1 - real).mean() + F.relu(1 + fake).mean()


def ssgan_generator_loss(fake: Tensor, loss: Loss) -> Tensor:
    return F.softplus(-fake).mean() if loss == "log" else -fake.mean()
