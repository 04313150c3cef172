"""What is recorded about a search. All of it is immutable, so any thread may hold a snapshot."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    field_validator,
    model_validator,
)

from trainables import Objective
from tuner.errors import BadInput
from tuner.spec.model import Params, Spec
from tuner.spec.plan import Origin
from tuner.spec.secrets import masked
from tuner.spec.space import End
from tuner.support.redact import redact

FORMAT = 1

State = Literal["completed", "stopped", "diverged", "failed", "unfinished"]
Group = Literal["trial", "confirmation"]
Role = Literal["baseline", "candidate", "confirmation"]
Text = Annotated[str, AfterValidator(redact)]  # text from a trainer, which may contain a secret


def without_secrets(objective: Objective) -> Objective:
    return replace(objective, protocol=masked(objective.protocol))


def checkpoint_name(trial_key: str, step: int) -> str:
    """A unique name: a worker that outlives its driver must not write into a later worker's checkpoint."""
    return f"{trial_key}_step-{step}_{uuid4().hex[:8]}"


def checkpoint_origin(name: str) -> tuple[str, int] | None:
    """The trial's key and the step, unless `name` is not one of ours."""
    trial_key, _, rest = name.partition("_step-")
    step = rest.partition("_")[0]
    return (trial_key, int(step)) if step.isdecimal() else None


def _within_store(name: str) -> str:
    """Anyone may have written the record, and we delete and overwrite the checkpoints that it names."""
    if "/" in name or checkpoint_origin(name) is None:
        raise BadInput(f"The output folder's record has been tampered with: {name!r} is not a checkpoint's name.")
    return name


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Evaluation(Frozen):
    step: int
    value: float
    metrics: dict[str, float]  # the interval's mean losses, and all that `evaluate` returned
    checkpoint: Annotated[str, AfterValidator(_within_store)]
    pictures: dict[str, str]  # a picture's name, and its file in the store
    time: float
    seconds: float  # spent in `train` and `evaluate`
    evaluation_seconds: float = 0  # the part of `seconds` spent in `evaluate`
    checksums: dict[str, str] | None = None  # of the checkpoint's files; the first release stored none
    hopeless: Text | None = None  # why the trainer advises stopping the trial
    disqualification: Text | None = None  # why its checkpoint must not win while there is another
    start_digests: dict[str, str] = {}  # of the files that the run started from; in its first evaluation
    position: tuple[float, ...] = ()  # a script's own epoch and step, used to recognise a repeated line
    notes: tuple[Text, ...] = ()  # about metrics or pictures that were left out


class Output(Frozen):
    """A script's output folder, as the script left it. All evaluations of a run name that one folder."""

    checksums: dict[str, str]
    pictures: dict[str, str]


class Ending(Frozen):
    state: State
    reason: Text | None = None
    traceback: Text | None = None
    time: float
    conditions: str | None = None  # a digest of the code and resources, if it failed on a slot known to be healthy
    was_paused: bool = False  # it was still paused when the search ended, and can resume if it is extended
    output: Output | None = None  # of a script that has ended by itself


class Trial(Frozen):
    """A search trial, or a confirmation run, which repeats the search trial `repeats` on a new seed."""

    number: int
    uid: str
    params: Params
    settings: Params  # empty until the trainer has accepted `params`
    time: float
    repeats: int | None = None
    inactive: tuple[str, ...] = ()  # the settings that have no effect
    from_optuna: bool = False  # added to the study from outside
    reached: int = 0  # the furthest step from which it had to go back to an earlier checkpoint
    evaluations: tuple[Evaluation, ...] = ()
    ending: Ending | None = None

    @property
    def group(self) -> Group:
        return "trial" if self.repeats is None else "confirmation"

    @property
    def role(self) -> Role:
        if self.repeats is not None:
            return "confirmation"
        return "baseline" if self.number == 0 else "candidate"

    @property
    def is_stray(self) -> bool:
        """Whether it was added through Optuna and ended without running. Budgets and samplers ignore it."""
        return self.from_optuna and not self.settings and self.ending is not None

    @property
    def own_values(self) -> Params:
        """The values that override `config`. The baseline has none: its `params` repeat `config` and defaults."""
        return {} if self.role == "baseline" else self.params

    @property
    def key(self) -> str:
        return f"{self.group}-{self.number}"

    @property
    def label(self) -> str:
        if self.role == "confirmation":
            return f"trial {self.repeats} seed {self.params.get('seed')}"
        return "trial 0 (baseline)" if self.role == "baseline" else f"trial {self.number}"

    def setting(self, key: str) -> Any:
        """The value that it was given, whether or not that key was searched."""
        return self.params.get(key, self.settings.get(key))

    def shown(self, key: str) -> Any:
        if key in self.inactive:
            return "–"
        return self.setting(key) if key in self.params or key in self.settings else "default"

    @property
    def state(self) -> State:
        return self.ending.state if self.ending else "unfinished"

    @property
    def reason(self) -> str | None:
        return self.ending.reason if self.ending else None

    @property
    def step(self) -> int:
        return self.evaluations[-1].step if self.evaluations else 0

    @property
    def output(self) -> Output | None:
        return self.ending.output if self.ending else None

    @property
    def pictured(self) -> list[Evaluation]:
        """The evaluations that have pictures. What a script has left in its output counts as the last one's."""
        evaluations = list(self.evaluations)
        if self.output and evaluations:
            evaluations[-1] = evaluations[-1].model_copy(update={"pictures": self.output.pictures})
        return [item for item in evaluations if item.pictures]

    @property
    def can_resume(self) -> bool:
        return self.ending is not None and self.ending.was_paused

    @property
    def has_result(self) -> bool:
        return bool(self.evaluations) and self.state != "failed"


@dataclass(frozen=True)
class ScoreKey:
    """Identifies an additional measurement of a checkpoint."""

    checkpoint: str
    purpose: Literal["rescore", "test"]
    changes: str = "{}"  # to the settings, as JSON

    @property
    def changed_settings(self) -> Params:
        return dict(json.loads(self.changes))

    def __str__(self) -> str:
        """The stored form of the key."""
        return f"{self.checkpoint} {'test' if self.purpose == 'test' else self.changes}"

    @classmethod
    def parse(cls, key: object) -> ScoreKey:
        checkpoint, _, rest = str(key).partition(" ")
        return cls(checkpoint, "test") if rest == "test" else cls(checkpoint, "rescore", rest)


class Score(Frozen):
    """A checkpoint, measured once more. `value` is None if that failed, or was a test on held-out data."""

    value: float | None = None
    protocol: Text | None = None
    metrics: dict[str, float] = {}
    fresh_noise: bool = False
    can_export: bool = False
    raw_value: float | None = None  # without the weight average. A rescore that has no average repeats `value`
    error: Text | None = None


class CodeChange(Frozen):
    """An edit of the user's trainer that was accepted while the search had results."""

    files: tuple[str, ...]
    trials: int  # how many had started


class Curve(Frozen):
    """A trial's learning curve, as the sampler's model uses it: see `analysis/curves.py`."""

    trial: int
    params: Params
    scores: tuple[tuple[float, float], ...]  # pairs of progress and score


class Lesson(Frozen):
    """What an earlier search found. It holds ranks, and none of that search's values."""

    folder: str
    curves: tuple[Curve, ...]  # best first


class Counts(Frozen):
    trials: int = 0
    runs: int = 0


class Header(Frozen):
    format: int = FORMAT
    id: str
    spec: Spec
    objective: Annotated[Objective, AfterValidator(without_secrets)]
    checkpoints: str | None  # None: in the output folder
    versions: dict[str, str]
    origin: Origin | None = None
    auto: Params = {}  # what `auto` stands for
    plotted_together: tuple[str, ...] = ()
    starts_from: str | None = None
    hard_edges: tuple[tuple[str, End], ...] = ()  # the ends of searched ranges that the trainer cannot go beyond
    code: dict[str, str] = {}  # a digest of each file of the user's own trainer
    code_changes: tuple[CodeChange, ...] = ()
    fingerprints: dict[str, str] = {}  # of the settings that come from environment variables
    word_fingerprints: dict[str, str] = {}  # of masked values that are not credentials, such as `split_key: train`
    first_release: Counts | None = None  # how much of the record release 0.1.0 made; None: all of it
    reuses_baseline: bool = False  # whether the confirmation may count the baseline's own run
    lessons: tuple[Lesson, ...] = ()

    @field_validator("spec", mode="before")
    @classmethod
    def _known_keys(cls, stored: Any) -> Any:
        """A record must open even if it holds a key that the spec no longer has."""
        if isinstance(stored, Spec):
            return stored
        return {key: value for key, value in stored.items() if key in Spec.model_fields}

    @model_validator(mode="before")
    @classmethod
    def _mask_what_the_first_release_stored(cls, stored: Any) -> Any:
        if isinstance(stored["spec"], Spec) or stored.get("first_release"):
            return stored
        return stored | {"spec": stored["spec"] | {"config": masked(stored["spec"]["config"])}}


class Snapshot(Frozen):
    header: Header
    trials: tuple[Trial, ...] = ()
    runs: tuple[Trial, ...] = ()
    scores: dict[Annotated[ScoreKey, PlainValidator(ScoreKey.parse), PlainSerializer(str, str)], Score] = {}
    hours: float = 0
    closed: str = ""  # the limits and the amount of work at which the search trials ended

    @property
    def spec(self) -> Spec:
        return self.header.spec

    @property
    def objective(self) -> Objective:
        return self.header.objective

    @property
    def baseline(self) -> Trial:
        return self.trials[0]

    @property
    def made_by_first_release(self) -> Counts:
        return self.header.first_release or Counts(trials=len(self.trials), runs=len(self.runs))

    @property
    def scores_on_fresh_noise(self) -> bool:
        """Whether `rescore` may be used. If one run was scored without it, all must be, to keep them comparable."""
        return all(score.fresh_noise for score in self.scores.values() if score.value is not None)

    @property
    def has_evaluations(self) -> bool:
        return any(trial.evaluations for trial in self.trials)

    @property
    def everything(self) -> tuple[Trial, ...]:
        return self.trials + self.runs

    @property
    def start_digests(self) -> dict[str, str]:
        digests: dict[str, str] = {}
        for trial in self.everything:
            if trial.evaluations:
                digests |= trial.evaluations[0].start_digests
        return digests

    def latest(self, trial: Trial) -> Trial:
        return (self.trials if trial.group == "trial" else self.runs)[trial.number]

    def steps_spent(self, trial: Trial) -> int:
        """The trial's progress, scaled so that a full run is `steps`. A script's full run may print fewer values."""
        steps = self.spec.steps
        length = self.baseline.step if self.baseline.state == "completed" else steps
        return steps if trial.state == "completed" else min(steps, trial.step * steps // length)

    def cost(self, value: float) -> float:
        """The value, negated when maximising, so that lower is better."""
        return value if self.objective.mode == "min" else -value

    def standing(self, evaluation: Evaluation) -> tuple[bool, float]:
        """A sort key that puts the best evaluation first, and disqualified ones last."""
        return evaluation.disqualification is not None, self.cost(evaluation.value)

    def best_of(self, evaluations: Iterable[Evaluation]) -> Evaluation:
        return min(evaluations, key=self.standing)

    def is_eligible(self, trial: Trial) -> bool:
        """Whether it has a result that is not disqualified."""
        return trial.has_result and not self.peak(trial).disqualification

    def peak(self, trial: Trial) -> Evaluation:
        """A GAN often gets worse late, so a trial counts by its best evaluation."""
        return self.best_of(trial.evaluations)

    def ranking(self) -> list[Trial]:
        """The search trials that have a result, best first."""
        return sorted((t for t in self.trials if t.has_result), key=lambda trial: self.standing(self.peak(trial)))
