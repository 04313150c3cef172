"""A straightforward implementation of the GAN's step: the reference for the fast one's speed and results.

It uses fp32, the layers as in the paper's tables, one pass per batch, and stock Adam. Constants are computed without
gradients.
"""

import torch
from torch import Tensor

from trainables.gan import GanConfig, rotation
from trainables.gan.augment import augment
from trainables.gan.draws import Batch, Draws
from trainables.gan.layers import weighted_layers
from trainables.gan.loop import METHODS
from trainables.gan.methods import distgan, rpgan, ssgan
from trainables.gan.networks import Networks
from trainables.gan.trainer import GanTrainer


def encoder_loss(config: GanConfig, networks: Networks, batch: Batch) -> Tensor:
    features = networks.discriminator.features
    with torch.no_grad():
        real, fake = features(batch.real), features(networks.generator(batch.noise))
    code = networks.encoder(batch.real)
    return distgan.encoder_loss(real, features(networks.generator(code)), fake, code, batch.noise, config.lambda_r)


def discriminator_loss(config: GanConfig, networks: Networks, batch: Batch, reconstruction_weight: float) -> Tensor:
    """RpGAN's is that of a step with the penalties."""
    with torch.no_grad():
        fakes = networks.generator(batch.noise)
    reals, fakes = (images.detach().requires_grad_(config.method == "rpgan") for images in (batch.real, fakes))
    real, fake = _logits(config, networks, reals, batch), _logits(config, networks, fakes, batch)
    if config.method == "ssgan":
        loss = ssgan.discriminator_loss(real, fake, config.loss)
    elif config.method == "rpgan":
        penalties = rpgan.zero_centred_penalties([real], [reals]) + rpgan.zero_centred_penalties([fake], [fakes])
        loss = rpgan.pairing_loss(real, fake) + config.penalty_every * float(config.gamma) / 2 * penalties
    else:
        with torch.no_grad():
            reconstructions = networks.generator(networks.encoder(reals))
        mix = batch.mix.view(-1, 1, 1, 1)
        between = ((1 - mix) * reals + mix * fakes).requires_grad_()
        penalty = config.lambda_p * distgan.gradient_penalty(_logits(config, networks, between, batch), between)
        reconstructed = _logits(config, networks, reconstructions, batch)
        loss = distgan.discriminator_loss(real, reconstructed, fake, penalty, reconstruction_weight, config.loss)

    if config.task == "none":
        return loss
    reals, fakes = _seen(config, reals, batch), _seen(config, fakes, batch)
    if config.task == "ss":
        task = rotation.rotation_loss(_classes(networks, reals, batch), batch.turns)
    elif config.task_form == "release":
        mixture = rotation.released_mixture(reals, fakes, batch.picks)
        task = rotation.rotation_loss(networks.discriminator(mixture).classes, batch.picks // len(reals))
    else:
        turned = _classes(networks, reals, batch), _classes(networks, fakes, batch)
        task = rotation.multiclass_classifier_loss(*turned, batch.turns)
    return loss + config.lambda_d * task


def generator_loss(config: GanConfig, networks: Networks, batch: Batch) -> Tensor:
    fakes = networks.generator(batch.noise)
    fake = _logits(config, networks, fakes, batch)
    if config.method == "ssgan":
        loss = ssgan.generator_loss(fake, config.loss)
    else:
        with torch.no_grad():
            real = _logits(config, networks, batch.real, batch)
        loss = rpgan.pairing_loss(fake, real) if config.method == "rpgan" else distgan.generator_loss(real, fake)

    if config.task == "none":
        return loss
    turned_fake = _classes(networks, _seen(config, fakes, batch), batch)
    if config.task == "ss" and config.task_form == "paper":
        return loss + config.lambda_g * rotation.rotation_loss(turned_fake, batch.turns)
    with torch.no_grad():
        turned_real = _classes(networks, _seen(config, batch.real, batch), batch)
    match = rotation.multiclass_generator_loss if config.task_form == "paper" else rotation.released_generator_loss
    return loss + config.lambda_g * match(turned_real, turned_fake, batch.turns)


def _seen(config: GanConfig, images: Tensor, batch: Batch) -> Tensor:
    return augment(images, batch.shifts) if config.augment else images


def _logits(config: GanConfig, networks: Networks, images: Tensor, batch: Batch) -> Tensor:
    logits: Tensor = networks.discriminator(_seen(config, images, batch)).real
    return logits


def _classes(networks: Networks, images: Tensor, batch: Batch) -> Tensor:
    classes: Tensor = networks.discriminator(rotation.rotate(images, batch.turns).contiguous()).classes
    return classes


class PlainTrainer(GanTrainer):
    """Dist-GAN or SSGAN, with the product's weights, batches and schedules. It reports no losses."""

    def __init__(self, config: GanConfig, device: str) -> None:
        super().__init__(config, device)
        self.method = METHODS[config.method](config, self.networks)
        self.draws = Draws(config, torch.from_numpy(self.evaluator.images.pixels), self.method.batches, device)
        self.optimisers = {
            name: torch.optim.Adam(network.parameters(), config.lr, (config.beta1, config.beta2))
            for name, network in self.networks.named_children()
            if list(network.parameters())
        }

    def train(self, steps: int) -> dict[str, float]:
        config, networks = self.config, self.networks
        for _ in range(steps):
            self.draws.move_to(self.step)
            weight = 0.0
            if config.method == "distgan":
                self._descend("encoder", encoder_loss(config, networks, self._batch(-1)))
                weight = distgan.reconstruction_weight(config, self.step)
            for index in range(config.d_steps):
                self._descend("discriminator", discriminator_loss(config, networks, self._batch(index), weight))
                for layer in weighted_layers(networks):
                    layer.power_iteration()
            self._descend("generator", generator_loss(config, networks, self._batch(config.d_steps)))
            self.step += 1
        return {}

    def _batch(self, update: int) -> Batch:
        batch = self.draws.batch(update)
        return batch._replace(real=batch.real.contiguous())

    def _descend(self, name: str, loss: Tensor) -> None:
        optimiser = self.optimisers[name]
        optimiser.param_groups[0]["lr"] = self.config.lr * self.method.lr_factor(self.step)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
