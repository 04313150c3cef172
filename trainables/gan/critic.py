"""Every call of the discriminator D. It augments the images, adds those of the rotation task, and joins batches."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from trainables.gan.augment import augment
from trainables.gan.config import GanConfig
from trainables.gan.draws import Batch
from trainables.gan.networks import Logits, Networks
from trainables.gan.rotation import TURNS, View, task_of

# Up to this batch size × side² × width, joined batches still fit a CPU's cache.
_JOINED_ON_CPU = 4096


class Critic:
    """Each call gives the (N,) real/fake logits of each batch. `for_*` also give the rotation task's loss term."""

    def __init__(self, config: GanConfig, networks: Networks) -> None:
        self.config = config
        self.discriminator = networks.discriminator
        self.task = task_of(config)
        self.fits_cache = config.batch_size * networks.side**2 * config.width <= _JOINED_ON_CPU

    def for_discriminator(
        self, batch: Batch, real: Tensor, fake: Tensor, *others: Tensor
    ) -> tuple[list[Tensor], Tensor | None]:
        images = [self._augmented(batch, each) for each in (real, fake, *others)]
        views = self.task.discriminator_views(images[0], images[1], batch.turns, batch.picks)
        logits, classes = self._judge(images, views)
        return logits, self.task.discriminator_term(classes, batch.turns, batch.picks)

    def for_generator(
        self, batch: Batch, fake: Tensor, real: Tensor | None = None
    ) -> tuple[list[Tensor], Tensor | None]:
        """The logits of `fake`, and of `real` if it is given. Otherwise the task uses the real images of `batch`."""
        images = [self._augmented(batch, each) for each in (fake, real) if each is not None]
        if self.config.task == "none" or self.config.lambda_g == 0:
            logits, _ = self._judge(images, [])
            return logits, None
        reals = self._augmented(batch, batch.real) if real is None else images[1]
        logits, classes = self._judge(images, self.task.generator_views(reals, images[0], batch.turns))
        return logits, self.task.generator_term(classes, batch.turns)

    def logits(self, batch: Batch, images: Tensor) -> Tensor:
        (logits,), _ = self._judge([self._augmented(batch, images)], [])
        return logits

    def features(self, *batches: Tensor) -> list[Tensor]:
        """f(x) of each batch. These are not real/fake decisions, so the images are not augmented."""
        return self.passes(self.discriminator.features, batches)

    def passes(self, network: Callable[[Tensor], Tensor], batches: Sequence[Tensor]) -> list[Tensor]:
        """A network's output on each batch."""
        return [output for (output,) in self._run(lambda joined: [network(joined)], batches)]

    def _run(self, network: Callable[[Tensor], Sequence[Tensor]], batches: Sequence[Tensor]) -> list[Sequence[Tensor]]:
        """Like `passes`, for a network with several outputs."""
        outputs: dict[int, Sequence[Tensor]] = {}
        for group in self._groups(batches):
            members = [batches[index] for index in group]
            if len(members) == 1:
                outputs[group[0]] = network(members[0])
                continue
            sizes = [len(member) for member in members]
            parts = [output.split(sizes) for output in network(torch.cat(members))]
            outputs |= zip(group, zip(*parts, strict=True), strict=True)
        return [outputs[index] for index in range(len(batches))]

    def _groups(self, batches: Sequence[Tensor]) -> list[list[int]]:
        """Which batches share a call. Those without a gradient are joined separately, to skip their backward pass."""
        if batches[0].is_cpu and not self.fits_cache:
            return [[index] for index in range(len(batches))]
        groups: dict[bool, list[int]] = {}
        for index, images in enumerate(batches):
            groups.setdefault(images.requires_grad, []).append(index)
        return list(groups.values())

    def _augmented(self, batch: Batch, images: Tensor) -> Tensor:
        return augment(images, batch.shifts) if self.config.augment else images

    def _judge(self, images: list[Tensor], views: list[View]) -> tuple[list[Tensor], list[Tensor]]:
        """The real/fake logits of `images`, and the class logits of `views`."""
        if not views:
            return self.passes(self.discriminator.real_logits, images), []
        places = {id(upright): place for place, upright in enumerate(images)}
        # The first quarter of a view is not rotated. Without batch norm, the upright batch gives the same logits.
        quarter = 0 if self.discriminator.has_batch_norm else len(images[0]) // TURNS
        known = [quarter if id(view.upright) in places else 0 for view in views]
        unseen = [view.images[count:] for view, count in zip(views, known, strict=True)]
        outputs = [Logits(*output) for output in self._run(self.discriminator, [*images, *unseen])]
        upright, rotated = outputs[: len(images)], outputs[len(images) :]
        classes = []
        for view, count, rest in zip(views, known, rotated, strict=True):
            if count:
                reused = upright[places[id(view.upright)]].classes[:count]
                classes.append(torch.cat([reused, rest.classes]))
            else:
                classes.append(rest.classes)
        return [logits.real for logits in upright], classes
