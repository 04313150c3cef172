"""A checked spec, which turns suggested values into trainer configs."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from trainables import Operational, TrainerConfig
from trainables.script import ScriptConfig
from tuner.spec.fields import all_fields, anchor, flatten, is_marked, is_path, unflatten
from tuner.spec.model import Params, Spec
from tuner.spec.script import argument_fields
from tuner.spec.secrets import is_free_text, is_masked, is_secret, masked, secrets_in
from tuner.spec.space import End, every_point, is_ordered, just_beyond, unmet
from tuner.spec.variables import names_in, substitute
from tuner.support.redact import MASK, is_secret_name


def identity(settings: object) -> str:
    return json.dumps(settings, sort_keys=True)


def slow_digest(text: str, salt: str) -> str:
    """Slow on purpose, so that the text is hard to find by guessing."""
    return hashlib.scrypt(text.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=8).hex()


def is_open(value: Any) -> bool:
    """Whether the trainer may choose this value from the data or the hardware."""
    return value is None or value == "auto"


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    source: str  # a path, or a bundled space's name
    overrides: tuple[str, ...] = ()
    baseline_only: bool = False
    based_on: str | None = None  # the bundled space that the file is an edited copy of
    paths_from: str | None = None  # the folder of the spec that the file is a copy of
    trust_code: bool = False  # allow the code that an output folder's spec names
    for_sampling: bool = False  # sampling seldom needs a secret, so a masked one is allowed
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # a job's; they override the environment


@dataclass(frozen=True)
class Origin:
    """Which parts of a spec come from the user, and which from a release."""

    given: tuple[str, ...] = ()  # the dotted keys that the file or `--set` names; all others are defaults
    space: str | None = None  # the bundled space, if it is one
    released: dict[str, Any] | None = None  # that space without the user's edits


@dataclass(frozen=True)
class OldDefault:
    """A trial recorded `value` where the trainer's default is now `today`."""

    key: str
    today: Any
    value: Any
    context: str  # `context()` of that trial's settings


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
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # the variables that the spec names
    came_with_a_folder: bool = False  # the spec is from an output folder, which someone else may have written
    base: Path | None = None  # relative paths in the defaults of the user's own trainer start here
    start_copies: Path | None = None  # the folder with this search's copies of pretrained weights

    @property
    def source(self) -> str:
        return self.request.source

    @cached_property
    def fields(self) -> dict[str, FieldInfo]:
        return all_fields(self.config_class) | (argument_fields(self.spec) if self.spec.is_script else {})

    def values(self, params: Params) -> dict[str, Any]:
        """The nested values from which a trial's config is built."""
        flat = self._given(params)
        if self.old_defaults:
            flat = self._kept(self.dump_as_given(params)) | flat
        if self.auto:
            dumped = self._dump(unflatten(flat, self.fields))
            flat |= {key: value for key, value in self.auto.items() if is_open(dumped.get(key, ""))}
        return unflatten(flat | self._anchored_defaults(flat), self.fields)

    @cached_property
    def _path_keys(self) -> set[str]:
        return {key for key, item in self.fields.items() if is_path(item)}

    def anchored(self, key: str, value: Any) -> Any:
        return anchor(value, self.fields.get(key), self.base) if self.base else value

    def _anchored_defaults(self, given: Params) -> Params:
        """The default paths, made absolute. This is done per trial, as a default may depend on a searched setting."""
        keys = self._path_keys - given.keys()
        if self.base is None or not keys:
            return {}
        defaults = {key: value for key, value in self._dump(unflatten(given, self.fields)).items() if key in keys}
        anchored = {key: self.anchored(key, value) for key, value in defaults.items()}
        return {key: value for key, value in anchored.items() if value != defaults[key]}

    def _given(self, params: Params) -> Params:
        return {"steps": self.spec.steps, "seed": self.spec.seed} | self.spec.config | self.from_variables | params

    @cached_property
    def from_variables(self) -> Params:
        """The values of the settings that name a variable. A relative path is as on the command line."""
        return {
            key: anchor(substitute(value, self.variables), self.fields.get(key), Path.cwd())
            for key, value in self.spec.config.items()
            if names_in(value)
        }

    def _kept(self, today: Params) -> Params:
        """The old defaults that apply. If several do, the one from a trial with the same `context` wins."""
        here = context(today)
        matching = [old for old in self.old_defaults if today.get(old.key) == old.today]
        return {old.key: old.value for old in sorted(matching, key=lambda old: old.context == here)}

    def config(self, params: Params) -> TrainerConfig:
        return self.config_class.model_validate(self.values(params))

    @cached_property
    def script(self) -> ScriptConfig | None:
        """The baseline's config if the trainer is a script, else None."""
        return ScriptConfig.model_validate(self.values({})) if self.spec.is_script else None

    def dump(self, params: Params) -> Params:
        """Every setting of a trial, defaults resolved, by dotted key."""
        return self._dump(self.values(params))

    def dump_as_given(self, params: Params) -> Params:
        """Like `dump`, but with this release's defaults, and with `auto` not resolved."""
        return self._dump(unflatten(self._given(params), self.fields))

    def _dump(self, values: dict[str, Any]) -> Params:
        config = self.config_class.model_validate(values)
        return flatten(config.model_dump(mode="json", exclude=set(type(config).model_computed_fields)), self.fields)

    def auto_in_baseline(self) -> Params:
        """The values that the baseline takes for `auto`, where they have an effect."""
        given, inactive = self.dump_as_given({}), self.inactive({})
        return {key: value for key, value in self.auto.items() if given.get(key) == "auto" and key not in inactive}

    def _unmet(self, params: Params) -> set[str]:
        conditions = self.spec.conditions
        if not conditions:
            return set()
        unconditional = {key: value for key, value in params.items() if key not in conditions}
        return unmet(conditions, self.dump(unconditional) | params)

    def applicable(self, params: Params) -> Params:
        """`params` without the values whose `when` does not hold, which the trainer might refuse."""
        dropped = self._unmet(params)
        return {key: value for key, value in params.items() if key not in dropped}

    def inactive(self, params: Params) -> tuple[str, ...]:
        return tuple(sorted({*self.config(params).inactive_settings(), *self._unmet(params)}))

    def identity(self, params: Params) -> str:
        """A text that is equal for two points if they differ only in inactive settings."""
        point = identity(params)
        if point not in self._identities:
            params = self.applicable(params)
            inactive = self.inactive(params)
            active = {key: value for key, value in self.masked(params).items() if key not in inactive}
            self._identities[point] = identity(active)
        return self._identities[point]

    @cached_property
    def _identities(self) -> dict[str, str]:
        """A cache: each decision needs the identity of every trial, and building a config is slow."""
        return {}

    @cached_property
    def secret_keys(self) -> set[str]:
        return {key for key, item in self.fields.items() if is_secret(key, item)}

    def masked(self, params: Params) -> Params:
        """Every setting of a trial, without its secrets."""
        return {key: masked(value, key in self.secret_keys) for key, value in self.dump(params).items()}

    def shown(self, params: Params) -> Params:
        """Like `masked`, but with each `${env:NAME}` as it was written."""
        shown = self.masked(params)
        written = (self.from_variables.keys() & shown.keys()) - params.keys()
        return shown | {key: masked(self.spec.config[key], key in self.secret_keys) for key in written}

    def settings(self, params: Params) -> Params:
        """The settings that decide a trial's result, as they are recorded."""
        return {key: value for key, value in self.shown(params).items() if not is_marked(self.fields, key, Operational)}

    def holds_secret(self, key: str, value: Any) -> bool:
        return bool(secrets_in(value, key in self.secret_keys))

    def masked_keys(self) -> list[str]:
        """The settings under `config` that hold stars in place of a secret."""
        return [key for key, value in self.spec.config.items() if is_masked(value, key in self.secret_keys)]

    def to_hide(self, values: Params) -> dict[str, str]:
        """Each text that must not appear in logs or errors, with its replacement."""
        hidden: dict[str, str] = {}
        for key, value in values.items():
            declared = self.fields.get(key)
            # A plain default, such as `label_key = "labels"`, is in the source code, so it is not a secret.
            is_default = declared is not None and isinstance(value, str) and value == declared.default
            if not is_default:
                hidden |= dict.fromkeys(secrets_in(value, is_secret(key, declared)), MASK)
        for key, value in self.spec.config.items():
            is_text = key in self.fields and is_free_text(self.fields[key])
            names = [name for name in names_in(value) if is_text or is_secret_name(name)]
            hidden |= {self.variables[name]: f"${{env:{name}}}" for name in names}
        return hidden

    @cached_property
    def hidden(self) -> dict[str, str]:
        """`to_hide` of the baseline, whose defaults may come from the environment too."""
        plain = self.config({}).model_dump(exclude=set(self.config_class.model_computed_fields))
        return self.to_hide(flatten(plain, self.fields))

    def must_stay(self, key: str) -> bool:
        """Whether a setting must keep its value when the search continues. A secret may change."""
        is_secret_text = key in self.secret_keys and isinstance(self._baseline.get(key), str | None)
        return not is_secret_text and not is_marked(self.fields, key, Operational)

    @cached_property
    def _baseline(self) -> Params:
        return self.masked({})

    def fingerprint(self, key: str) -> str:
        """A digest of the baseline's value without its secrets, to notice a change."""
        text = identity(self._baseline.get(key))
        for name in filter(is_secret_name, self.variables):
            text = text.replace(identity(self.variables[name])[1:-1], MASK)
        return slow_digest(text, f"{self.spec.name} {key}")

    def complete(self, params: Params) -> Params:
        """`params` plus the default of each searched setting that it lacks, without inactive settings or secrets."""
        dumped, inactive = self.dump(params), self.inactive(params)
        known = params | dumped  # a script's argument may be left to the script's own default
        values = {key: known[key] for key in [*self.spec.search, *params] if key in known and key not in inactive}
        return {key: value for key, value in values.items() if not self.holds_secret(key, value)}

    @cached_property
    def fixed_points(self) -> dict[str, Params]:
        """The trials that no sampler picks, by their settings' identity: the baseline, `include`, and a grid."""
        points: list[Params] = [{}, *self.spec.include]
        if self.spec.is_grid:
            space = self.spec.space
            # The seed comes last, so that a point's seeds run together, and its checkpoints can soon go.
            seeds = {"seed": space.pop("seed")} if "seed" in space else {}
            for point in self.spec.include:
                points += [seed | point for seed in every_point(seeds)]
            points += every_point(space | seeds)
        unique: dict[str, Params] = {}
        for point in points:
            unique.setdefault(self.identity(point), point)
        return unique

    def hard_edges(self) -> tuple[tuple[str, End], ...]:
        """The ends of the space that cannot be widened, such as 0 for Adam's beta1."""
        found = []
        for key, dimension in self.spec.space.items():
            if not is_ordered(dimension):
                continue
            enabling = {other: allowed[0] for other, allowed in self.spec.conditions.get(key, {}).items()}
            for end, value in just_beyond(dimension).items():
                try:
                    self.config(enabling | {key: value})
                except Exception:  # a user's validator may raise anything
                    found.append((key, end))
        return tuple(found)

    def resolved(self) -> Spec:
        """The spec as it is shown and stored: with every setting of the baseline, and without secrets."""
        shown = {key: value for key, value in self.shown({}).items() if key not in ("steps", "seed")}
        return self.spec.model_copy(update={"config": unflatten(shown, self.fields)})

    def as_typed(self) -> dict[str, Any]:
        """Only the keys that the user gave, so that a job can still tell them from the defaults."""
        given = self.origin.given
        data = {key: value for key, value in self.spec.to_data().items() if key in given}
        for section in ("asha", "confirm", "resources"):
            if data.get(section):
                data[section] = {key: value for key, value in data[section].items() if f"{section}.{key}" in given}
        return data

    def too_few_gpus(self, where: str, present: int) -> str:
        asked = f"resources.gpus: a trial asks for {self.spec.resources.gpus:g}"
        if present:
            return f"{asked}, but {where} has only {present}. Add --set resources.gpus={present}."
        alternative = (self.spec.cpu_alternative or "").removesuffix(".yaml")
        way_out = f"Try {alternative}.yaml, which needs none" if alternative else "Set it to 0 to train on the CPU"
        return f"{asked}, but {where} has no GPU. {way_out}."
