"""Trainers for several processes, whose last process misbehaves on request."""

import json
import os
import time
from pathlib import Path
from typing import Annotated

import torch
from pydantic import SecretStr
from toy import Toy, ToyConfig
from troubled import meet

from trainables import Operational
from trainables.gan_mae import GanMaeConfig

if "PRETEND_CARDS" in os.environ:  # they are only declared to Ray
    from tuner.engine import preflight

    preflight._launch_kernel = lambda device: None
    torch.cuda.set_device = lambda card: os.environ.update(CURRENT_CARD=str(card.index))
    initialise = torch.distributed.init_process_group
    torch.distributed.init_process_group = lambda backend, device_id, **options: initialise("gloo", **options)


class GroupedConfig(ToyConfig):
    login: SecretStr | None = None

    def build_distributed(self, device, rank, world_size):
        is_last = rank == world_size - 1
        return Grouped(self if is_last else self.model_copy(update={"fault": "none"}), device, rank, is_last)


class Grouped(Toy):
    def __init__(self, config, device, rank, is_last):
        super().__init__(config, device)
        self.rank, self.is_last = rank, is_last

    def note(self, event, **details):
        super().note(json.dumps([event, self.rank, details | {"card": os.environ.get("CURRENT_CARD")}]))

    def train(self, steps):
        print(
            f"rank {self.rank} at step {self.step}", self.config.login.get_secret_value() if self.config.login else ""
        )
        if self.is_last and self.step and "TROUBLE" in os.environ:
            meet("train")
        losses = super().train(steps)
        processes = torch.ones(())
        torch.distributed.all_reduce(processes)
        return losses | {"processes": processes}

    def save(self, directory):
        self.note("save")
        super().save(directory)

    def load(self, directory):
        self.note("load", folder=str(directory))
        super().load(directory)


class HaltingMaeConfig(GanMaeConfig):
    """In the middle of the second interval, process 1 writes its id into `halt`, once, and waits to be killed."""

    halt: Annotated[Path | None, Operational()] = None

    def build_distributed(self, device, rank, world_size):
        trainer = super().build_distributed(device, rank, world_size)
        update = trainer.update

        def halting(number, batches):
            if self.halt and rank == 1 and number == 15 and not self.halt.exists():
                self.halt.write_text(str(os.getpid()))
                time.sleep(1e6)
            update(number, batches)

        trainer.update = halting
        return trainer
