"""SSGAN (Chen et al., 2019), whose rotation task is in `rotation.py`."""

from functools import partial

from torch import Tensor
from torch.nn import functional as F

from trainables.gan.config import GanConfig, RealFakeLoss
from trainables.gan.draws import Batch, Draws
from trainables.gan.layers import weighted_layers
from trainables.gan.methods.base import Descend, Loss, Method
from trainables.gan.networks import Networks


class SsGan(Method):
    """Spectral norm in D, and several updates of D for each of G."""

    def __init__(self, config: GanConfig, networks: Networks) -> None:
        super().__init__(config, networks)
        self.normalised = list(weighted_layers(networks.discriminator))

    def step(self, draws: Draws, descend: Descend) -> None:
        for index in range(self.config.d_steps):
            descend("discriminator", partial(self.discriminator, draws.batch(index)))
            for layer in self.normalised:
                layer.power_iteration()
        descend("generator", partial(self.generator, draws.batch(self.config.d_steps)))

    def discriminator(self, batch: Batch) -> Loss:
        (real, fake), rotation = self.critic.for_discriminator(batch, batch.real, self.networks.generator(batch.noise))
        return Loss(discriminator_loss(real, fake, self.config.loss), rotation)

    def generator(self, batch: Batch) -> Loss:
        (fake,), rotation = self.critic.for_generator(batch, self.networks.generator(batch.noise))
        return Loss(generator_loss(fake, self.config.loss), rotation)


def discriminator_loss(real: Tensor, fake: Tensor, loss: RealFakeLoss) -> Tensor:
    if loss == "log":
        return F.softplus(-real).mean() + F.softplus(fake).mean()
    return F.relu(1 - real).mean() + F.relu(1 + fake).mean()


def generator_loss(fake: Tensor, loss: RealFakeLoss) -> Tensor:
    return F.softplus(-fake).mean() if loss == "log" else -fake.mean()
