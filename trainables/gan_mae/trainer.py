"""What pre-training and fine-tuning share: the loop, the schedule, checkpoints and export."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from trainables.checkpoint import load_checkpoint, save_checkpoint
from trainables.gan_mae.batches import Batch, Batches
from trainables.gan_mae.config import GanMaeConfig
from trainables.gan_mae.optimisation import clear_key_bias_gradients, schedule
from trainables.gan_mae.parallel import Group, Piece
from trainables.gan_mae.splits import Split, Splits, load_splits
from trainables.gan_mae.timm_files import write_vit
from trainables.precision import full_precision, use_bf16
from trainables.protocol import Diverged
from trainables.tally import Tally


class Training(ABC):
    """A step is one update on `batch_size` images. With `match_flops`, a step of plain MAE takes more updates."""

    metric: str
    losses: tuple[str, ...]
    network: nn.Module
    vit: VisionTransformer  # the part of `network` that is exported
    optimisers: list[torch.optim.AdamW]
    image_flops: int  # per image, of one update
    step_flops: int  # per image, of one step

    def __init__(self, config: GanMaeConfig, device: str, splits: Splits | None, group: Group) -> None:
        self.config = config
        self.group = group
        self.pieces = group.pieces(config.batch_size, config.micro_batch_size)
        self.device = torch.device(device)
        self.splits = splits or load_splits(config.data, config.validation_samples)
        self.step = 0
        self.bf16 = use_bf16(config.precision, self.device)
        self.tally = Tally(self.losses, self.device)

    @abstractmethod
    def update(self, number: int, batches: Iterable[Batch]) -> None:
        """Step the optimisers once, on one batch for each of `pieces`, and add each pass's losses to the tally."""

    @abstractmethod
    def accuracy(self, split: Split) -> float:
        """Top-1 accuracy, from 0 to 1."""

    def positions_to_load(self, piece: Piece) -> Sequence[int]:
        return piece.positions

    def batches(self, updates: range) -> Iterator[Iterator[Batch]]:
        passes = [self.positions_to_load(piece) for piece in self.pieces]
        return Batches(self.splits.train, self.config, self.device).for_updates(updates, passes)

    def train(self, steps: int) -> dict[str, float]:
        config = self.config
        updates = range(self._updates(self.step), self._updates(self.step + steps))
        self.tally.reset()
        self.network.train()
        for update, batches in zip(updates, self.batches(updates), strict=True):
            # The middle of the update, so that neither the first nor the last has a rate of 0.
            self._set_rates((update + 0.5) / self._updates(config.steps))
            self.update(update, batches)
            self.tally.watch(update + 1)
        self.step += steps
        self.group.add_up(self.tally.totals)
        return self.tally.means(updates.stop)

    def evaluate(self) -> dict[str, float]:
        return self.metrics(self.accuracy(self.splits.validation))

    def metrics(self, accuracy: float) -> dict[str, float]:
        images = self._updates(self.step) * self.config.batch_size
        return {
            self.metric: accuracy,
            "train_flops": float(images * self.image_flops),
            "epochs": images / len(self.splits.train),
        }

    def test(self) -> dict[str, float]:
        return {self.metric: self.accuracy(self.splits.test)}

    def save(self, directory: Path) -> None:
        optimisers = [optimiser.state_dict() for optimiser in self.optimisers]
        save_checkpoint(directory, {"step": self.step, "network": self.network.state_dict(), "optimisers": optimisers})
        classes = self.splits.classes if self.config.stage == "finetune" else []
        write_vit(directory, self.vit, self.config.sizes, self.config.probe_pool, classes)

    def load(self, directory: Path) -> None:
        state = load_checkpoint(directory)
        self.step = state["step"]
        self.network.load_state_dict(state["network"])
        for optimiser, stored in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(stored)

    def export(self) -> tuple[nn.Module, Tensor]:
        return copy.deepcopy(self.vit).cpu().eval().requires_grad_(False), self.blank_images().cpu()

    def blank_images(self) -> Tensor:
        return torch.zeros(2, 3, self.config.image_size, self.config.image_size, device=self.device)

    def descend(self, optimiser: torch.optim.AdamW) -> None:
        clear_key_bias_gradients(self.network)
        optimiser.step()
        optimiser.zero_grad()

    @torch.no_grad()
    @full_precision()
    def outputs(self, split: Split) -> tuple[Tensor, Tensor]:
        """The ViT's output for each image, and the labels. In fp32, so that the hardware does not move the score."""
        self.network.eval()
        own = self.group.shard(len(split))
        # Each process fills its own rows, so their sum holds all.
        outputs = torch.zeros(len(split), self.vit.num_classes or self.vit.embed_dim, device=self.device)
        row = own.start
        for images, _ in Batches(split[own.start : own.stop], self.config, self.device).in_order():
            outputs[row : row + len(images)] = self.vit(images)
            row += len(images)
        self.group.add_up(outputs)
        if not outputs.isfinite().all():
            raise Diverged(f"the encoder's output is not finite at step {self.step}")
        return outputs, torch.from_numpy(split.labels[split.members]).to(self.device)

    def _updates(self, step: int) -> int:
        return step * self.step_flops // self.image_flops

    def _set_rates(self, progress: float) -> None:
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * schedule(progress, self.config.warmup)
