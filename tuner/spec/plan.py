"""A checked spec, which turns suggested values into trainer configs."""

import itertools
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic.fields import FieldInfo

from trainables import Operational, TrainerConfig
from tuner.redact import redact_values
from tuner.spec.fields import all_fields, flatten, is_marked, unflatten
from tuner.spec.model import Params, Spec


def identity(settings: Params) -> str:
    return json.dumps(settings, sort_keys=True)


@dataclass(frozen=True)
class Plan:
    source: str
    spec: Spec  # `config` holds only what the user set, by dotted key, so that other defaults follow each trial
    config_class: type[TrainerConfig]

    @cached_property
    def fields(self) -> dict[str, FieldInfo]:
        return all_fields(self.config_class)

    def values(self, params: Params) -> dict[str, Any]:
        """What a trial's config is built from."""
        return unflatten({"steps": self.spec.steps, "seed": self.spec.seed} | self.spec.config | params, self.fields)

    def config(self, params: Params) -> TrainerConfig:
        return self.config_class.model_validate(self.values(params))

    def dump(self, params: Params) -> Params:
        """Every setting of a trial, defaults resolved, by dotted key."""
        dumped = self.config(params).model_dump(mode="json", exclude=set(self.config_class.model_computed_fields))
        return flatten(dumped, self.fields)

    def settings(self, params: Params) -> Params:
        """The settings that decide a trial's result, as they are recorded."""
        dumped = redact_values(self.dump(params))
        return {key: value for key, value in dumped.items() if not is_marked(self.fields, key, Operational)}

    def complete(self, params: Params) -> Params:
        """`params`, with the value that follows for each searched setting that it leaves out."""
        dumped = self.dump(params)
        return {key: dumped.get(key, params.get(key)) for key in [*self.spec.search, *params]}

    @cached_property
    def fixed_points(self) -> dict[str, Params]:
        """The trials that no sampler picks, by their settings' identity: the baseline, `include`, and a grid."""
        points: list[Params] = [{}, *self.spec.include]
        if self.spec.sampler == "grid":
            lists = {key: values for key, values in self.spec.search.items() if isinstance(values, list)}
            points += [{"seed": seed} | point for point in self.spec.include for seed in lists.get("seed", [])]
            points += [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]
        unique: dict[str, Params] = {}
        for point in points:
            unique.setdefault(identity(self.settings(point)), point)
        return unique

    def resolved(self) -> Spec:
        """The spec as it is shown and stored: with every setting of the baseline, and without passwords."""
        dumped = {key: value for key, value in self.dump({}).items() if key not in ("steps", "seed")}
        return self.spec.model_copy(update={"config": redact_values(unflatten(dumped, self.fields))})

    def no_gpu(self, where: str) -> str:
        alternative = (self.spec.cpu_alternative or "").removesuffix(".yaml")
        way_out = f"Try {alternative}.yaml, which needs none" if alternative else "Set it to 0 to train on the CPU"
        return f"resources.gpus: a trial asks for {self.spec.resources.gpus:g}, but {where} has no GPU. {way_out}."
