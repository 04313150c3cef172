"""What the training loop needs from a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from trainables.gan.config import GanConfig
from trainables.gan.critic import Critic
from trainables.gan.draws import Draws
from trainables.gan.networks import Networks


class Loss(NamedTuple):
    """What one update minimises."""

    main: Tensor
    rotation: Tensor | None = None  # the task's term, before its λ


# Takes one Adam step of the named network on the loss that the function computes. Only that network has gradients.
Descend = Callable[[str, Callable[[], Loss]], None]


class Method(ABC):
    def __init__(self, config: GanConfig, networks: Networks) -> None:
        self.config = config
        self.networks = networks
        self.critic = Critic(config, networks)

    @property
    def batches(self) -> int:
        """How many fresh batches a step reads."""
        return self.config.d_steps + 1

    def lr_factor(self, step: int) -> float:
        """The share of `lr` and `lr_d` that applies at this step."""
        return 1.0

    def schedule(self, step: int) -> str:
        """Updates what else depends on the step, and returns the kind of step. Each kind gets its own CUDA graph."""
        return "usual"

    @abstractmethod
    def step(self, draws: Draws, descend: Descend) -> None:
        """The updates of one step."""
