"""The generator's weights, averaged over the latest steps."""

import copy

from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn


def decay(half_life: float, steps: int) -> float:
    """β after `steps` steps. The half-life is a fraction of them, so the average soon forgets the initial weights."""
    return float(0.5 ** (1 / (half_life * steps)))


class Average:
    """Averages only the parameters, since batch norm keeps no running statistics here."""

    def __init__(self, generator: nn.Module, half_life: float) -> None:
        self.half_life = half_life
        self.generator = copy.deepcopy(generator).requires_grad_(False)
        self._averaged, self._trained = list(self.generator.parameters()), list(generator.parameters())

    def update(self, steps: int) -> None:
        get_ema_multi_avg_fn(decay(self.half_life, steps))(self._averaged, self._trained, steps)
