"""The losses of the E, D and G updates on one batch, with no pass that the result does not need."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from trainables.gan import losses
from trainables.gan.config import GanConfig
from trainables.gan.draws import Batch, released_mixture, rotate
from trainables.gan.networks import TURNS, Networks, Verdict

# The loss to descend, and its parts by name.
Outcome = tuple[Tensor, dict[str, Tensor]]

# Up to this batch size × side² × width, joined batches still fit a CPU's cache.
_JOINED_ON_CPU = 4096


class Updates:
    """Takes accelerated networks. Each method expects that only the network it updates requires gradients."""

    def __init__(self, config: GanConfig, networks: Networks) -> None:
        self.config = config
        self.networks = networks

    def encoder(self, batch: Batch) -> Outcome:
        encode, generate, features = (
            self.networks.encoder,
            self.networks.generator,
            self.networks.discriminator.features,
        )
        (real,), (fake,) = self._passes(lambda x: [features(x)], [batch.real, generate(batch.noise)])
        code = encode(batch.real)
        loss = losses.encoder_loss(real, features(generate(code)), fake, code, batch.noise, self.config.lambda_r)
        return loss, {"loss_e": loss}

    def discriminator(self, batch: Batch, rebuilt_weight: Tensor | None) -> Outcome:
        """`rebuilt_weight` is None where reconstructions have no weight."""
        config, networks = self.config, self.networks
        codes = [batch.noise] if rebuilt_weight is None else [batch.noise, networks.encoder(batch.real)]
        images = [batch.real, *(made for (made,) in self._passes(lambda z: [networks.generator(z)], codes))]
        fakes = images[1]

        task = None
        if config.task == "ms" and config.task_form == "release":
            mixture, classes = released_mixture(batch.real, fakes, batch.picks)
            *verdicts, mixed = self._judge([*images, mixture])
            task = losses.rotation_loss(mixed.classes, classes)
        else:
            verdicts, turned = self._judge_turned(images, {"none": 0, "ss": 1, "ms": 2}[config.task], batch.turns)
            if config.task == "ms":
                task = losses.multiclass_classifier_loss(turned[0], turned[1], batch.turns)
            elif config.task == "ss":
                task = losses.rotation_loss(turned[0], batch.turns)

        real, fake = verdicts[0].real, verdicts[1].real
        if config.method == "ssgan":
            loss = losses.ssgan_discriminator_loss(real, fake, config.loss)
        else:
            between = torch.lerp(batch.real, fakes, batch.mix.view(-1, 1, 1, 1)).requires_grad_()
            penalty = config.lambda_p * losses.gradient_penalty(networks.discriminator(between).real, between)
            rebuilt, weight = (real, 0.0) if rebuilt_weight is None else (verdicts[2].real, rebuilt_weight)
            loss = losses.distgan_discriminator_loss(real, rebuilt, fake, penalty, weight, config.loss)
        return _outcome("d", loss, task, config.lambda_d)

    def generator(self, batch: Batch) -> Outcome:
        config, turns = self.config, batch.turns
        has_task = config.task != "none" and config.lambda_g > 0
        matches_reals = has_task and (config.task == "ms" or config.task_form == "release")
        (fake,), turned_fake = self._judge_turned([self.networks.generator(batch.noise)], int(has_task), turns)

        # Reals need no backward pass, so they do not join the fakes.
        if config.method == "distgan":
            (real,), turned_real = self._judge_turned([batch.real], int(matches_reals), turns)
            loss = losses.distgan_generator_loss(real.real, fake.real)
        else:
            turned_real = [self.networks.discriminator(rotate(batch.real, turns)).classes] if matches_reals else []
            loss = losses.ssgan_generator_loss(fake.real, config.loss)

        task = None
        if matches_reals:
            match = losses.multiclass_generator_loss if config.task_form == "paper" else losses.released_generator_loss
            task = match(turned_real[0], turned_fake[0], turns)
        elif has_task:
            task = losses.rotation_loss(turned_fake[0], turns)
        return _outcome("g", loss, task, config.lambda_g)

    def _judge_turned(self, images: Sequence[Tensor], count: int, turns: Tensor) -> tuple[list[Verdict], list[Tensor]]:
        """D's verdicts on the batches, and its class logits on the first `count` of them, rotated."""
        # Without batch norm, the quarter that is turned by 0 needs no second pass.
        seen = 0 if self.networks.discriminator.has_batch_norm else len(turns) // TURNS
        verdicts = self._judge([*images, *(rotate(batch[seen:], turns[seen:]) for batch in images[:count])])
        upright, turned = verdicts[: len(images)], verdicts[len(images) :]
        return upright, [torch.cat([a.classes[:seen], b.classes]) for a, b in zip(upright, turned, strict=False)]

    def _judge(self, images: Sequence[Tensor]) -> list[Verdict]:
        return [Verdict(*outputs) for outputs in self._passes(self.networks.discriminator, images)]

    def _passes(
        self, network: Callable[[Tensor], Sequence[Tensor]], batches: Sequence[Tensor]
    ) -> list[Sequence[Tensor]]:
        """The network's outputs on each batch; from a single call where that is faster."""
        load = self.config.batch_size * self.networks.side**2 * self.config.width
        if len(batches) == 1 or (batches[0].is_cpu and load > _JOINED_ON_CPU):
            return [network(batch) for batch in batches]
        sizes = [len(batch) for batch in batches]
        return list(zip(*(output.split(sizes) for output in network(torch.cat(list(batches)))), strict=True))


def _outcome(network: str, loss: Tensor, task: Tensor | None, weight: float) -> Outcome:
    if task is None:
        return loss, {f"loss_{network}": loss}
    return loss + weight * task, {f"loss_{network}": loss, f"rotation_{network}": task}
