"""What a policy is told beside the record, and what it can answer."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Literal

from tuner.record.model import ScoreKey, State, Trial
from tuner.spec.model import Params

# Names a piece of work: a trial's key for its training, or a score's.
Key = str | ScoreKey


@dataclass(frozen=True)
class Failure:
    """One try that went wrong. It does not say whether the setting or the machine is to blame."""

    # load: an error in reading the checkpoint. silent: a script has ended well, and never printed the metric.
    kind: Literal["error", "load", "stall", "crash", "silent"]
    reason: str
    traceback: str | None = None


@dataclass(frozen=True)
class EngineState:
    """What lasts only as long as one command."""

    running: Set[Key] = frozenset()
    goals: Mapping[str, int] = field(default_factory=dict)  # the step that each running trial is to reach
    slots: int = 1
    failures: Mapping[Key, tuple[Failure, ...]] = field(default_factory=dict)  # in a row, without getting further
    failed: Set[Key] = frozenset()  # for good, during this command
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
    """Take up a trial that has no settings yet, such as a point that was enqueued through Optuna."""

    trial: Trial
    params: Params
    settings: Params
    inactive: tuple[str, ...]


@dataclass(frozen=True)
class Run:
    """Train a trial on from its latest checkpoint or, with `score`, measure one of its checkpoints."""

    trial: Trial
    score: ScoreKey | None = None
    check_slot: bool = False  # first run a setting that has worked before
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
    conditions: str | None = None  # under which it would fail again
    was_paused: bool = False


@dataclass(frozen=True)
class FailScore:
    key: ScoreKey
    reason: str


@dataclass(frozen=True)
class Reopen:
    """Give a failed trial another try, or let one wait again that was paused when the search closed."""

    trial: Trial


@dataclass(frozen=True)
class GoBack:
    """The checkpoint at `step` cannot be used. Continue the trial from an earlier one, or from the start."""

    trial: Trial
    reason: str
    step: int


@dataclass(frozen=True)
class StartOver:
    """A script cannot go on from its output, so its run begins again with an empty one."""

    trial: Trial


@dataclass(frozen=True)
class GiveUp:
    """Stop the search, since nothing works."""

    failed: tuple[Trial, ...]


@dataclass(frozen=True)
class Close:
    """No search trial gets more steps until a limit is raised. So the finalists stay, whatever time is left over."""

    mark: str


@dataclass(frozen=True)
class RefuseBudget:
    hours_needed: float


Decision = Create | Accept | Run | End | FailScore | Reopen | GoBack | StartOver | GiveUp | Close | RefuseBudget
