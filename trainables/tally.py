"""Mean losses that are summed on the device, so that the host waits for it only when an interval ends."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from trainables.protocol import Diverged


class Tally:
    """Its tensors stay in place, so a CUDA graph may capture `add`."""

    def __init__(self, names: Sequence[str], device: torch.device) -> None:
        self._names = names
        self.totals = torch.zeros(len(names), 2, dtype=torch.float64, device=device)  # sum, count
        self._seen = torch.zeros(len(names), 2, dtype=torch.float64, pin_memory=device.type == "cuda")

    def reset(self) -> None:
        self.totals.zero_()
        self._seen.zero_()

    def add(self, name: str, loss: Tensor, share: float = 1.0) -> None:
        total, count = self.totals[self._names.index(name)]
        total.add_(loss.detach(), alpha=share)
        count.add_(share)

    def watch(self, step: int) -> None:
        """Raises `Diverged` without waiting. On a GPU the copy arrives a few steps later, which is soon enough."""
        self._seen.copy_(self.totals, non_blocking=True)
        self._finite_means(self._seen, step)

    def means(self, step: int) -> dict[str, float]:
        """The mean of each loss that was added. Waits for the device, and raises `Diverged` if one is not finite."""
        return self._finite_means(self.totals, step)

    def _finite_means(self, totals: Tensor, step: int) -> dict[str, float]:
        rows = zip(self._names, totals.tolist(), strict=True)
        means = {name: total / count for name, (total, count) in rows if count}
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise Diverged(f"{name} is {mean} at step {step}")
        return means
