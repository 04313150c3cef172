"""Table 10: the encoder as a classifier, trained end to end."""

from collections.abc import Iterable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torchvision.transforms import v2

from trainables.gan_mae.architecture import find_checkpoint
from trainables.gan_mae.batches import Batch
from trainables.gan_mae.config import GanMaeConfig
from trainables.gan_mae.flops import finetuning_flops
from trainables.gan_mae.networks import build_vit
from trainables.gan_mae.optimisation import build_optimiser, layer_scale
from trainables.gan_mae.parallel import ALONE, Group, Piece, accumulating
from trainables.gan_mae.passes import autocast
from trainables.gan_mae.randomness import Purpose, seeded
from trainables.gan_mae.splits import Split, Splits
from trainables.gan_mae.stochastic_depth import StochasticDepth
from trainables.gan_mae.timm_files import read_backbone
from trainables.gan_mae.trainer import Training


class FineTuning(Training):
    metric = "accuracy"
    losses = ("loss",)

    def __init__(self, config: GanMaeConfig, device: str, splits: Splits | None = None, group: Group = ALONE) -> None:
        super().__init__(config, device, splits, group)
        architecture, classes = config.sizes, len(self.splits.classes)
        with seeded(config.seed, Purpose.WEIGHTS):
            vit = build_vit(architecture, "avg", classes)
            # A head near zero keeps the first gradients from damaging the pre-trained encoder.
            torch.nn.init.normal_(vit.get_parameter("head.weight"), std=2e-5)
        if config.pretrained:
            read_backbone(find_checkpoint(config.pretrained)[0], vit)
        self.network = self.vit = vit.to(self.device)
        self._classifier = group.replicate(vit, self.blank_images())
        self._paths = StochasticDepth(vit, config.drop_path)
        scale = partial(layer_scale, depth=architecture.encoder.depth, decay=config.layer_decay)
        self.optimisers = [build_optimiser(vit, config, scale)]
        self.image_flops = self.step_flops = finetuning_flops(architecture, classes)
        wanted = [(v2.MixUp, config.mixup), (v2.CutMix, config.cutmix)]
        mixers = [mixer(alpha=alpha, num_classes=classes) for mixer, alpha in wanted if alpha]
        self._mix = v2.RandomChoice(mixers) if mixers else v2.Identity()

    def positions_to_load(self, piece: Piece) -> Sequence[int]:
        """An image is mixed with the one before it in its micro-batch, which may be another process's."""
        before_first = piece.micro_batch[piece.positions.start - piece.micro_batch.start - 1]
        return [before_first, *piece.positions]

    def update(self, number: int, batches: Iterable[Batch]) -> None:
        config = self.config
        for batch, piece in zip(batches, self.pieces, strict=True):
            micro_batch = piece.micro_batch.start // config.micro_batch_size
            with seeded(config.seed, Purpose.UPDATE, number, micro_batch):
                images, targets = self._mix(batch.images, batch.labels)
                factors = self._paths.draw(piece)
            with accumulating(self._classifier, piece):
                with (
                    autocast(self.device, self.bf16),
                    self._paths.scaled_by(factors.to(self.device, non_blocking=True)),
                ):
                    logits = self._classifier(images[1:])
                    loss = F.cross_entropy(logits, targets[1:], label_smoothing=config.label_smoothing)
                (piece.weight * loss).backward()
            self.tally.add("loss", loss, piece.weight)
        self.descend(self.optimisers[0])

    def accuracy(self, split: Split) -> float:
        logits, labels = self.outputs(split)
        return int((logits.argmax(dim=1) == labels).sum()) / len(labels)
