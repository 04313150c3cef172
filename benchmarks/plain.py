"""The GAN's step as one would first write it, which the fast one is timed against and held to.

fp32, the layers as the tables give them, one pass per batch, stock Adam. Constants are computed without gradients.
"""

import torch
from torch import Tensor

from trainables.gan import GanConfig, losses, schedules
from trainables.gan.draws import Batch, Draws, released_mixture, rotate
from trainables.gan.layers import weighted_layers
from trainables.gan.networks import Networks
from trainables.gan.trainer import GanTrainer


def encoder_loss(config: GanConfig, networks: Networks, batch: Batch) -> Tensor:
    features = networks.discriminator.features
    with torch.no_grad():
        real, fake = features(batch.real), features(networks.generator(batch.noise))
    code = networks.encoder(batch.real)
    return losses.encoder_loss(real, features(networks.generator(code)), fake, code, batch.noise, config.lambda_r)


def discriminator_loss(config: GanConfig, networks: Networks, batch: Batch, rebuilt_weight: float) -> Tensor:
    judge = networks.discriminator
    with torch.no_grad():
        fakes = networks.generator(batch.noise)
    real, fake = judge(batch.real).real, judge(fakes).real
    if config.method == "ssgan":
        loss = losses.ssgan_discriminator_loss(real, fake, config.loss)
    else:
        with torch.no_grad():
            rebuilt = networks.generator(networks.encoder(batch.real))
        mix = batch.mix.view(-1, 1, 1, 1)
        between = ((1 - mix) * batch.real + mix * fakes).requires_grad_()
        penalty = config.lambda_p * losses.gradient_penalty(judge(between).real, between)
        loss = losses.distgan_discriminator_loss(real, judge(rebuilt).real, fake, penalty, rebuilt_weight, config.loss)

    if config.task == "none":
        return loss
    if config.task == "ss":
        task = losses.rotation_loss(_classes(networks, batch.real, batch), batch.turns)
    elif config.task_form == "release":
        mixture, classes = released_mixture(batch.real, fakes, batch.picks)
        task = losses.rotation_loss(judge(mixture).classes, classes)
    else:
        turned = _classes(networks, batch.real, batch), _classes(networks, fakes, batch)
        task = losses.multiclass_classifier_loss(*turned, batch.turns)
    return loss + config.lambda_d * task


def generator_loss(config: GanConfig, networks: Networks, batch: Batch) -> Tensor:
    fakes = networks.generator(batch.noise)
    fake = networks.discriminator(fakes).real
    if config.method == "ssgan":
        loss = losses.ssgan_generator_loss(fake, config.loss)
    else:
        with torch.no_grad():
            real = networks.discriminator(batch.real).real
        loss = losses.distgan_generator_loss(real, fake)

    if config.task == "none":
        return loss
    turned_fake = _classes(networks, fakes, batch)
    if config.task == "ss" and config.task_form == "paper":
        return loss + config.lambda_g * losses.rotation_loss(turned_fake, batch.turns)
    with torch.no_grad():
        turned_real = _classes(networks, batch.real, batch)
    match = losses.multiclass_generator_loss if config.task_form == "paper" else losses.released_generator_loss
    return loss + config.lambda_g * match(turned_real, turned_fake, batch.turns)


def _classes(networks: Networks, images: Tensor, batch: Batch) -> Tensor:
    classes: Tensor = networks.discriminator(rotate(images, batch.turns).contiguous()).classes
    return classes


class PlainTrainer(GanTrainer):
    """Starts from the same weights and draws the same batches as the product's trainer. It reports no losses."""

    def __init__(self, config: GanConfig, device: str) -> None:
        super().__init__(config, device)
        self.draws = Draws(config, torch.from_numpy(self.evaluation.images.pixels).to(device))
        self.optimisers = {
            name: torch.optim.Adam(network.parameters(), config.lr, (config.beta1, config.beta2))
            for name, network in self.networks.named_children()
            if list(network.parameters())
        }

    def train(self, steps: int) -> dict[str, float]:
        config, networks = self.config, self.networks
        for _ in range(steps):
            self.draws.move_to(self.step)
            if config.method == "distgan":
                self._descend("encoder", encoder_loss(config, networks, self._batch(-1)))
            weight = schedules.rebuilt_weight(config, self.step)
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
        optimiser.param_groups[0]["lr"] = schedules.learning_rate(self.config, self.step)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
