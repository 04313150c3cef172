"""Which changes to a spec a search can continue with."""

from typing import Any

from pydantic import ValidationError

from trainables import Objective
from tuner.errors import BadInput
from tuner.record.model import Snapshot
from tuner.spec.plan import Plan

_WAY_OUT = (
    "so old and new results could not be compared. Restore it, or start a new search with another name or --output."
)


def _changed(key: str, old: Any, new: Any) -> str:
    return f"{key}: was {old!r} and is now {new!r}, {_WAY_OUT}"


def _setting_changes(earlier: Snapshot, plan: Plan) -> dict[str, str]:
    """Each trial must still resolve to the settings that it ran with. The baseline does so from `config` alone."""
    changes: dict[str, str] = {}
    for trial in earlier.trials:
        if not trial.settings:
            continue
        try:
            now = plan.settings(trial.params if trial.number else {})
        except (ValidationError, KeyError):
            return {"trainer": f"trainer: no longer accepts the settings of {trial.label}, {_WAY_OUT}"}
        for key, value in now.items():
            # A setting that the trainer has gained since counts as unchanged while it keeps its default.
            if trial.settings.get(key) != value and (key in trial.settings or key in plan.spec.config):
                changes.setdefault(key, _changed(f"config.{key}", trial.settings.get(key), value))
        if changes:
            break
    named = {key: change for key, change in changes.items() if key in plan.spec.config}
    return named or changes


def refuse_changes(earlier: Snapshot, plan: Plan) -> None:
    old, new = earlier.spec, plan.spec
    problems = [
        _changed(key, getattr(old, key), getattr(new, key))
        for key in ("trainer", "steps", "evaluate_every", "seed")
        if getattr(old, key) != getattr(new, key)
    ]
    if problems := problems or list(_setting_changes(earlier, plan).values()):
        raise BadInput(*problems).within(plan.source)


def refuse_other_objective(earlier: Snapshot, objective: Objective, source: str) -> None:
    if earlier.objective != objective:
        old, new = (f"{item.mode} {item.name} ({item.protocol})" for item in (earlier.objective, objective))
        raise BadInput(f"{source}: the data or the measurement has changed from {old} to {new}, {_WAY_OUT}")
