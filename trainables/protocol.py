"""What a search needs from a trainer. Importing this module does not import torch."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Literal,
    Protocol,
    Union,
    get_args,
    get_origin,
    runtime_checkable,
)

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from torch import Tensor, nn


class Diverged(Exception):
    """Training cannot go on with these settings. The message is the trial's reason."""


class SettingError(ValueError):
    """A setting cannot work, for example because the data that it names is missing."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(key, cause)
        self.key = key
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.key}: {self.cause}"


@dataclass(frozen=True)
class Objective:
    """The metric that a search optimises. Values of different protocols are never ranked together."""

    name: str
    mode: Literal["min", "max"]
    protocol: str | None = None


@dataclass(frozen=True)
class Measurement:
    """`Annotated` mark: the setting changes how the objective is measured, so it cannot be searched.

    `rescore` says whether a trained checkpoint may be scored under another value, in `confirm.also`. That is wrong for
    a setting that picks the data, or splits it. By default it is allowed, unless the setting is a path.
    """

    rescore: bool | None = None


@dataclass(frozen=True)
class Operational:
    """`Annotated` mark: the setting never changes a result, so it may differ when a search continues."""


@dataclass(frozen=True)
class PathSetting:
    """`Annotated` mark: a text setting holds a path, unless it is one of `names`. A `Path` field needs no mark."""

    names: tuple[str, ...] = ()


def members(annotation: Any) -> list[Any]:
    """The types that a union allows, without their `Annotated` marks."""
    if get_origin(annotation) is Annotated:
        return members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for argument in get_args(annotation) for member in members(argument)]
    return [annotation]


def choices(annotation: Any) -> list[Any]:
    """The values of every `Literal` that a type allows."""
    return [choice for member in members(annotation) if get_origin(member) is Literal for choice in get_args(member)]


class Settings(BaseModel):
    """A frozen model that refuses unknown keys and reads the names of choices in any letter case."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        field = cls.model_fields[str(info.field_name)]
        kinds = [kind for kind in members(field.annotation) if kind not in (NoneType, Literal["auto"])]
        if isinstance(value, bool) and all(kind in (int, float) for kind in kinds):
            raise ValueError("must be a number")  # pydantic would take true for 1
        if not isinstance(value, str):
            return value
        names = [name for name in choices(field.annotation) if isinstance(name, str)]
        names += [name for mark in field.metadata if isinstance(mark, PathSetting) for name in mark.names]
        if value in names:
            return value
        return next((name for name in names if name.casefold() == value.casefold()), value)


class TrainerConfig(Settings):
    """A trainer's settings. The search fills in `steps` and `seed`."""

    plotted_together: ClassVar[tuple[str, ...]] = ()  # two settings that the report shows on one plane
    starts_from: ClassVar[str | None] = None  # the setting that takes an output folder, to train on from its best

    steps: int = Field(default=1000, ge=1, description="Length of the whole run, which schedules scale with.")
    seed: int = Field(default=0, ge=0, description="Fixes initialisation, batches and the evaluation noise.")

    @property
    @abstractmethod
    def objective(self) -> Objective:
        """What to optimise. Read only after `prepare`, so the protocol may describe the data."""

    def preflight(self, device: str) -> None:
        """Take a few real steps on made-up data, and raise if the GPU cannot. Called before `prepare`."""

    def speed_settings(self, device: str) -> dict[str, Any]:
        """What `auto` stands for in operational settings on this kind of GPU node. Called after `preflight`.

        It may try what could fail: an error or a crash only leaves the settings at `auto`.
        """
        return {}

    def prepare(self) -> None:
        """Download, check and cache, before any trial. Safe to repeat; raises `SettingError`."""

    @abstractmethod
    def build(self, device: str) -> Trainer:
        """A new trainer at step 0, on "cpu" or "cuda"."""

    def hopeless(self, metrics: Mapping[str, float]) -> str | None:
        """Why a trial with this evaluation is not worth continuing, if so. Asked only where ASHA could stop it."""
        return None

    def disqualification(self, metrics: Mapping[str, float]) -> str | None:
        """Why the checkpoint with this evaluation must not win while there is another, if so."""
        return None

    def inactive_settings(self) -> set[str]:
        """The settings that have no effect beside the others. Trials that differ only in those are one trial."""
        return set()

    def auto_values(self, device: str) -> dict[str, Any]:
        """What `auto` or None stands for in each setting that takes it, on this data and hardware.

        A search asks its baseline once, after `prepare`, and gives the answer to every trial that leaves it open.
        """
        return {}

    def start_digests(self) -> dict[str, str]:
        """A digest, by path, of each file that a run starts from. A search starts no trial from a changed one."""
        return {}


class Trainer(Protocol):
    def train(self, steps: int) -> dict[str, float]:
        """Take `steps` more steps and return the mean losses. Raises `Diverged`."""

    def evaluate(self) -> dict[str, float]:
        """Metrics that include the objective. Leaves training untouched."""

    def save(self, directory: Path) -> None:
        """Write everything needed to continue into an existing, empty folder."""

    def load(self, directory: Path) -> None:
        """Continue from what `save` wrote."""


@runtime_checkable
class CanDistribute(Protocol):
    """Of a config, whose trials may then have several processes."""

    def build_distributed(self, device: str, rank: int, world_size: int) -> Trainer:
        """As `build`, in each process. torch.distributed's default group is ready, and "cuda" is this process's card.

        Every process loads, trains and evaluates. Rank 0 alone saves and takes pictures, and its numbers count.
        """


@runtime_checkable
class HasPictures(Protocol):
    def pictures(self) -> Mapping[str, Any]:
        """Named images or batches of them, as arrays or tensors, taken after each evaluation. Changes nothing.

        The report follows the first one over time, shows one named "real" beside it, and the winner's "nearest".
        """


@runtime_checkable
class CanSample(Protocol):
    def sample(self, count: int, seed: int) -> Iterator[NDArray[np.uint8]]:
        """`count` images in (N, H, W, 1 or 3) batches, from the distribution that `evaluate` scores."""


@runtime_checkable
class CanExport(Protocol):
    def export(self) -> tuple[nn.Module, Tensor]:
        """A module to hand over, which `torch.export` can trace, and an input batch of at least 2; on the CPU."""


@runtime_checkable
class CanRescore(Protocol):
    def rescore(self, seed: int) -> dict[str, float]:
        """As `evaluate`, on noise drawn from `seed` that no evaluation has used."""


@runtime_checkable
class HasAverage(Protocol):
    def evaluate_raw(self) -> dict[str, float] | None:
        """As `evaluate`, with the weights as trained in place of their average; None if this run keeps no average."""


@runtime_checkable
class CanTest(Protocol):
    def test(self) -> dict[str, float]:
        """Metrics on held-out data. A search asks its winner, once, and never chooses by them."""
