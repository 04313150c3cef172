"""Divides the work among the processes of a trial, so that the result does not depend on their number."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel


class Piece(NamedTuple):
    """What one process takes in one pass: a micro-batch, or its part of one. Positions count within the batch."""

    positions: range
    micro_batch: range
    weight: float  # of its mean loss, given that DDP averages the gradients over the processes
    is_last: bool


@dataclass(frozen=True)
class Group:
    """This process's rank in torch.distributed's default group. The default is one process, with no group."""

    rank: int = 0
    size: int = 1

    def shard(self, count: int) -> range:
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def pieces(self, batch_size: int, micro_batch_size: int) -> list[Piece]:
        own = self.shard(batch_size)
        if not own:  # fewer images than processes. DDP still needs a pass from each
            return [Piece(range(1), range(1), weight=0.0, is_last=True)]
        pieces = []
        for start in range(0, batch_size, micro_batch_size):
            micro_batch = range(start, min(start + micro_batch_size, batch_size))
            if positions := range(max(own.start, micro_batch.start), min(own.stop, micro_batch.stop)):
                weight = self.size * len(positions) / batch_size
                pieces.append(Piece(positions, micro_batch, weight, is_last=positions.stop == own.stop))
        return pieces

    def add_up(self, tensor: Tensor) -> None:
        """Sums the tensor over all processes, in place."""
        if self.size > 1:
            distributed.all_reduce(tensor)

    def replicate(self, network: nn.Module, *example: Tensor) -> nn.Module:
        """The module to call in training: `network`, wrapped in DDP if there are several processes."""
        if self.size == 1:
            return network
        replica = DistributedDataParallel(network)
        # DDP regroups the gradients after its first pass, which changes how their sums are rounded.
        # Making that pass here, on `example`, keeps a resumed run equal to an uninterrupted one.
        replica(*example).sum().backward()
        replica.zero_grad()
        return replica


def accumulating(replica: nn.Module, piece: Piece) -> AbstractContextManager[object]:
    """For a forward and backward pass. The processes exchange their gradients only in the last one."""
    if isinstance(replica, DistributedDataParallel) and not piece.is_last:
        return replica.no_sync()
    return nullcontext()


ALONE = Group()
