"""Dist-GAN (Tran, Bui and Cheung, 2018), as in the code released with the rotation tasks."""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from trainables.gan.config import GanConfig, RealFakeLoss
from trainables.gan.draws import Batch, Draws
from trainables.gan.methods.base import Descend, Loss, Method
from trainables.gan.networks import Networks


class DistGan(Method):
    """An encoder E learns to invert G, and D counts the reconstructions G(E(x)) as real."""

    def __init__(self, config: GanConfig, networks: Networks) -> None:
        super().__init__(config, networks)
        self.reconstructs = True
        # A tensor, so that a captured CUDA graph sees it change.
        self.reconstruction_weight = next(networks.parameters()).new_zeros(())

    @property
    def batches(self) -> int:
        return self.config.d_steps + 2

    def lr_factor(self, step: int) -> float:
        if self.config.architecture == "resnet":
            return min(0.5, max(0.0, 1 - step / self.config.steps))
        return 1.0

    def schedule(self, step: int) -> str:
        weight = reconstruction_weight(self.config, step)
        self.reconstruction_weight.fill_(weight)
        self.reconstructs = weight > 0  # or else the encoder affects nothing
        return "with encoder" if self.reconstructs else "without encoder"

    def step(self, draws: Draws, descend: Descend) -> None:
        if self.reconstructs:
            descend("encoder", partial(self.encoder, draws.batch(-1)))
        for index in range(self.config.d_steps):
            descend("discriminator", partial(self.discriminator, draws.batch(index)))
        descend("generator", partial(self.generator, draws.batch(self.config.d_steps)))

    def encoder(self, batch: Batch) -> Loss:
        generate = self.networks.generator
        real, fake = self.critic.features(batch.real, generate(batch.noise))
        code = self.networks.encoder(batch.real)
        (reconstructed,) = self.critic.features(generate(code))
        return Loss(encoder_loss(real, reconstructed, fake, code, batch.noise, self.config.lambda_r))

    def discriminator(self, batch: Batch) -> Loss:
        codes = [batch.noise, self.networks.encoder(batch.real)] if self.reconstructs else [batch.noise]
        fakes, *reconstructions = self.critic.passes(self.networks.generator, codes)
        (real, fake, *others), rotation = self.critic.for_discriminator(batch, batch.real, fakes, *reconstructions)
        reconstructed = others[0] if self.reconstructs else real

        between = torch.lerp(batch.real, fakes, batch.mix.view(-1, 1, 1, 1)).requires_grad_()
        penalty = self.config.lambda_p * gradient_penalty(self.critic.logits(batch, between), between)
        loss = discriminator_loss(real, reconstructed, fake, penalty, self.reconstruction_weight, self.config.loss)
        return Loss(loss, rotation)

    def generator(self, batch: Batch) -> Loss:
        (fake, real), rotation = self.critic.for_generator(batch, self.networks.generator(batch.noise), batch.real)
        return Loss(generator_loss(real, fake), rotation)


def reconstruction_weight(config: GanConfig, step: int) -> float:
    """The reconstructions' share among D's reals. With the hinge it falls to 0 between 50% and 75% of training."""
    if config.loss == "log":
        return 0.05
    return 0.05 * min(1.0, max(0.0, 3 - 4 * step / config.steps))


def encoder_loss(
    real: Tensor, reconstructed: Tensor, fake: Tensor, code: Tensor, noise: Tensor, lambda_r: float
) -> Tensor:
    """The auto-encoder's loss with its distance constraint.

    real, reconstructed, fake: (N, F) features f(x), f(G(E(x))), f(G(z)). code, noise: (N, 128) E(x) and z.
    """
    lambda_w = math.sqrt(code.shape[1] / real.shape[1])
    distance = (reconstructed - fake).mean() - lambda_w * (code - noise).mean()
    return F.mse_loss(reconstructed, real) + lambda_r * distance.square()


def gradient_penalty(logits: Tensor, images: Tensor) -> Tensor:
    """P: how far the root mean square of each logit's gradient, with respect to the images, is from 1."""
    (gradient,) = torch.autograd.grad(logits.sum(), images, create_graph=True)
    rms: Tensor = torch.linalg.vector_norm(gradient, dim=(1, 2, 3)) / math.sqrt(gradient[0].numel())
    return (rms - 1).square().mean()


def discriminator_loss(
    real: Tensor, reconstructed: Tensor, fake: Tensor, penalty: Tensor, weight: Tensor | float, loss: RealFakeLoss
) -> Tensor:
    """Reconstructions count as real, with `weight`. `penalty` is λp · P; the others are (N,) logits."""
    if loss == "log":
        on_real, on_reconstructed = F.softplus(-real).mean(), F.softplus(-reconstructed).mean()
        rest = F.softplus(fake).mean() + penalty
    else:
        # As released: a hinge on sigmoids never reaches its corner, and the penalty is subtracted.
        on_real, on_reconstructed = 1 - real.sigmoid().mean(), 1 - reconstructed.sigmoid().mean()
        rest = 1 + fake.sigmoid().mean() - penalty
    return on_real + weight * (on_reconstructed - on_real) + rest


def generator_loss(real: Tensor, fake: Tensor) -> Tensor:
    return (real.sigmoid().mean() - fake.sigmoid().mean()).abs()
