"""Continues a search after an upgrade. If a default or a bundled space has changed, the search keeps the old one."""

import re
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from tuner.errors import BadInput
from tuner.policy.changes import recorded_settings
from tuner.record.folder import Command, Folder
from tuner.record.model import Header, Snapshot
from tuner.spec.bundled import released
from tuner.spec.load import bundled_names, load_request
from tuner.spec.model import Spec
from tuner.spec.plan import OldDefault, Origin, Plan, Request, context

# The spec's own keys that have a fixed default, and that default in the first release.
_FIRST_DEFAULTS: dict[str, Any] = {
    "sampler": "tpe",
    "seed": 0,
    "max_hours": None,
    "asha.reduction_factor": 3,
    "confirm.finalists": 2,
    "confirm.seeds": 3,
    "confirm.also": {},
}


def plan_and_folder(request: Request, command: Command, output: str | None) -> tuple[Plan, Folder]:
    """Load a spec. If today's bundled space refuses a `--set`, try the space that the folder's search began with."""
    try:
        plan = load_request(request)
    except BadInput:
        names = bundled_names(request)
        if names is None:
            raise
        space, name = names
        folder = Folder.for_spec(name, command, output)
        if not folder.owner():
            raise
        return load_request(request, space_at_start(folder.read().header, space)), folder
    return plan, Folder.for_spec(plan.spec.name, command, output)


def keep_recorded(earlier: Snapshot, plan: Plan) -> tuple[Plan, list[str]]:
    """The plan to continue with, and a line for each thing that it keeps. The user's own changes stay in it."""
    notes = []
    space = plan.origin.space
    began_with = space_at_start(earlier.header, space) if space else None
    if space and began_with and began_with != released().get(space):
        plan = load_request(plan.request, began_with)
        notes.append(
            f"The bundled space {space} has changed since this search began, and the search keeps the earlier one. "
            "For today's, start a new search with another --output."
        )
    users_keys = {*_origin(earlier.header).given, *plan.origin.given}
    spec, changed = _keep_spec_defaults(earlier.spec, plan.spec, users_keys)
    plan = replace(plan, spec=spec, auto=earlier.header.auto)
    plan = replace(plan, old_defaults=_old_defaults(earlier, plan, users_keys))
    changed |= {f"config.{old.key}": (old.value, old.today) for old in plan.old_defaults if old.value != old.today}
    notes += [f"{key} stays {old!r}, as recorded. Its default is now {new!r}." for key, (old, new) in changed.items()]
    return plan, notes


def with_image_size(earlier: Snapshot) -> Snapshot:
    """Release 0.1.0 recorded a default `image_size` as None. Read the size that it used from the protocol."""
    found = re.match(r"\d+ images \w+ at (\d+) px", earlier.objective.protocol or "")
    if not found or earlier.spec.config.get("image_size", "absent") is not None:
        return earlier
    header = earlier.header.model_copy(update={"auto": {"image_size": int(found[1])} | earlier.header.auto})
    return earlier.model_copy(update={"header": header})


def space_at_start(header: Header, space: str) -> dict[str, Any] | None:
    """The bundled space as the release that began this search shipped it."""
    if header.origin is None:
        return released("format_1.json").get(space)
    return header.origin.released if header.origin.space == space else None


def _origin(header: Header) -> Origin:
    """Release 0.1.0 did not record which keys the user gave. There, a key counts as given if it is not the default."""
    if header.origin:
        return header.origin
    spec, tenth = header.spec, max(1, header.spec.steps // 10)
    defaults = _FIRST_DEFAULTS | {"evaluate_every": tenth, "asha.grace_steps": tenth}
    return Origin(tuple(key for key, default in defaults.items() if _get(spec, key) != default))


def _get(spec: Spec, key: str) -> Any:
    """The value of a dotted key, or None if its section is switched off."""
    value: Any = spec
    for name in key.split("."):
        value = None if value is None else getattr(value, name)
    return value


def _keep_spec_defaults(old: Spec, new: Spec, users_keys: set[str]) -> tuple[Spec, dict[str, tuple[Any, Any]]]:
    changed = {}
    for key in ("steps", "evaluate_every", "asha.grace_steps", *_FIRST_DEFAULTS):
        section, _, name = key.rpartition(".")
        switched_off = section and None in (_get(old, section), _get(new, section))
        if key in users_keys or switched_off or _get(old, key) == _get(new, key):
            continue
        changed[key] = _get(old, key), _get(new, key)
        update = {name: _get(old, key)}
        if section:
            update = {section: _get(new, section).model_copy(update=update)}
        new = new.model_copy(update=update)
    return new, changed


def _old_defaults(earlier: Snapshot, plan: Plan, users_keys: set[str]) -> tuple[OldDefault, ...]:
    """For each setting whose default has changed in some trial, what every trial recorded."""
    found: dict[str, OldDefault] = {}
    changed = set()
    for trial in earlier.trials:
        own = trial.own_values
        try:
            today, resolved, inactive = plan.dump_as_given(own), plan.settings(own), plan.inactive(own)
        except ValidationError, KeyError:
            continue  # `refuse_changes` reports it
        choices = context(today)
        for key, value in recorded_settings(earlier, trial).items():
            by_default = key not in (*own, "steps", "seed") and f"config.{key}" not in users_keys
            is_secret = plan.holds_secret(key, [value, today.get(key)])  # only its stars are recorded
            if by_default and key in resolved and key not in inactive and not is_secret:
                same = resolved[key] == value
                if not same:
                    changed.add(key)
                old = OldDefault(key, today[key], today[key] if same else value, choices)
                found[repr(old)] = old
    return tuple(old for old in found.values() if old.key in changed)
