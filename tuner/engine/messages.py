"""What the driver asks of a slot and its worker, and what comes back."""

from dataclasses import dataclass, field, replace
from typing import Any

from trainables import Objective, SettingError, TrainerConfig
from tuner.engine.start_weights import StartWeights
from tuner.errors import BadInput
from tuner.policy.decisions import Failure, Key
from tuner.policy.stalls import Pace
from tuner.record.model import Evaluation, Output, Score, ScoreKey
from tuner.spec.code import Code
from tuner.spec.model import SCRIPT, Params
from tuner.spec.plan import Plan
from tuner.spec.trainers import find_config
from tuner.support.redact import hide

SLOT_CHECK = "slot-check"  # replaces the trial's key in the name of a slot check's checkpoint


@dataclass(frozen=True)
class PackedConfig:
    """A trainer's config, in a form that another process or machine can rebuild."""

    trainer: str
    folder: str | None
    values: dict[str, Any] = field(repr=False)  # Ray logs an assignment's repr, and a value may hold a secret
    hidden: dict[str, str] = field(repr=False)  # those secrets
    code: Code = field(repr=False)  # the user's, as it was when the command began
    start_weights: StartWeights | None = field(default=None, repr=False)

    @classmethod
    def pack(cls, plan: Plan, params: Params, code: Code) -> PackedConfig:
        spec, values = plan.spec, plan.values(params)
        return cls(spec.trainer, spec.trainer_path, values, plan.hidden, code, StartWeights.of(plan, values))

    @property
    def is_script(self) -> bool:
        return self.trainer == SCRIPT

    def resolving(self, auto: dict[str, Any]) -> PackedConfig:
        chosen = {key: value for key, value in auto.items() if self.values.get(key, "auto") == "auto"}
        return replace(self, values=self.values | chosen)

    def unpack(self) -> TrainerConfig:
        hide(self.hidden)
        values = dict(self.values)
        if self.start_weights:
            values[self.start_weights.key] = str(self.start_weights.current())
        return find_config(self.trainer, self.folder).model_validate(values)


@dataclass(frozen=True)
class Preflight:
    """Test the slot's GPU with the baseline's settings."""

    config: PackedConfig
    device: str
    pace: Pace


@dataclass(frozen=True)
class Preparation:
    """Get the baseline's data ready, before any trial."""

    config: PackedConfig
    device: str
    pace: Pace


@dataclass(frozen=True, eq=False)
class Assignment:
    """Train a trial until told to stop or, with `score`, measure one of its checkpoints."""

    trial_key: str
    score: ScoreKey | None
    label: str
    config: PackedConfig
    known_good: PackedConfig  # a setting that has worked; the baseline until one has
    objective: Objective
    store: str
    device: str
    evaluate_every: int
    start: Evaluation | None  # the evaluation whose checkpoint is loaded
    start_digests: dict[str, str]  # as earlier trials found them
    pace: Pace
    is_retry: bool
    check_slot: bool
    fresh_noise: bool  # whether a score may use the trainer's `rescore`
    speed_settings: dict[str, dict[str, Any]]  # by the kinds of node that have passed the preflight

    @property
    def key(self) -> Key:
        return self.score or self.trial_key


@dataclass(frozen=True)
class Passed:
    """A GPU has passed the preflight."""

    kind: str = ""  # of its node
    speed_settings: dict[str, Any] = field(default_factory=dict)
    failure: Failure | None = None  # if looking for faster settings failed


@dataclass(frozen=True)
class Unfit:
    """A GPU has failed the preflight."""

    reason: str


@dataclass(frozen=True)
class Prepared:
    objective: Objective
    auto: dict[str, Any]
    notes: tuple[str, ...] = ()  # such as how many images were read


@dataclass(frozen=True)
class Refusal:
    """The trainer could not prepare."""

    problems: tuple[str, ...]

    @classmethod
    def of(cls, error: BadInput | SettingError) -> Refusal:
        return cls(error.problems if isinstance(error, BadInput) else (f"config.{error}",))


@dataclass(frozen=True)
class Started:
    """The trainer is built, and has loaded its checkpoint."""


@dataclass(frozen=True)
class Finished:
    """A script has ended without an error."""

    last: Evaluation | None  # unless it has been reported already
    output: Output


@dataclass(frozen=True)
class Divergence:
    reason: str


@dataclass(frozen=True)
class BadCheckpoint:
    reason: str


@dataclass(frozen=True)
class Outage:
    """A problem that every slot would have, such as a full disk. The search stops, and the trial is unchanged."""

    message: str


@dataclass(frozen=True)
class SlotBroken:
    """A setting that has worked before fails on this slot."""

    failure: Failure


@dataclass(frozen=True)
class SlotHealthy:
    """The slot has passed a check."""


Outcome = (
    Passed
    | Unfit
    | Prepared
    | Refusal
    | Evaluation
    | Finished
    | Score
    | Divergence
    | Failure
    | BadCheckpoint
    | Outage
    | SlotBroken
    | SlotHealthy
)


@dataclass(frozen=True)
class Update:
    """A slot's answer when it is polled."""

    slot: str
    outcome: Outcome | None
    output: str = ""  # what the trainer has printed since the last update
    checking: bool = False  # the output is that of a check
