"""What is recorded about a search. All of it is immutable, so any thread may hold a snapshot."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from trainables import Objective
from tuner.spec.model import Params, Spec
from tuner.spec.plan import Origin

FORMAT = 1

State = Literal["completed", "stopped", "diverged", "failed", "unfinished"]
Group = Literal["trial", "confirmation"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Evaluation(Frozen):
    step: int
    value: float
    metrics: dict[str, float]  # the interval's mean losses, and all that `evaluate` returned
    checkpoint: str
    pictures: dict[str, str]  # a picture's name, and its file in the store
    time: float
    seconds: float  # spent in `train` and `evaluate`
    disqualification: str | None = None  # why its checkpoint must not win while there is another
    start_digests: dict[str, str] = {}  # of the files that the run started from; in its first evaluation


class Ending(Frozen):
    state: State
    reason: str | None = None
    traceback: str | None = None
    time: float


class Trial(Frozen):
    """A search trial, or a confirmation run, which repeats the search trial `repeats` on a new seed."""

    number: int
    uid: str
    params: Params
    settings: Params
    time: float
    repeats: int | None = None
    inactive: tuple[str, ...] = ()  # the settings that have no effect
    evaluations: tuple[Evaluation, ...] = ()
    ending: Ending | None = None

    @property
    def group(self) -> Group:
        return "trial" if self.repeats is None else "confirmation"

    @property
    def key(self) -> str:
        return f"{self.group}-{self.number}"

    @property
    def label(self) -> str:
        if self.repeats is not None:
            return f"trial {self.repeats} seed {self.params['seed']}"
        return f"trial {self.number}" if self.number else "trial 0 (baseline)"

    def setting(self, key: str) -> Any:
        """The value that it was given, whether or not that key was searched."""
        return self.params.get(key, self.settings.get(key))

    def shown(self, key: str) -> Any:
        return "–" if key in self.inactive else self.setting(key)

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
    def has_result(self) -> bool:
        return bool(self.evaluations) and self.state != "failed"


class Score(Frozen):
    """A checkpoint, measured once more. `value` is None if that failed, or was a test on held-out data."""

    value: float | None = None
    protocol: str | None = None
    metrics: dict[str, float] = {}
    fresh_noise: bool = False
    can_export: bool = False
    raw_value: float | None = None  # the objective without the weight average
    error: str | None = None


class Header(Frozen):
    format: int = FORMAT
    id: str
    spec: Spec
    objective: Objective
    checkpoints: str | None  # None: in the output folder
    versions: dict[str, str]
    origin: Origin | None = None
    auto: Params = {}  # what `auto` stands for


class Snapshot(Frozen):
    header: Header
    trials: tuple[Trial, ...] = ()
    runs: tuple[Trial, ...] = ()
    scores: dict[str, Score] = {}
    hours: float = 0

    @property
    def spec(self) -> Spec:
        return self.header.spec

    @property
    def objective(self) -> Objective:
        return self.header.objective

    @property
    def everything(self) -> tuple[Trial, ...]:
        return self.trials + self.runs

    @property
    def start_digests(self) -> dict[str, str]:
        firsts = (trial.evaluations[0] for trial in self.everything if trial.evaluations)
        return {path: digest for first in firsts for path, digest in first.start_digests.items()}

    def latest(self, trial: Trial) -> Trial:
        return (self.trials if trial.group == "trial" else self.runs)[trial.number]

    def cost(self, value: float) -> float:
        """The value such that lower is better."""
        return value if self.objective.mode == "min" else -value

    def standing(self, evaluation: Evaluation) -> tuple[bool, float]:
        """Sorts the best first, and the disqualified after all others."""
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
