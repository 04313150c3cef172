"""The rotation tasks, which add a term to any method's losses. Equation numbers are those of the paper's appendix."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from trainables.gan.config import GanConfig
from trainables.gan.layers import gather_pixels

TURNS = 4


class View(NamedTuple):
    """Images for the classifier C."""

    images: Tensor
    upright: Tensor | None = None  # the batch of which `images` are the rotations, in the same order


class Task:
    """The base class, which is also `task: none`.

    A task lists the images for the classifier C (its views), and computes a loss term from C's logits on them. The loop
    multiplies that term by λ.
    """

    classes = TURNS

    def discriminator_views(self, real: Tensor, fake: Tensor, turns: Tensor, picks: Tensor) -> list[View]:
        return []

    def discriminator_term(self, logits: list[Tensor], turns: Tensor, picks: Tensor) -> Tensor | None:
        return None

    def generator_views(self, real: Tensor, fake: Tensor, turns: Tensor) -> list[View]:
        return []

    def generator_term(self, logits: list[Tensor], turns: Tensor) -> Tensor | None:
        return None


class SelfSupervised(Task):
    """SS: C learns the rotation of real images, and G makes images whose rotation C can tell."""

    def discriminator_views(self, real: Tensor, fake: Tensor, turns: Tensor, picks: Tensor) -> list[View]:
        return _rotated(turns, real)

    def discriminator_term(self, logits: list[Tensor], turns: Tensor, picks: Tensor) -> Tensor:
        return rotation_loss(logits[0], turns)

    def generator_views(self, real: Tensor, fake: Tensor, turns: Tensor) -> list[View]:
        return _rotated(turns, fake)

    def generator_term(self, logits: list[Tensor], turns: Tensor) -> Tensor:
        return rotation_loss(logits[0], turns)


class Minimax(Task):
    """MS: C also puts rotated fakes in a class of their own, and G makes C treat fakes as it treats reals."""

    classes = TURNS + 1

    def discriminator_views(self, real: Tensor, fake: Tensor, turns: Tensor, picks: Tensor) -> list[View]:
        return _rotated(turns, real, fake)

    def discriminator_term(self, logits: list[Tensor], turns: Tensor, picks: Tensor) -> Tensor:
        real, fake = logits
        return multiclass_classifier_loss(real, fake, turns)

    def generator_views(self, real: Tensor, fake: Tensor, turns: Tensor) -> list[View]:
        return _rotated(turns, real, fake)

    def generator_term(self, logits: list[Tensor], turns: Tensor) -> Tensor:
        real, fake = logits
        return multiclass_generator_loss(real, fake, turns)


class ReleasedSelfSupervised(SelfSupervised):
    """SS as in the authors' code, where G matches C's loss on fakes to that on reals."""

    def generator_views(self, real: Tensor, fake: Tensor, turns: Tensor) -> list[View]:
        return _rotated(turns, real, fake)

    def generator_term(self, logits: list[Tensor], turns: Tensor) -> Tensor:
        real, fake = logits
        return released_generator_loss(real, fake, turns)


class ReleasedMinimax(ReleasedSelfSupervised):
    """MS as in the authors' code, where C sees one batch drawn from rotated reals and upright fakes."""

    classes = TURNS + 1

    def discriminator_views(self, real: Tensor, fake: Tensor, turns: Tensor, picks: Tensor) -> list[View]:
        return [View(released_mixture(real, fake, picks))]

    def discriminator_term(self, logits: list[Tensor], turns: Tensor, picks: Tensor) -> Tensor:
        return rotation_loss(logits[0], picks // len(picks))


_TASKS = {
    ("ss", "paper"): SelfSupervised,
    ("ms", "paper"): Minimax,
    ("ss", "release"): ReleasedSelfSupervised,
    ("ms", "release"): ReleasedMinimax,
}


def task_of(config: GanConfig) -> Task:
    return Task() if config.task == "none" else _TASKS[config.task, config.task_form]()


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


def _rotated(turns: Tensor, *batches: Tensor) -> list[View]:
    return [View(rotate(images, turns), images) for images in batches]


@cache
def _rotations(side: int, device: torch.device) -> Tensor:
    places = torch.arange(side**2, device=device).view(side, side)
    return torch.stack([places.rot90(turns).flatten() for turns in range(TURNS)])


def rotate(images: Tensor, turns: Tensor) -> Tensor:
    """Each of (N, C, side, side) images, turned anticlockwise by its own number of quarter turns."""
    return gather_pixels(images, _rotations(images.shape[2], images.device).index_select(0, turns), images.shape[2])


def released_mixture(real: Tensor, fake: Tensor, picks: Tensor) -> Tensor:
    """The batch that the release's MS classifier sees. Pick k · N + i is image i in class k, where class K is fake."""
    classes, sources = picks // len(real), picks % len(real)
    images = torch.where((classes == TURNS).view(-1, 1, 1, 1), fake[sources], real[sources])
    return rotate(images, classes % TURNS)
