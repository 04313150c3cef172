"""The spec's own keys. The trainer's settings, under `config`, are declared by the trainer."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from trainables.protocol import Settings
from tuner.spec.space import Condition, Entry, Space, Values, as_list
from tuner.support.network import LOOPBACK, ON_LOOPBACK

Params = dict[str, Any]
SCRIPT = "script"
MAX_PROCESSES = 1024


def earliest_rung(steps: int, evaluate_every: int) -> int:
    """The first evaluation, unless that comes too early in a run to say anything."""
    return min(steps, max(evaluate_every, steps // 30))


class Asha(Settings):
    """Pausing and stopping. Rungs lie at `grace_steps` × `reduction_factor`^k, up to half of `steps`."""

    grace_steps: int | None = Field(
        default=None,
        ge=1,
        description="No trial is paused earlier. Default: the first evaluation, but at least `steps` / 30.",
    )
    reduction_factor: int = Field(
        default=3, ge=2, description="While new trials start, at most one in this many passes a rung."
    )


class Confirm(Settings):
    """Trains the finalists and the baseline again on new seeds, to tell a real gain from luck."""

    finalists: int = Field(default=1, ge=1, le=20, description="How many of the best trials to train again.")
    seeds: int = Field(
        default=4,
        ge=2,
        le=100,
        description="Runs for each finalist, and for the baseline, whose run in the search counts as one.",
    )
    baseline_seeds: int | None = Field(
        default=None, ge=2, le=100, description="Another number of runs for the baseline. Default: `seeds`."
    )
    also: dict[str, Any] = Field(
        default={}, description="Measurement settings under which each run is scored once more, such as sample counts."
    )

    @property
    def seeds_of_baseline(self) -> int:
        return self.baseline_seeds or self.seeds

    def new_runs(self, reuses_baseline: bool = True) -> int:
        return self.finalists * self.seeds + self.seeds_of_baseline - reuses_baseline


class Resources(Settings):
    """What one trial gets."""

    cpus: float = Field(
        default=1, ge=0.01, description="CPU cores, and so threads, of all its processes. Default: one for each."
    )
    gpus: float = Field(
        default=0,
        ge=0,
        le=MAX_PROCESSES,
        description="GPUs, or a share of one: 0.5 lets two trials share a card. With 0, a trial sees none.",
    )
    processes: int = Field(
        default=1,
        ge=1,
        le=MAX_PROCESSES,
        description="How many processes train it together. Default: one for each whole GPU, and at least one.",
    )

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @property
    def default_processes(self) -> int:
        return max(1, int(self.gpus))

    @property
    def threads(self) -> int:
        """Of each process."""
        return max(1, int(self.cpus // self.processes))

    @field_validator("cpus", "gpus")
    @classmethod
    def _whole_or_a_share(cls, amount: float) -> float:
        if amount > 1 and amount % 1:
            raise ValueError("must be a whole number, or below 1")
        if 0 < amount < 0.01:
            raise ValueError("must be 0, or at least 0.01")
        return amount

    @model_validator(mode="after")
    def _follow_gpus(self) -> Self:
        # The model is frozen, and these values must not count as set.
        if "processes" not in self.model_fields_set:
            self.__dict__["processes"] = self.default_processes
        if "cpus" not in self.model_fields_set:
            self.__dict__["cpus"] = self.processes
        return self


class Spec(Settings):
    """One search."""

    name: str = Field(
        default="search",
        min_length=1,
        max_length=120,
        coerce_numbers_to_str=True,
        description="Names the output folder, the study and the MLflow experiment. Default: the file's stem.",
    )
    trainer: str = Field(default="gan", description="A built-in trainer's name, or `module:Class` of your own config.")
    trainer_path: str | None = Field(
        default=None,
        description="The folder that holds your own trainer's module, or in which a script runs. "
        "Default: the spec's folder.",
    )
    config: dict[str, Any] = Field(
        default={}, description="The trainer's settings. With its defaults they are the baseline, trial 0."
    )
    search: dict[str, Entry] = Field(
        default={}, description="A range or a list for each setting to search. A dotted key reaches a nested model."
    )
    include: list[Params] = Field(default=[], description="Points that run right after the baseline, within `trials`.")
    learn_from: Annotated[list[str], BeforeValidator(as_list)] = Field(
        default=[], max_length=20, description="Output folders of earlier searches, whose trials serve as a prior."
    )
    trials: int | None = Field(
        default=1,
        ge=1,
        le=100_000,
        description="The most trials, the baseline included. Optional with a budget. A grid derives it.",
    )
    steps: int = Field(default=1, ge=1, description="Training steps of a full trial. Default: the trainer's.")
    evaluate_every: int = Field(
        default=1,
        ge=1,
        description="Steps between evaluations and checkpoints; the last step has one too. Default: `steps` / 10.",
    )
    sampler: Literal["curves", "tpe", "gp", "cmaes", "random", "grid"] = Field(
        default="curves", description="What picks the next trial. A grid takes lists only, and runs each point once."
    )
    seed: int = Field(
        default=0, ge=0, lt=2**31, description="Shared by all search trials. A grid may give a list of seeds."
    )
    asha: Asha | None = Field(
        default=Asha(),
        description="Pausing and stopping; `false` runs every trial to its end. Default: on, but off in a grid.",
    )
    confirm: Confirm | None = Field(default=None, description="Confirmation of the winner. Default: none.")
    resources: Resources = Field(default=Resources(), description="What one trial gets.")
    max_hours: float | None = Field(
        default=None, gt=0, description="A budget for the whole search, over all its runs, confirmation included."
    )
    total_steps: int | None = Field(default=None, ge=1, description="The same budget, in training steps.")
    stall_seconds: float | None = Field(
        default=None,
        gt=0,
        description="The longest that one interval may take, before its worker is replaced. "
        "Default: derived from the earlier intervals.",
    )
    cpu_alternative: str | None = Field(default=None, description="The spec to suggest where there is no GPU.")

    @property
    def space(self) -> Space:
        """`search` without its conditions."""
        return {key: entry.values if isinstance(entry, Values) else entry for key, entry in self.search.items()}

    @property
    def conditions(self) -> dict[str, Condition]:
        return {key: entry.when for key, entry in self.search.items() if not isinstance(entry, list) and entry.when}

    @property
    def has_budget(self) -> bool:
        return bool(self.max_hours or self.total_steps)

    @property
    def has_rivals(self) -> bool:
        """Whether any trial may follow the baseline."""
        return self.trials != 1 or bool(self.include) or (self.is_grid and bool(self.search))

    def least_work(self) -> tuple[int, str]:
        """The full runs that any budget must hold, and those in words."""
        if not self.has_rivals:
            return 1, "the baseline"
        if not self.confirm:
            return 2, "the baseline and one other trial"
        runs = self.confirm.new_runs()
        return 2 + runs, f"the baseline, one other trial and {runs} confirmation runs"

    @property
    def is_grid(self) -> bool:
        """A grid lists its trials. Every other sampler picks them as the search goes."""
        return self.sampler == "grid"

    @property
    def is_script(self) -> bool:
        """A script runs by itself, so it can be stopped but not paused."""
        return self.trainer == SCRIPT

    @property
    def workers(self) -> int:
        """How many processes we start for one trial. A script starts its own."""
        return 1 if self.is_script else self.resources.processes

    @property
    def worker_resources(self) -> dict[str, float]:
        """By Ray's names."""
        return {"CPU": self.resources.cpus / self.workers, "GPU": self.resources.gpus / self.workers}

    @property
    def worker_variables(self) -> dict[str, str]:
        """For a worker's environment. The last bits of a result depend on the number of threads."""
        processes = self.resources.processes
        names = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
        variables = dict.fromkeys(names, str(self.resources.threads))
        if not self.resources.gpus:
            variables["CUDA_VISIBLE_DEVICES"] = ""  # Ray hides no card from a trial that asks for none
        if self.is_script and processes > 1:
            # The defaults of torchrun's options. Standalone, it takes a free port, so that trials do not collide.
            variables |= {"PET_NPROC_PER_NODE": str(processes), "PET_STANDALONE": "1", "PET_LOCAL_ADDR": LOOPBACK}
            variables |= ON_LOOPBACK
        return variables

    @field_validator("asha", "confirm", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        word = str(value).lower()
        return None if word in ("false", "no", "off", "none") else {} if word in ("true", "yes", "on") else value

    @field_validator("name")
    @classmethod
    def _printable(cls, name: str) -> str:
        if not name.isprintable() or not name.strip():
            raise ValueError("must be one line of visible text")
        return name.strip()

    def to_data(self) -> dict[str, Any]:
        """As it would be typed."""
        data = self.model_dump(mode="json")
        return data | {"asha": data["asha"] or False}
