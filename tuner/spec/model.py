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
    """The step of the first evaluation, but at least 1/30 of the run: earlier values say too little."""
    return min(steps, max(evaluate_every, steps // 30))


class Asha(Settings):
    """Pauses or stops weak trials. They are compared at `grace_steps` × `reduction_factor`^k, up to half of `steps`."""

    grace_steps: int | None = Field(
        default=None,
        ge=1,
        description="No trial is paused before this step. Default: the first evaluation, but at least `steps` / 30.",
    )
    reduction_factor: int = Field(
        default=3, ge=2, description="While new trials start, at most one trial in this many continues past each rung."
    )


class Confirm(Settings):
    """Trains the finalists and the baseline again on new seeds, to tell a real gain from luck."""

    finalists: int = Field(default=1, ge=1, le=20, description="How many of the best trials to train again.")
    seeds: int = Field(
        default=4,
        ge=2,
        le=100,
        description="The number of runs for each finalist and for the baseline. The baseline's run in the search "
        "counts as one.",
    )
    baseline_seeds: int | None = Field(
        default=None, ge=2, le=100, description="The number of runs for the baseline. Default: `seeds`."
    )
    also: dict[str, Any] = Field(
        default={},
        description="Other measurement settings, such as sample counts, with which each run is scored again.",
    )

    @property
    def seeds_of_baseline(self) -> int:
        return self.baseline_seeds or self.seeds

    def new_runs(self, reuses_baseline: bool = True) -> int:
        return self.finalists * self.seeds + self.seeds_of_baseline - reuses_baseline


class Resources(Settings):
    """The hardware for one trial."""

    cpus: float = Field(
        default=1,
        ge=0.01,
        description="CPU cores for the trial, which also set its thread count. Default: one per process.",
    )
    gpus: float = Field(
        default=0,
        ge=0,
        le=MAX_PROCESSES,
        description="GPUs for the trial. With 0.5, two trials share a GPU. With 0, the trial sees no GPU.",
    )
    processes: int = Field(
        default=1,
        ge=1,
        le=MAX_PROCESSES,
        description="The number of processes that train the trial. Default: one per whole GPU, and at least one.",
    )

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    @property
    def default_processes(self) -> int:
        return max(1, int(self.gpus))

    @property
    def threads(self) -> int:
        """The number of threads for each process."""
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
        default={},
        description="The trainer's settings. Together with its defaults, they define the baseline (trial 0).",
    )
    search: dict[str, Entry] = Field(
        default={}, description="A range or a list for each setting to search. Use a dotted key for a nested setting."
    )
    include: list[Params] = Field(
        default=[], description="Points to run right after the baseline. They count towards `trials`."
    )
    learn_from: Annotated[list[str], BeforeValidator(as_list)] = Field(
        default=[], max_length=20, description="Output folders of earlier searches, whose trials serve as a prior."
    )
    trials: int | None = Field(
        default=1,
        ge=1,
        le=100_000,
        description="The maximum number of trials, including the baseline. Optional with a budget. A grid sets it to "
        "its number of points.",
    )
    steps: int = Field(default=1, ge=1, description="Training steps of a full trial. Default: the trainer's.")
    evaluate_every: int = Field(
        default=1,
        ge=1,
        description="The number of steps between evaluations. Each saves a checkpoint, and the last step always has "
        "one. Default: `steps` / 10.",
    )
    sampler: Literal["curves", "tpe", "gp", "cmaes", "random", "grid"] = Field(
        default="curves",
        description="The algorithm that picks the next trial. `grid` needs lists or ranges with a `step`, and runs "
        "each point once.",
    )
    seed: int = Field(
        default=0, ge=0, lt=2**31, description="The random seed of all search trials. A grid may give a list of seeds."
    )
    asha: Asha | None = Field(
        default=Asha(),
        description="Early stopping with ASHA. `false` runs every trial to its end. Default: on, but off in a grid.",
    )
    confirm: Confirm | None = Field(
        default=None, description="Trains the best trials again on new seeds, to confirm the winner. Default: off."
    )
    resources: Resources = Field(default=Resources(), description="The hardware for one trial.")
    max_hours: float | None = Field(
        default=None,
        gt=0,
        description="The time budget in hours for the whole search, including restarts and confirmation.",
    )
    total_steps: int | None = Field(
        default=None, ge=1, description="The budget in training steps for the whole search, including confirmation."
    )
    stall_seconds: float | None = Field(
        default=None,
        gt=0,
        description="The time limit for one interval (train, evaluate and save). After it, the worker is replaced. "
        "Default: derived from the earlier intervals.",
    )
    cpu_alternative: str | None = Field(default=None, description="The spec to suggest on a machine without a GPU.")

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
        """The number of full runs that a budget must cover, and a description of them."""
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
        """The resources of one worker, under Ray's names."""
        return {"CPU": self.resources.cpus / self.workers, "GPU": self.resources.gpus / self.workers}

    @property
    def worker_variables(self) -> dict[str, str]:
        """A worker's environment variables. They fix the thread count, on which a result's last digits depend."""
        processes = self.resources.processes
        names = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
        variables = dict.fromkeys(names, str(self.resources.threads))
        if not self.resources.gpus:
            variables["CUDA_VISIBLE_DEVICES"] = ""  # Ray would show all GPUs to a trial that asks for none
        if self.is_script and processes > 1:
            # Defaults for torchrun. In standalone mode it takes a free port, so that trials do not collide.
            variables |= {"PET_NPROC_PER_NODE": str(processes), "PET_STANDALONE": "1", "PET_LOCAL_ADDR": LOOPBACK}
            variables |= ON_LOOPBACK
        return variables

    @field_validator("asha", "confirm", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        word = str(value).lower()
        if word in ("false", "no", "off", "none"):
            return None
        if word in ("true", "yes", "on"):
            return {}
        return value

    @field_validator("name")
    @classmethod
    def _printable(cls, name: str) -> str:
        if not name.isprintable() or not name.strip():
            raise ValueError("must be one line of visible text")
        return name.strip()

    def to_data(self) -> dict[str, Any]:
        """The spec as plain data, in the form of a spec file."""
        data = self.model_dump(mode="json")
        return data | {"asha": data["asha"] or False}
