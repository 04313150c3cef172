"""Which changes to a spec a search can continue with."""

import re
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from trainables import Objective
from tuner.errors import BadInput
from tuner.record.model import CodeChange, Snapshot, Trial
from tuner.spec.model import Params
from tuner.spec.plan import Plan, is_open
from tuner.spec.script import ARGUMENT
from tuner.spec.secrets import masked
from tuner.spec.variables import names_in

_WAY_OUT = (
    "so old and new results could not be compared. Restore it, or start a new search with another name or --output."
)
_OWN_IMAGES = re.compile(r"\d+ images \w+")  # how a protocol begins: their number, and the digest of their pixels
_READ_OTHERWISE = (
    "If your images are the same, this release reads them differently from 0.1.0. To continue, move the TIFF, PPM, "
    "PGM, GIF, AVIF and HEIC files out of the folder, because 0.1.0 skipped them. If a link leads to a subfolder that "
    "is read anyway, replace the link with a copy, because 0.1.0 counted those images twice. You need a new search for "
    "16-bit images that use at most 14 bits, which came out dark, and for images over 110 megapixels. Its learn_from "
    "can name this search."
)


def _changed(key: str, old: Any, new: Any) -> str:
    return f"{key}: was {old!r} and is now {new!r}, {_WAY_OUT}"


def recorded_settings(earlier: Snapshot, trial: Trial) -> Params:
    """A trial's settings, with each `auto` replaced by the value that the search resolved it to."""
    auto = earlier.header.auto
    return {key: auto.get(key, value) if is_open(value) else value for key, value in trial.settings.items()}


def gained_settings(earlier: Snapshot, plan: Plan) -> dict[str, Params]:
    """By trial, the defaults of the settings that were added to the trainer after that trial ran."""
    gained = {}
    known = plan.settings({}).keys()
    for trial in earlier.everything:
        new = known - trial.settings.keys()
        if not trial.settings or not new:
            continue
        config = {key: value for key, value in plan.spec.config.items() if key not in new}
        plan_with_defaults = replace(plan, spec=plan.spec.model_copy(update={"config": config}))
        defaults = plan_with_defaults.settings(trial.params)
        gained[trial.key] = {key: defaults[key] for key in sorted(new) if key in defaults}
    return {key: settings for key, settings in gained.items() if settings}


def hidden_settings(earlier: Snapshot, plan: Plan) -> dict[str, Params]:
    """By trial, the current form of each secret or variable that the trial recorded in another form."""
    plain = plan.dump({})
    hidden = {key: value for key, value in plan.settings({}).items() if value != plain[key] or not plan.must_stay(key)}
    changed = {}
    for trial in earlier.everything:
        keys = hidden.keys() - trial.params
        outdated = {key: hidden[key] for key in keys if trial.settings.get(key) != hidden[key]}
        if trial.settings and outdated:
            changed[trial.key] = outdated
    return changed


def _variable_changes(earlier: Snapshot, plan: Plan) -> dict[str, str]:
    return {
        key: f"config.{key}: has another value than its environment variable had, {_WAY_OUT} "
        "If it is a secret, declare the setting as a SecretStr."
        for key, fingerprint in earlier.header.fingerprints.items()
        if plan.must_stay(key) and plan.fingerprint(key) != fingerprint
    }


def _trial_changes(earlier: Snapshot, plan: Plan, trial: Trial, gained: Params) -> dict[str, str]:
    """A message for each active setting that would now differ from the one that the trial ran with."""
    recorded = recorded_settings(earlier, trial) | gained
    inactive = plan.inactive(trial.own_values)
    # A script's argument that was removed from the spec is compared as None.
    arguments = dict.fromkeys(key for key in recorded if plan.spec.is_script and key.startswith(ARGUMENT))
    changes = {}
    for key, value in (arguments | plan.masked(trial.own_values)).items():
        old = masked(recorded.get(key), key in plan.secret_keys)
        is_same = value in (old, plan.anchored(key, old))  # release 0.1.0 stored the paths in a list as relative
        if is_same or key in inactive or not plan.must_stay(key):
            continue
        if not names_in(old):  # a variable's value is not recorded, so `_variable_changes` compares its fingerprint
            changes[key] = _changed(f"config.{key}", old, plan.shown(trial.own_values).get(key))
    return changes


def _setting_changes(earlier: Snapshot, plan: Plan) -> dict[str, str]:
    """The changes for the first trial that has any."""
    changes: dict[str, str] = {}
    try:
        gained = gained_settings(earlier, plan)
        for trial in earlier.trials:
            if trial.settings:
                changes = _trial_changes(earlier, plan, trial, gained.get(trial.key, {}))
            if changes:
                break
    except ValidationError, KeyError:
        return {"trainer": f"trainer: no longer accepts the settings of the recorded trials, {_WAY_OUT}"}
    named = {key: change for key, change in changes.items() if key in plan.spec.config}
    return named or changes


def refuse_changes(earlier: Snapshot, plan: Plan) -> None:
    old, new = earlier.spec, plan.spec
    problems = [
        _changed(key, getattr(old, key), getattr(new, key))
        for key in ("trainer", "steps", "evaluate_every", "seed")
        if getattr(old, key) != getattr(new, key)
    ]
    if not problems:
        changes = _setting_changes(earlier, plan) | _variable_changes(earlier, plan)
        problems = list(changes.values())
    if problems:
        raise BadInput(*problems).within(plan.source)


def refuse_other_objective(earlier: Snapshot, objective: Objective, source: str) -> None:
    if earlier.objective != objective:
        old, new = (f"{item.mode} {item.name} ({item.protocol})" for item in (earlier.objective, objective))
        problem = f"{source}: the data or the measurement has changed from {old} to {new}, {_WAY_OUT}"
        then, now = (_OWN_IMAGES.match(item.protocol or "") for item in (earlier.objective, objective))
        has_other_images = then and now and then[0] != now[0]
        raise BadInput(f"{problem} {_READ_OTHERWISE}" if has_other_images else problem)


def code_changes(earlier: Snapshot, code: dict[str, str], accepted: bool) -> tuple[CodeChange, ...]:
    """The accepted edits of the trainer's code, including any new one. Refuses a new one unless `accepted`."""
    recorded = earlier.header.code
    files = tuple(sorted({file for file, _ in recorded.items() ^ code.items()}))
    if not files or not recorded:  # release 0.1.0 recorded no code
        return earlier.header.code_changes
    if not accepted:
        raise BadInput(
            f"trainer: {', '.join(files)} changed since this search's results were made, so one curve would mix two "
            "versions. Restore the code, start a new search with another --output, or add --accept-changes."
        )
    return (*earlier.header.code_changes, CodeChange(files=files, trials=len(earlier.trials)))
