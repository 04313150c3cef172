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
    "If your images are the same, this release reads them otherwise than 0.1.0. To go on, move the TIFF, PPM, PGM, "
    "GIF, AVIF and HEIC files out of the folder, as they were skipped; and where a link leads to a subfolder that is "
    "read anyway, put a copy in its place, as those images counted twice. Images with up to 14 of their 16 bits used, "
    "which came out dark, and those over 110 megapixels need a new search. Its learn_from can name this one."
)


def _changed(key: str, old: Any, new: Any) -> str:
    return f"{key}: was {old!r} and is now {new!r}, {_WAY_OUT}"


def recorded_settings(earlier: Snapshot, trial: Trial) -> Params:
    """A trial's settings, with what `auto` has come to stand for."""
    auto = earlier.header.auto
    return {key: auto.get(key, value) if is_open(value) else value for key, value in trial.settings.items()}


def gained_settings(earlier: Snapshot, plan: Plan) -> dict[str, Params]:
    """For each trial that lacks some of the trainer's settings, their defaults. It ran before they existed."""
    gained = {}
    known = plan.settings({}).keys()
    for trial in earlier.everything:
        if trial.settings and (new := known - trial.settings.keys()):
            config = {key: value for key, value in plan.spec.config.items() if key not in new}
            defaults = replace(plan, spec=plan.spec.model_copy(update={"config": config})).settings(trial.params)
            gained[trial.key] = {key: defaults[key] for key in sorted(new) if key in defaults}
    return {key: settings for key, settings in gained.items() if settings}


def hidden_settings(earlier: Snapshot, plan: Plan) -> dict[str, Params]:
    """For each trial that recorded a secret or a variable in another form than today's, today's form."""
    plain = plan.dump({})
    hidden = {key: value for key, value in plan.settings({}).items() if value != plain[key] or not plan.must_stay(key)}
    changed = {
        trial.key: {key: hidden[key] for key in hidden.keys() - trial.params if trial.settings.get(key) != hidden[key]}
        for trial in earlier.everything
        if trial.settings
    }
    return {key: settings for key, settings in changed.items() if settings}


def _variable_changes(earlier: Snapshot, plan: Plan) -> dict[str, str]:
    return {
        key: f"config.{key}: has another value than its environment variable had, {_WAY_OUT} "
        "If it is a secret, declare the setting as a SecretStr."
        for key, fingerprint in earlier.header.fingerprints.items()
        if plan.must_stay(key) and plan.fingerprint(key) != fingerprint
    }


def _setting_changes(earlier: Snapshot, plan: Plan) -> dict[str, str]:
    """Each trial must still resolve to the settings that it ran with, as far as they have an effect."""
    changes: dict[str, str] = {}
    try:
        gained = gained_settings(earlier, plan)
        for trial in (trial for trial in earlier.trials if trial.settings):
            then = recorded_settings(earlier, trial) | gained.get(trial.key, {})
            inactive = plan.inactive(trial.own_values)
            arguments = dict.fromkeys(key for key in then if plan.spec.is_script and key.startswith(ARGUMENT))
            for key, value in (arguments | plan.masked(trial.own_values)).items():  # one may have been removed
                old = masked(then.get(key), key in plan.secret_keys)
                is_same = value in (old, plan.anchored(key, old))  # the first release left a list's paths relative
                # A variable's value is not recorded, so its fingerprint is compared.
                if not is_same and key not in inactive and plan.must_stay(key) and not names_in(old):
                    changes[key] = _changed(f"config.{key}", old, plan.shown(trial.own_values).get(key))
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
    if problems := problems or list((_setting_changes(earlier, plan) | _variable_changes(earlier, plan)).values()):
        raise BadInput(*problems).within(plan.source)


def refuse_other_objective(earlier: Snapshot, objective: Objective, source: str) -> None:
    if earlier.objective != objective:
        old, new = (f"{item.mode} {item.name} ({item.protocol})" for item in (earlier.objective, objective))
        problem = f"{source}: the data or the measurement has changed from {old} to {new}, {_WAY_OUT}"
        then, now = (_OWN_IMAGES.match(item.protocol or "") for item in (earlier.objective, objective))
        has_other_images = then and now and then[0] != now[0]
        raise BadInput(f"{problem} {_READ_OTHERWISE}" if has_other_images else problem)


def code_changes(earlier: Snapshot, code: dict[str, str], accepted: bool) -> tuple[CodeChange, ...]:
    """The search's accepted edits of the trainer, with any that `code` adds. Refuses one that is not `accepted`."""
    recorded = earlier.header.code
    files = tuple(sorted({file for file, _ in recorded.items() ^ code.items()}))
    if not files or not recorded:  # the first release recorded no code
        return earlier.header.code_changes
    if not accepted:
        raise BadInput(
            f"trainer: {', '.join(files)} changed since this search's results were made, so one curve would mix two "
            "versions. Restore the code, start a new search with another --output, or add --accept-changes."
        )
    return (*earlier.header.code_changes, CodeChange(files=files, trials=len(earlier.trials)))
