"""A worker's own view of its group. It reads the variables that torchrun would set, and ours."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from trainables import CanDistribute, Trainer, TrainerConfig
from tuner.engine.outcomes import using_store
from tuner.record.model import Evaluation
from tuner.record.store import Store
from tuner.support.files import remove

GROUP = "TUNER_GROUP"  # a name that no earlier group has used in the same store
# The store in which the processes meet: a file, or else a server at MASTER_ADDR and MASTER_PORT.
STORE_FILE = "TUNER_GROUP_FILE"
LISTENER = "TUNER_GROUP_LISTENER"  # the socket on which rank 0 is that server, unless torchrun is

# NCCL keeps a core busy while it waits, so the watchdog would not take that for a stall.
_TIMEOUT = timedelta(minutes=30)


def node_scratch(variables: Mapping[str, str]) -> Path:
    """A folder for a group's processes on one node. Nodes may share their temporary files."""
    return Path(tempfile.gettempdir(), f"tuner-group-{variables[GROUP]}-{variables['GROUP_RANK']}")


class Alone:
    """The only process of its trial."""

    is_first = True

    def join(self, device: str) -> None:
        pass

    def build(self, config: TrainerConfig, device: str) -> Trainer:
        return config.build(device)

    @contextmanager
    def reading(self, store: Store, start: Evaluation) -> Iterator[Path]:
        """A copy of the checkpoint."""
        with using_store(f"read the checkpoint {start.checkpoint}"), store.reading(start) as folder:
            yield folder

    def longest(self, seconds: float) -> float:
        """The maximum over all processes, so that they all make the same decision."""
        return seconds


class Rank(Alone):
    def __init__(self) -> None:
        self._rank, self._size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        self._local_rank, self._scratch = int(os.environ["LOCAL_RANK"]), node_scratch(os.environ)
        self._name = os.environ.pop(GROUP)
        self._file, self._listener = os.environ.pop(STORE_FILE, None), os.environ.pop(LISTENER, None)
        self.is_first = self._rank == 0

    def _meeting_place(self, distributed: Any) -> Any:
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
            card = torch.device("cuda", self._local_rank)
            torch.cuda.set_device(card)
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if card else "gloo",
            store=distributed.PrefixStore(self._name, self._meeting_place(distributed)),
            rank=self._rank,
            world_size=self._size,
            timeout=_TIMEOUT,
            device_id=card,
        )

    def build(self, config: TrainerConfig, device: str) -> Trainer:
        assert isinstance(config, CanDistribute)
        self.join(device)
        return config.build_distributed(device, self._rank, self._size)

    @contextmanager
    def reading(self, store: Store, start: Evaluation) -> Iterator[Path]:
        """One copy for each node: eight of a large checkpoint could fill its disk."""
        from torch.distributed import barrier

        if self._local_rank == 0:
            with using_store(f"read the checkpoint {start.checkpoint}"):
                self._scratch.mkdir(mode=0o700)
                store.fetch(start, self._scratch / "checkpoint")
        barrier()
        yield self._scratch / "checkpoint"
        barrier()
        if self._local_rank == 0:
            remove(self._scratch)

    def longest(self, seconds: float) -> float:
        import torch

        longest = torch.tensor(seconds)
        torch.distributed.all_reduce(longest, torch.distributed.ReduceOp.MAX)
        return float(longest)
