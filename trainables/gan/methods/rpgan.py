"""The relativistic pairing GAN with the R1 and R2 penalties: the loss of R3GAN (Huang et al., 2024)."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from trainables.gan.draws import Batch, Draws
from trainables.gan.methods.base import Descend, Loss, Method


class RpGan(Method):
    """D ranks each real image above a fake, and G the fake above the real. G learns from the fakes that D last saw."""

    penalises = True

    @property
    def batches(self) -> int:
        return self.config.d_steps

    def schedule(self, step: int) -> str:
        self.penalises = self.config.gamma != 0 and step % self.config.penalty_every == 0
        return "with penalty" if self.penalises else "without penalty"

    def step(self, draws: Draws, descend: Descend) -> None:
        self.networks.generator.requires_grad_()  # one pass of G serves both updates
        for index in range(self.config.d_steps):
            batch = draws.batch(index)
            fakes = self.networks.generator(batch.noise)
            descend("discriminator", partial(self.discriminator, batch, fakes.detach()))
        descend("generator", partial(self.generator, batch, fakes))

    def discriminator(self, batch: Batch, fakes: Tensor) -> Loss:
        images = [each.detach().requires_grad_(self.penalises) for each in (batch.real, fakes)]
        (real, fake), rotation = self.critic.for_discriminator(batch, *images)
        loss = pairing_loss(real, fake)
        if self.penalises:
            weight = float(self.config.gamma) / 2 * self.config.penalty_every
            loss = loss + weight * zero_centred_penalties([real, fake], images)
        return Loss(loss, rotation)

    def generator(self, batch: Batch, fakes: Tensor) -> Loss:
        (fake, real), rotation = self.critic.for_generator(batch, fakes, batch.real)
        return Loss(pairing_loss(fake, real), rotation)


def pairing_loss(higher: Tensor, lower: Tensor) -> Tensor:
    """Low where each of the (N,) logits in `higher` lies above its partner in `lower`."""
    return F.softplus(lower - higher).mean()


def zero_centred_penalties(logits: list[Tensor], images: list[Tensor]) -> Tensor:
    """R1 + R2: the mean of ‖∇ₓD(x)‖² over the reals, plus that over the fakes."""
    gradients = torch.autograd.grad([each.sum() for each in logits], images, create_graph=True)
    return torch.stack([gradient.square().sum() / len(gradient) for gradient in gradients]).sum()
