"""Reads a spec file and its `--set` overrides into a `Plan`, or reports all of the spec's problems at once."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from trainables import CanDistribute, TrainerConfig
from trainables.script import ScriptConfig
from tuner.errors import BadInput, Unreadable
from tuner.spec import overrides as overriding
from tuner.spec import script, trust, variables
from tuner.spec.bundled import bundled, released, with_edits
from tuner.spec.checks import Checker
from tuner.spec.document import MAX_BYTES, parse
from tuner.spec.fields import absolute, all_fields, anchor, flatten
from tuner.spec.messages import explain, near_miss
from tuner.spec.model import SCRIPT, Spec, earliest_rung
from tuner.spec.plan import Origin, Plan, Request
from tuner.spec.space import as_list
from tuner.spec.trainers import BUILT_IN, find_config, own_code
from tuner.support.command import spelt
from tuner.support.files import exists, is_folder
from tuner.support.redact import VARIABLE, hide, redact

MAX_EVALUATIONS = 10_000
_SEARCH_KEYS = ("search", "include", "trials", "sampler", "asha", "confirm", "max_hours", "total_steps", "learn_from")


def locate(name: str) -> Path:
    path = Path(absolute(name, Path.cwd()))
    if exists(path) and not is_folder(path):
        return path
    spaces, stem = bundled(), Path(name).name.removesuffix(".yaml")
    if stem in spaces and Path(name).parent in (Path(), Path("search_spaces")):
        return spaces[stem]
    raise BadInput(f"no such file, and no bundled space of that name.{near_miss(Path(name).stem, spaces)}")


def _read(path: Path) -> tuple[dict[str, Any], list[str]]:
    try:
        with path.open("rb") as file:
            data, problems = parse(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise BadInput(f"cannot be read: {error.strerror}") from None
    if not isinstance(data, dict):
        raise BadInput("is empty" if data is None else "must hold `key: value` pairs, such as `trainer: gan`")
    return data, problems


def _folder(path: Any, base: Path) -> Any:
    return absolute(path, base) if isinstance(path, str) and not VARIABLE.match(path) else path


def _anchor_paths(data: dict[str, Any], fields: dict[str, FieldInfo], base: Path) -> dict[str, Any]:
    """The spec with its relative paths made absolute. It is not validated yet, so any part may have the wrong type."""

    def setting(key: str, value: Any) -> Any:
        return anchor(value, fields.get(key), base)

    def listed(key: str, value: Any) -> Any:
        return [setting(key, item) for item in value] if isinstance(value, list) else setting(key, value)

    def settings(values: Any, each: Callable[[str, Any], Any] = setting) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: each(key, value) for key, value in flatten(values, fields).items()}

    def entry(key: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return listed(key, value)
        anchored = {"values": listed(key, value.get("values")), "when": settings(value.get("when"), listed)}
        return {part: anchored.get(part, given) for part, given in value.items()}

    data = dict(data)
    if "config" in data:
        data["config"] = settings(data["config"])
    if "search" in data:
        data["search"] = settings(data["search"], entry)
    if data.get("learn_from"):
        data["learn_from"] = [_folder(item, base) for item in as_list(data["learn_from"])]
    if isinstance(data.get("include"), list):
        data["include"] = [settings(point) for point in data["include"]]
    if isinstance(data.get("confirm"), dict) and "also" in data["confirm"]:
        data["confirm"] = data["confirm"] | {"also": settings(data["confirm"]["also"])}
    if "trainer_path" in data:
        data["trainer_path"] = _folder(data["trainer_path"], base)
    return data


def _merge(
    typed: dict[str, Any], overrides: Sequence[str], given: dict[str, str], fields: dict[str, FieldInfo], base: Path
) -> dict[str, Any]:
    """Paths in the file are relative to it; those on the command line or in a variable, to the working directory."""
    merged = overriding.apply(_anchor_paths(typed, fields, base), overrides)
    # Under `config`, a variable stays as written. Elsewhere its value defines the search, so it is recorded.
    merged = {key: value if key == "config" else variables.substitute(value, given) for key, value in merged.items()}
    merged = _anchor_paths(merged, fields, Path.cwd())
    return {key: value for key, value in merged.items() if value is not None or key not in Spec.model_fields}


def _validate(data: dict[str, Any], settings: dict[str, FieldInfo]) -> tuple[Spec, dict[str, str]]:
    """The valid part of the spec, and the cause for each key that is not valid."""
    try:
        return Spec.model_validate(data), {}
    except ValidationError as failure:
        causes = explain(failure, all_fields(Spec))
        places = [error["loc"] for error in failure.errors()]
    for key in causes.keys() & settings.keys() - Spec.model_fields.keys():
        causes[key] = "is a setting of the trainer. Indent it under config or search."
    wrong = {str(place[0]) for place in places}
    right = {key: value for key, value in data.items() if str(key) not in wrong}
    if "search" in wrong and isinstance(data["search"], dict):
        wrong_keys = {place[1] for place in places if place[0] == "search"}
        right["search"] = {key: value for key, value in data["search"].items() if key not in wrong_keys}
    return Spec.model_validate(right), causes


def fill_defaults(spec: Spec, steps_field: FieldInfo) -> Spec:
    given = spec.model_fields_set
    steps, every, trials, asha = spec.steps, spec.evaluate_every, spec.trials, spec.asha
    if "steps" not in given and not steps_field.is_required():
        steps = steps_field.default
    if "evaluate_every" not in given and not spec.is_script:
        every = max(1, steps // 10)
    if "trials" not in given:
        trials = None if spec.has_budget and spec.search else 1 + len(spec.include)
    has_unknown_length = spec.is_script and "steps" not in given
    if "asha" not in given and (spec.is_grid or has_unknown_length):
        asha = None
    if asha:
        asha = asha.model_copy(update={"grace_steps": asha.grace_steps or earliest_rung(steps, every)})
    return spec.model_copy(update={"steps": steps, "evaluate_every": every, "asha": asha, "trials": trials})


def _budget_problems(spec: Spec, data: dict[str, Any]) -> dict[str, str]:
    causes = {}
    if spec.asha and (spec.asha.grace_steps or 0) > spec.steps:
        causes["asha.grace_steps"] = (
            f"{spec.asha.grace_steps} exceeds steps ({spec.steps}). Lower it, or set asha: false."
        )
    if spec.steps > MAX_EVALUATIONS * spec.evaluate_every:
        causes["evaluate_every"] = f"gives more than the limit of {MAX_EVALUATIONS:,} evaluations a trial. Raise it."
    if not spec.is_grid and data.get("search") and not data.keys() & {"trials", "max_hours", "total_steps"}:
        causes["trials"] = "is missing. Say how many trials to run, or give a budget: max_hours or total_steps."
    runs, work = spec.least_work()
    if spec.total_steps and spec.total_steps < runs * spec.steps:
        causes["total_steps"] = (
            f"{spec.total_steps:,} is too small for {work}. It needs at least {runs * spec.steps:,}."
        )
    if spec.is_grid and spec.learn_from:
        causes["learn_from"] = "has no effect on a grid, which runs every point. Remove one of them."
    if not data.get("search") and not data.get("include") and data.get("trials") != 1:
        causes["search"] = f"is missing. Name a setting to search, or train the baseline with {spelt('train')}."
    return causes


def _resource_problems(spec: Spec, config_class: type[TrainerConfig]) -> dict[str, str]:
    resources = spec.resources
    gpus, processes = resources.gpus, resources.processes
    if resources.cpus / processes < 0.01:
        return {"resources.cpus": f"is too little for {processes} processes. Each needs at least 0.01."}
    if spec.is_script:
        return {}
    if max(gpus, processes) > 1 and not issubclass(config_class, CanDistribute):
        key, unit = ("gpus", "on one GPU") if gpus > 1 else ("processes", "in one process")
        cause = f"the {spec.trainer} trainer trains {unit}, so at most 1. More hardware runs more trials at once."
        way_out = "" if spec.trainer in BUILT_IN else " To use several, add build_distributed to its config class."
        return {f"resources.{key}": cause + way_out}
    if gpus and processes != resources.default_processes:
        cause = f"each process takes one GPU, so with gpus: {gpus:g} it must be {resources.default_processes}."
        return {"resources.processes": cause}
    return {}


def _spread_seeds(data: dict[str, Any], baseline_only: bool) -> dict[str, Any]:
    """`seed: [0, 1]` is short for searching the seed."""
    seeds, search = data.get("seed"), data.get("search", {})
    if not (isinstance(seeds, list) and seeds and isinstance(search, dict)):
        return data
    if baseline_only:
        return data | {"seed": seeds[0]}
    return data | {"seed": seeds[0], "search": search | {"seed": seeds}}


def _given_keys(data: dict[str, Any]) -> tuple[str, ...]:
    keys = [str(key) for key in data]
    for key, value in data.items():
        if isinstance(value, dict):
            keys += [f"{key}.{inner}" for inner in value]
    return tuple(sorted(keys))


def _without_code(stored: dict[str, Any], today: dict[str, Any]) -> dict[str, Any]:
    """Anyone may have written an output folder, so the space in its record must not choose code or read variables."""
    if any(stored.get(key) != today.get(key) for key in ("trainer", "trainer_path")) or variables.names_in(stored):
        raise BadInput("--output: its record holds a bundled space that no release has shipped. Choose another folder.")
    return stored


def _check_script(plan: Plan, config: ScriptConfig) -> dict[str, str]:
    if plan.request.for_sampling:
        raise BadInput("trainer: only your script can load what it has saved. Its output lies in best/.")
    causes = script.problems(plan.spec, config, plan.origin.given)
    if plan.came_with_a_folder and not plan.request.trust_code and not causes:
        trust.admit_script(config, Path(str(plan.spec.trainer_path)))
    return causes


def _space_as_at_start(
    typed: dict[str, Any], space: str | None, began_with: dict[str, Any] | None
) -> tuple[dict[str, Any], Origin]:
    """If a bundled space has changed since the search began, apply the user's edits to its earlier form."""
    today = released().get(space) if space else None
    if not today:  # not bundled, or a user's own file in the folder of bundled spaces
        return typed, Origin()
    if began_with and began_with != today:
        typed = with_edits(_without_code(began_with, today), today, typed)
    return typed, Origin(space=space, released=began_with or today)


def _trainer_name(data: dict[str, Any]) -> str:
    """`GAN-MAE` is read as `gan_mae`."""
    trainer = str(data.get("trainer", Spec().trainer)).strip()
    normalised = trainer.casefold().replace("-", "_")
    return normalised if normalised in BUILT_IN else trainer


def _lines(causes: dict[str, str]) -> list[str]:
    return [f"{key}: {cause}" for key, cause in causes.items()]


def _plan(request: Request, began_with: dict[str, Any] | None) -> Plan:
    path, overrides, baseline_only = locate(request.source), request.overrides, request.baseline_only
    typed, problems = _read(path)
    is_bundled = path in bundled().values()
    typed, origin = _space_as_at_start(typed, path.stem if is_bundled else request.based_on, began_with)
    given = variables.read(overriding.apply(typed, overrides), {**os.environ, **request.variables})

    # The trainer comes first, because its fields say which settings are paths.
    data = _merge(typed, overrides, given, {}, path.parent)
    trainer = _trainer_name(data)
    code_folder = None if trainer in BUILT_IN else str(data.get("trainer_path", path.parent))
    came_with_a_folder = trust.came_with_a_folder(path)
    try:
        if code_folder and came_with_a_folder:
            code_folder = trust.admit(trainer, code_folder, request.trust_code)
        config_class = find_config(trainer, code_folder)
    except BadInput as error:
        _, causes = _validate(_spread_seeds(data, baseline_only), {})
        raise BadInput(*problems, *error.problems, *_lines(causes)) from None

    fields = all_fields(config_class)
    base = Path.cwd() if is_bundled else path.parent  # no user's file lies within the package
    normalise = script.normalise if trainer == SCRIPT else dict
    data = normalise(_merge(normalise(typed), overrides, given, fields, base))
    data = {"name": path.stem} | _spread_seeds(data, baseline_only)
    if baseline_only:
        data = {key: value for key, value in data.items() if key not in _SEARCH_KEYS} | {"trials": 1, "asha": False}
    spec, causes = _validate(data, fields)
    folder = (spec.trainer_path or base) if trainer == SCRIPT else own_code(trainer)
    spec = spec.model_copy(update={"trainer": trainer, "trainer_path": folder and str(folder)})
    spec = fill_defaults(spec, fields["steps"])
    if not causes.keys() & {"steps", "sampler"}:
        causes = _budget_problems(spec, data) | causes
    causes |= _resource_problems(spec, config_class)

    origin = replace(origin, given=_given_keys(data))
    plan = Plan(
        request,
        spec,
        config_class,
        origin,
        variables=given,
        came_with_a_folder=came_with_a_folder,
        base=Path(request.paths_from or base) if code_folder else None,
    )
    hide(plan.to_hide(spec.config | plan.from_variables))  # before a validator's error could repeat one
    checker = Checker(plan)
    plan = checker.run()
    if not checker.problems and plan.script:
        causes |= _check_script(plan, plan.script)
    problems += _lines(causes) + checker.problems
    if problems:
        raise BadInput(*dict.fromkeys(problems))
    hide(plan.hidden)
    seeds = plan.spec.space.get("seed")
    if isinstance(seeds, list) and "seed" not in data:  # the baseline must use one of the grid's seeds
        return Checker(replace(plan, spec=plan.spec.model_copy(update={"seed": seeds[0]}))).run()
    return plan


def load(source: str, overrides: Sequence[str] = (), *, baseline_only: bool = False) -> Plan:
    """`source` is a path or a bundled space's name. `baseline_only` drops the keys that only a search needs."""
    return load_request(Request(source, tuple(overrides), baseline_only))


def load_request(request: Request, began_with: dict[str, Any] | None = None) -> Plan:
    """`began_with` is an earlier release's form of the bundled space, to use in place of today's."""
    try:
        return _plan(request, began_with)
    except BadInput as error:
        raise BadInput(*map(redact, error.problems)).within(request.source) from None
    except Unreadable as error:
        raise BadInput(redact(str(error))) from None


def bundled_names(request: Request) -> tuple[str, str] | None:
    """The names of the bundled space and of the search, even if the spec has problems. None if it is not bundled."""
    try:
        path = locate(request.source)
        name = overriding.apply(_read(path)[0], request.overrides).get("name") or path.stem
    except BadInput, Unreadable:
        return None
    space = path.stem if path in bundled().values() else request.based_on
    return (space, str(name)) if space else None
