"""A worker's own view of its group. It reads the variables that torchrun would set, and ours."""

import os
from datetime import timedelta
from typing import Any

from trainables import CanDistribute, Trainer, TrainerConfig

GROUP = "TUNER_GROUP"  # a name that no earlier group has used in the same store
# The store in which the processes meet: a file, or else a server at MASTER_ADDR and MASTER_PORT.
STORE_FILE = "TUNER_GROUP_FILE"
LISTENER = "TUNER_GROUP_LISTENER"  # the socket on which rank 0 is that server, unless torchrun is

# NCCL keeps a core busy while it waits, so the watchdog would not take that for a stall.
_TIMEOUT = timedelta(minutes=30)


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
        self._name = os.environ.pop(GROUP)
        self._file, self._listener = os.environ.pop(STORE_FILE, None), os.environ.pop(LISTENER, None)
        self.is_first = self._rank == 0

    def _store(self, distributed: Any) -> Any:
        if self._file:
            return distributed.FileStore(self._file)
        return distributed.TCPStore(
            os.environ["MASTER_ADDR"],
            int(os.environ["MASTER_PORT"]),
            is_master=self._listener is not None,
            timeout=_TIMEOUT,
            master_listen_fd=None if self._listener is None else int(self._listener),  # or it listens on every address
        )

    def join(self, device: str) -> None:
        import torch

        distributed: Any = torch.distributed  # which does not declare its stores
        if distributed.is_initialized():
            return
        card = None
        if device == "cuda":
            card = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(card)
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if card else "gloo",
            store=distributed.PrefixStore(self._name, self._store(distributed)),
            rank=self._rank,
            world_size=self._size,
            timeout=_TIMEOUT,
            device_id=card,
        )

    def build(self, config: TrainerConfig, device: str) -> Trainer:
        assert isinstance(config, CanDistribute)
        self.join(device)
        return config.build_distributed(device, self._rank, self._size)

    def longest(self, seconds: float) -> float:
        import torch

        longest = torch.tensor(seconds)
        torch.distributed.all_reduce(longest, torch.distributed.ReduceOp.MAX)
        return float(longest)
