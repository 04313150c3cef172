"""What a user takes from the output folder: `result.json`, `trials.csv`, `best/`, `best.yaml` and the report."""

from typing import Any
from uuid import uuid4

from ruamel.yaml import YAML

from tuner.analysis.result import Winner, summarise
from tuner.policy.changes import recorded_settings
from tuner.record.folder import Folder
from tuner.record.model import Snapshot
from tuner.record.store import Store
from tuner.spec.secrets import is_masked
from tuner.support.files import flush, nearby, remove, replacing, to_json, write_text
from tuner.views import trials_csv


def write_result(folder: Folder, snapshot: Snapshot) -> None:
    write_text(folder.result, to_json(summarise(snapshot).model_dump(mode="json")))
    trials_csv.write(folder.trials, snapshot)


def write_report(folder: Folder, snapshot: Snapshot, store: Store) -> None:
    from tuner.views.report.page import render

    write_text(folder.report, render(snapshot, store, nearby(folder.path)))


def write_best(folder: Folder, won: Winner, store: Store) -> None:
    """Replaces `best/`. If the checkpoint is damaged, it raises `Damaged` and leaves `best/` unchanged."""
    best = folder.best
    new, old = (best.with_name(f".best.{uuid4().hex[:8]}.tmp") for _ in range(2))
    try:
        store.fetch(won.evaluation, new)
        flush(*new.rglob("*"), new)
        if best.exists():
            best.rename(old)
        new.rename(best)
    finally:
        remove(new)
        remove(old)


def _best_spec(snapshot: Snapshot, won: Winner) -> dict[str, Any]:
    spec = snapshot.spec.to_data()
    # The spec's own config supplies the settings that are not recorded, as they do not change a result.
    settings = spec["config"] | recorded_settings(snapshot, won.run)
    nested = {key.partition(".")[0] for key in settings if "." in key}
    given = snapshot.header.origin.given if snapshot.header.origin else ()
    # A masked secret (***) would be refused. If it stands for a default, leave it out, and the trainer fills it in.
    defaults = {key for key, value in settings.items() if is_masked(value, True) and f"config.{key}" not in given}
    resources = spec["resources"]
    if resources["processes"] == snapshot.spec.resources.default_processes:
        del resources["processes"]  # so that it follows another number of GPUs
    left_out = {"steps", "seed", *nested, *defaults}
    return {
        "name": f"{spec['name']}-best"[-120:],
        **{key: spec[key] for key in ("trainer", "trainer_path", "stall_seconds") if spec[key]},
        "config": {key: value for key, value in settings.items() if key not in left_out},
        "steps": spec["steps"],
        "evaluate_every": spec["evaluate_every"],
        "resources": resources,
        "seed": settings["seed"],
    }


def write_best_spec(folder: Folder, snapshot: Snapshot, won: Winner) -> None:
    """Writes the spec that repeats the run behind `best/`."""
    with replacing(folder.best_spec) as draft:
        YAML().dump(_best_spec(snapshot, won), draft)


def remove_best(folder: Folder) -> None:
    remove(folder.best)
    remove(folder.best_spec)
