"""What the driver asks of a worker, and what comes back."""

from dataclasses import dataclass, field
from typing import Any, Literal

from trainables import Objective, TrainerConfig
from tuner.record.model import Evaluation, Score
from tuner.spec.trainers import find_config


@dataclass(frozen=True)
class Recipe:
    """A trainer's config, in a form that another process or machine can rebuild."""

    trainer: str
    folder: str | None
    values: dict[str, Any] = field(repr=False)  # Ray logs a job's repr, and a value may hold a password

    def config(self) -> TrainerConfig:
        return find_config(self.trainer, self.folder).model_validate(self.values)


@dataclass(frozen=True)
class Job:
    key: str  # of the trial, or of the score
    label: str
    action: Literal["train", "rescore", "test"]
    recipe: Recipe
    baseline: Recipe
    objective: Objective
    store: str
    device: str
    evaluate_every: int
    step: int
    checkpoint: str | None
    start_digests: dict[str, str]  # as earlier trials found them


@dataclass(frozen=True)
class Prepared:
    objective: Objective
    auto: dict[str, Any]


@dataclass(frozen=True)
class Evaluated:
    evaluation: Evaluation
    hopeless: str | None


@dataclass(frozen=True)
class Broke:
    """The trial's own doing: it ends, and the search goes on."""

    state: Literal["diverged", "failed"]
    reason: str
    traceback: str | None = None


@dataclass(frozen=True)
class Fault:
    """Not the trial's doing, such as a full disk: the search stops, and the trial stays as it is."""

    message: str


Outcome = Evaluated | Score | Broke | Fault
