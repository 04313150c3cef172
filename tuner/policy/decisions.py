"""The inputs of a policy other than the record, and the decisions that it can return."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Literal

from tuner.record.model import ScoreKey, State, Trial
from tuner.spec.model import Params

# Identifies a piece of work: a trial's key for training, or a `ScoreKey` for scoring a checkpoint.
Key = str | ScoreKey


@dataclass(frozen=True)
class Failure:
    """One failed attempt. It does not say whether the settings or the machine caused it."""

    # load: the checkpoint could not be read. silent: a script exited normally without printing the metric.
    kind: Literal["error", "load", "stall", "crash", "silent"]
    reason: str
    traceback: str | None = None


@dataclass(frozen=True)
class EngineState:
    """The state that is not recorded, and so is lost when the command ends."""

    running: Set[Key] = frozenset()
    goals: Mapping[str, int] = field(default_factory=dict)  # the step that each running trial is to reach
    slots: int = 1
    failures: Mapping[Key, tuple[Failure, ...]] = field(default_factory=dict)  # consecutive, with no progress between
    failed: Set[Key] = frozenset()  # not tried again during this command
    hours: float = 0
    conditions: str = ""  # a digest of the code and resources
    retry_failed: bool = False


@dataclass(frozen=True)
class Create:
    """Add a trial, or a confirmation run that `repeats` one. `settings` is empty if the trainer refuses the values."""

    params: Params
    settings: Params
    inactive: tuple[str, ...] = ()
    repeats: int | None = None


@dataclass(frozen=True)
class Accept:
    """Give settings to a trial that has none yet, such as a point that was enqueued through Optuna."""

    trial: Trial
    params: Params
    settings: Params
    inactive: tuple[str, ...]


@dataclass(frozen=True)
class Run:
    """Continue training a trial from its latest checkpoint or, with `score`, score one of its checkpoints."""

    trial: Trial
    score: ScoreKey | None = None
    check_slot: bool = False  # first test the slot with settings that have worked before
    until: int = 0  # the step at which it pauses or ends

    @property
    def key(self) -> Key:
        return self.score or self.trial.key


@dataclass(frozen=True)
class End:
    trial: Trial
    state: State
    reason: str | None = None
    traceback: str | None = None
    conditions: str | None = None  # the `EngineState.conditions` under which it would fail again
    was_paused: bool = False


@dataclass(frozen=True)
class FailScore:
    key: ScoreKey
    reason: str


@dataclass(frozen=True)
class Reopen:
    """Try a failed trial again, or make a trial that was paused when the search closed resumable again."""

    trial: Trial


@dataclass(frozen=True)
class GoBack:
    """The checkpoint at `step` cannot be used. Continue the trial from an earlier one, or from the start."""

    trial: Trial
    reason: str
    step: int


@dataclass(frozen=True)
class StartOver:
    """A script cannot resume from its output folder, so it starts again with an empty one."""

    trial: Trial


@dataclass(frozen=True)
class GiveUp:
    """Stop the search, because every trial fails."""

    failed: tuple[Trial, ...]


@dataclass(frozen=True)
class Close:
    """No search trial gets more steps until a limit is raised, so leftover time cannot change the finalists."""

    mark: str


@dataclass(frozen=True)
class RefuseBudget:
    """Stop the search, because `max_hours` is too small."""

    hours_needed: float


Decision = Create | Accept | Run | End | FailScore | Reopen | GoBack | StartOver | GiveUp | Close | RefuseBudget
