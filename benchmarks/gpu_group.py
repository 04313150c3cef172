"""Checks GAN-MAE in two processes against one. On GPUs they use NCCL, even if there is only one card."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.multiprocessing.spawn import spawn
from torch.nn.utils import parameters_to_vector

from benchmarks.gpu_checks import Check
from trainables import Trainer
from trainables.gan.preflight import STEPS
from trainables.gan_mae import GanMaeConfig
from trainables.gan_mae.trainer import Training
from tuner.engine.group import placement
from tuner.engine.group.placement import Place
from tuner.engine.group.rank import GROUP, STORE_FILE, Rank
from tuner.engine.local import first_cards

_STAGES = {
    "pre-training": GanMaeConfig(steps=400, precision="fp32", adaptive_weight=False),
    "fine-tuning": GanMaeConfig(steps=400, precision="fp32", stage="finetune"),
}
_LIMIT = 1e-5


def group_checks(device: str) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        spawn(_train, (_variables(device, folder), device, folder), nprocs=2)
        for stage, config in _STAGES.items():
            losses, weights = torch.load(folder / f"{stage}.pt")
            alone, continued = config.build(device), config.build(device)
            alone.train(STEPS // 2)
            continued.load(folder / stage)
            for label, trainer in {"one process": alone, "one that continues from them": continued}.items():
                error = max(abs(loss - losses[key]) for key, loss in trainer.train(STEPS // 2).items())
                yield Check(f"{stage}, losses against {label}", error, _LIMIT)
                yield Check(
                    f"{stage}, weights against {label}", float((_weights(trainer) - weights).abs().max()), _LIMIT
                )


def _variables(device: str, folder: Path) -> list[dict[str, str]]:
    """By rank. NCCL refuses two processes on one card, unless it takes them for two machines."""
    store = {GROUP: "check", STORE_FILE: str(folder / "store")}
    if device == "cuda" and torch.cuda.device_count() == 1:
        places = [Place(first_cards(1)[0], node) for node in "ab"]
        return [placement.variables(places, rank) | store | {"NCCL_HOSTID": places[rank].node} for rank in range(2)]
    places = [Place(card) for card in first_cards(2)]
    return [placement.variables(places, rank) | store for rank in range(2)]


def _train(number: int, variables: list[dict[str, str]], device: str, folder: Path) -> None:
    os.environ.update(variables[number])
    torch.set_num_threads(1)
    rank = Rank()
    for stage, config in _STAGES.items():
        trainer = rank.build(config, device)
        trainer.train(STEPS // 2)
        if rank.is_first:
            (folder / stage).mkdir()
            trainer.save(folder / stage)
        losses = trainer.train(STEPS // 2)
        if rank.is_first:
            torch.save((losses, _weights(trainer)), folder / f"{stage}.pt")
    torch.distributed.destroy_process_group()


def _weights(trainer: Trainer) -> Tensor:
    assert isinstance(trainer, Training)
    return parameters_to_vector(trainer.network.parameters()).detach().cpu()
