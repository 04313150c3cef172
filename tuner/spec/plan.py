"""A checked spec, which turns suggested values into trainer configs."""

import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic.fields import FieldInfo

from trainables import Operational, TrainerConfig
from tuner.spec.fields import all_fields, flatten, is_marked, unflatten
from tuner.spec.model import Params, Spec
from tuner.support.redact import redact_values


def identity(settings: object) -> str:
    return json.dumps(settings, sort_keys=True)


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    source: str  # a path, or a bundled space's name
    overrides: tuple[str, ...] = ()
    baseline_only: bool = False
    based_on: str | None = None  # the bundled space that the file is an edited copy of


@dataclass(frozen=True)
class Origin:
    """Which parts of a spec are the user's, and which a release's."""

    given: tuple[str, ...] = ()  # the dotted keys that the file or `--set` names; all others are defaults
    space: str | None = None  # the bundled space, if it is one
    released: dict[str, Any] | None = None  # that space without the user's edits


@dataclass(frozen=True)
class OldDefault:
    """A trial recorded `value` where the trainer's default is now `today`."""

    key: str
    today: Any
    value: Any
    context: str  # of that trial


def context(settings: Params) -> str:
    """The choices that a default may depend on, such as the method and the architecture."""
    return identity({key: value for key, value in settings.items() if not isinstance(value, float) and key != "seed"})


@dataclass(frozen=True)
class Plan:
    request: Request
    spec: Spec  # `config` holds only what the user set, by dotted key, so that other defaults follow each trial
    config_class: type[TrainerConfig]
    origin: Origin = field(default_factory=Origin)
    old_defaults: tuple[OldDefault, ...] = ()
    auto: Mapping[str, Any] = field(default_factory=dict)  # what `auto` stands for in this search

    @property
    def source(self) -> str:
        return self.request.source

    @cached_property
    def fields(self) -> dict[str, FieldInfo]:
        return all_fields(self.config_class)

    def values(self, params: Params) -> dict[str, Any]:
        """What a trial's config is built from."""
        flat = self._given(params)
        if self.old_defaults:
            flat = self._kept(self.dump_as_given(params)) | flat
        if self.auto:
            dumped = self._dump(unflatten(flat, self.fields))
            flat |= {key: value for key, value in self.auto.items() if dumped.get(key) == "auto"}
        return unflatten(flat, self.fields)

    def _given(self, params: Params) -> Params:
        return {"steps": self.spec.steps, "seed": self.spec.seed} | self.spec.config | params

    def _kept(self, today: Params) -> Params:
        """The old defaults that apply. Where several would, that of a trial with the same choices comes first."""
        here = context(today)
        matching = [old for old in self.old_defaults if today.get(old.key) == old.today]
        return {old.key: old.value for old in sorted(matching, key=lambda old: old.context == here)}

    def config(self, params: Params) -> TrainerConfig:
        return self.config_class.model_validate(self.values(params))

    def dump(self, params: Params) -> Params:
        """Every setting of a trial, defaults resolved, by dotted key."""
        return self._dump(self.values(params))

    def dump_as_given(self, params: Params) -> Params:
        """The same with today's defaults, and with `auto` left as it is."""
        return self._dump(unflatten(self._given(params), self.fields))

    def _dump(self, values: dict[str, Any]) -> Params:
        config = self.config_class.model_validate(values)
        return flatten(config.model_dump(mode="json", exclude=set(type(config).model_computed_fields)), self.fields)

    def auto_in_baseline(self) -> Params:
        """The values that the baseline takes for `auto`, where they have an effect."""
        given, inactive = self.dump_as_given({}), self.inactive({})
        return {key: value for key, value in self.auto.items() if given.get(key) == "auto" and key not in inactive}

    def inactive(self, params: Params) -> tuple[str, ...]:
        return tuple(sorted(self.config(params).inactive_settings()))

    def identity(self, params: Params) -> str:
        """The same for all points that train alike."""
        point = identity(params)
        if point not in self._identities:
            inactive = self.inactive(params)
            active = {key: value for key, value in self.settings(params).items() if key not in inactive}
            self._identities[point] = identity(active)
        return self._identities[point]

    @cached_property
    def _identities(self) -> dict[str, str]:
        """Each decision asks for every trial's, and building a config is slow."""
        return {}

    def settings(self, params: Params) -> Params:
        """The settings that decide a trial's result, as they are recorded."""
        dumped = redact_values(self.dump(params))
        return {key: value for key, value in dumped.items() if not is_marked(self.fields, key, Operational)}

    def complete(self, params: Params) -> Params:
        """`params`, with the value that follows for each searched setting that it leaves out. None is inactive."""
        dumped, inactive = self.dump(params), self.inactive(params)
        return {key: dumped.get(key, params.get(key)) for key in [*self.spec.search, *params] if key not in inactive}

    @cached_property
    def fixed_points(self) -> dict[str, Params]:
        """The trials that no sampler picks, by their settings' identity: the baseline, `include`, and a grid."""
        points: list[Params] = [{}, *self.spec.include]
        if self.spec.is_grid:
            lists = {key: values for key, values in self.spec.search.items() if isinstance(values, list)}
            points += [{"seed": seed} | point for point in self.spec.include for seed in lists.get("seed", [])]
            points += [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]
        unique: dict[str, Params] = {}
        for point in points:
            unique.setdefault(self.identity(point), point)
        return unique

    def resolved(self) -> Spec:
        """The spec as it is shown and stored: with every setting of the baseline, and without passwords."""
        dumped = {key: value for key, value in self.dump({}).items() if key not in ("steps", "seed")}
        return self.spec.model_copy(update={"config": redact_values(unflatten(dumped, self.fields))})

    def as_typed(self) -> dict[str, Any]:
        """The spec without its defaults, so that whoever reads it can still tell those from the user's values."""
        given = self.origin.given
        data = {key: value for key, value in self.spec.to_data().items() if key in given}
        for section in ("asha", "confirm", "resources"):
            if data.get(section):
                data[section] = {key: value for key, value in data[section].items() if f"{section}.{key}" in given}
        return data

    def no_gpu(self, where: str) -> str:
        alternative = (self.spec.cpu_alternative or "").removesuffix(".yaml")
        way_out = f"Try {alternative}.yaml, which needs none" if alternative else "Set it to 0 to train on the CPU"
        return f"resources.gpus: a trial asks for {self.spec.resources.gpus:g}, but {where} has no GPU. {way_out}."
