"""Listing 1: a generator step, then a discriminator step on the same corrupted images."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from trainables.data.batches import to_pixels
from trainables.gan_mae.batches import Batch, Batches
from trainables.gan_mae.config import GanMaeConfig
from trainables.gan_mae.flops import pretraining_flops
from trainables.gan_mae.networks import GanMae, draw_visible, to_images, to_patches
from trainables.gan_mae.optimisation import build_optimiser
from trainables.gan_mae.parallel import ALONE, Group, accumulating
from trainables.gan_mae.passes import Passes
from trainables.gan_mae.randomness import Purpose, derive_seeds, seeded
from trainables.gan_mae.splits import Split, Splits
from trainables.gan_mae.trainer import Training
from trainables.metrics.probe import probe_accuracy
from trainables.pictures import grid


class PreTraining(Training):
    metric = "probe_accuracy"
    losses = ("reconstruction_loss", "adversarial_loss", "gamma", "discriminator_loss", "discriminator_accuracy")
    network: GanMae

    def __init__(self, config: GanMaeConfig, device: str, splits: Splits | None = None, group: Group = ALONE) -> None:
        super().__init__(config, device, splits, group)
        with seeded(config.seed, Purpose.WEIGHTS):
            self.network = GanMae(config.sizes, config.probe_pool).to(self.device)
        self.vit = self.network.encoder
        generator, discriminator = self.network.generator_part(), self.network.discriminator_part()
        patches = to_patches(self.blank_images(), config.patch_size)
        first_patch = torch.zeros(len(patches), 1, dtype=torch.long, device=self.device)
        self.optimisers = [build_optimiser(generator, config)]
        self._generator = group.replicate(generator, patches, first_patch)
        if config.adversarial:
            self.optimisers.append(build_optimiser(discriminator, config))
            self._discriminator = group.replicate(discriminator, patches)
        self.passes = Passes(
            self.network,
            adversarial=config.adversarial,
            adversarial_weight=config.adversarial_weight,
            adaptive_weight=config.adaptive_weight,
            normalise_targets=config.normalise_targets,
            bf16=self.bf16,
        )
        flops = partial(pretraining_flops, config.sizes, config.visible_patches)
        self.image_flops = flops(config.adversarial, config.adaptive_weight)
        self.step_flops = flops(config.adversarial or config.match_flops, config.adaptive_weight)

    def update(self, number: int, batches: Iterable[Batch]) -> None:
        config, pieces = self.config, self.pieces
        # Drawn for the whole batch, so that the masks do not depend on how it is divided.
        with seeded(config.seed, Purpose.UPDATE, number):
            visible = self._visible(config.batch_size)
        # D trains after G's step. Until then its images wait on the CPU, or the GPU would hold the whole batch.
        waiting_on = self.device if len(pieces) == 1 else torch.device("cpu")
        as_d_reads = torch.bfloat16 if self.bf16 else torch.float32
        stored = []
        for batch, piece in zip(batches, pieces, strict=True):
            patches = to_patches(batch.images, config.patch_size)
            seen = visible[piece.positions.start : piece.positions.stop]
            with accumulating(self._generator, piece):
                losses, corrupted, mask = self.passes.generator(patches, seen, piece.weight, self._generator)
            self._add(losses, piece.weight)
            if config.adversarial:
                corrupted = corrupted.to(as_d_reads).contiguous()
                stored.append((corrupted.to(waiting_on, non_blocking=True), mask))
        self.descend(self.optimisers[0])
        if config.adversarial:
            for (corrupted, mask), piece in zip(stored, pieces, strict=True):
                patches = corrupted.to(self.device, non_blocking=True).float()
                with accumulating(self._discriminator, piece):
                    losses = self.passes.discriminator(patches, mask, piece.weight, self._discriminator)
                self._add(losses, piece.weight)
            self.descend(self.optimisers[1])

    def accuracy(self, split: Split) -> float:
        return self._probe(self.splits.train, split)

    def rescore(self, seed: int) -> dict[str, float]:
        """Scores on other held-out images, because the validation images were used to select this checkpoint.

        Every run uses the same ones, so that runs are comparable. The seed picks the probe's training images.
        """
        (start,) = derive_seeds(seed, Purpose.RESCORING)
        return self.metrics(self._probe(*self.splits.with_other_validation(start)))

    @torch.no_grad()
    def pictures(self) -> dict[str, NDArray[np.uint8]]:
        """Rows: validation images; masked; reconstructed; and with the patches that D calls replaced in red."""
        config = self.config
        shown = self.splits.validation[: 10 if config.image_size <= 64 else 4]
        images = torch.cat([batch.images for batch in Batches(shown, config, self.device).in_order()])
        original = to_patches(images, config.patch_size)
        with seeded(config.seed, Purpose.PICTURES):
            _, _, corrupted, mask = self.passes.corrupt(original, self._visible(len(shown)))
        rows = [original, original.masked_fill(mask[..., None], 0), corrupted]
        if config.adversarial:
            red = original.new_tensor([1, -1, -1]).repeat_interleave(config.patch_size**2)
            flagged = self.passes.judge(corrupted)[..., None] < 0
            rows.append(torch.where(flagged, corrupted.clamp(-1, 1).lerp(red, 0.4), corrupted))
        pixels = to_pixels((to_images(torch.cat(rows), config.sizes) + 1) / 2)
        return {"reconstructions": grid(pixels.cpu().numpy(), columns=len(shown))}

    def _probe(self, fitted: Split, scored: Split) -> float:
        return probe_accuracy(*self.outputs(fitted[: self.config.probe_samples]), *self.outputs(scored))

    def _add(self, losses: dict[str, torch.Tensor], share: float) -> None:
        for name, loss in losses.items():
            self.tally.add(name, loss, share)

    def _visible(self, count: int) -> torch.Tensor:
        visible = draw_visible(count, self.config.sizes.patches, self.config.visible_patches)
        return visible.to(self.device, non_blocking=True)
