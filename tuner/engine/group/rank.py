"""A worker's own view of its group. It reads the variables that torchrun would set, and two of ours."""

import os
from datetime import timedelta
from typing import Any

from trainables import CanDistribute, Trainer, TrainerConfig

GROUP = "TUNER_GROUP"  # a name that no earlier group has used in the same store
LISTENER = "TUNER_GROUP_LISTENER"  # the socket on which rank 0 serves the store, unless torchrun serves one

# NCCL keeps a core busy while it waits, so the watchdog would not take that for a stall.
_COLLECTIVE_TIMEOUT = timedelta(minutes=30)
_PREPARING_TIMEOUT = timedelta(days=7)  # this wait is idle, and so the watchdog's to end


class Alone:
    """The only process of its trial."""

    is_first = True

    def join(self, device: str) -> None:
        pass

    def build(self, config: TrainerConfig, device: str) -> Trainer:
        return config.build(device)

    def longest(self, seconds: float) -> float:
        """Of all processes, so that they decide alike."""
        return seconds


class Rank(Alone):
    def __init__(self) -> None:
        self._rank, self._size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        self._name, self._listener = os.environ.pop(GROUP), os.environ.pop(LISTENER, None)
        self._store: Any = None
        self._builds = 0
        self.is_first = self._rank == 0

    def join(self, device: str) -> None:
        if self._store:
            return
        import torch

        distributed: Any = torch.distributed  # which does not declare its stores
        card = None
        if device == "cuda":
            card = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(card)
        shared = distributed.TCPStore(
            os.environ["MASTER_ADDR"],
            int(os.environ["MASTER_PORT"]),
            is_master=self._listener is not None,
            timeout=_COLLECTIVE_TIMEOUT,
            master_listen_fd=None if self._listener is None else int(self._listener),  # or it listens on every address
        )
        store = distributed.PrefixStore(self._name, shared)
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if card else "gloo",
            store=store,
            rank=self._rank,
            world_size=self._size,
            timeout=_COLLECTIVE_TIMEOUT,
            device_id=card,
        )
        self._store = store

    def build(self, config: TrainerConfig, device: str) -> Trainer:
        """First waits for the others: another node may take hours to prepare, longer than a collective may wait."""
        from torch.distributed.elastic.utils.store import barrier

        assert isinstance(config, CanDistribute)
        self._builds += 1
        barrier(self._store, self._size, f"prepared {self._builds}", _PREPARING_TIMEOUT.total_seconds())
        return config.build_distributed(device, self._rank, self._size)

    def longest(self, seconds: float) -> float:
        import torch

        longest = torch.tensor(seconds)
        torch.distributed.all_reduce(longest, torch.distributed.ReduceOp.MAX)
        return float(longest)
