"""`trials.csv`: one row a trial, for a spreadsheet or pandas."""

import csv
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from tuner.analysis.compute import seconds
from tuner.record.model import Snapshot, Trial
from tuner.spec.space import is_number
from tuner.support.files import is_file, replacing

_START = b'"trial","state","reason",'


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula, unless an apostrophe comes first."""
    if value is None or is_number(value):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text


def _when(time: float | None) -> str | None:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds") if time else None


def _outcome(snapshot: Snapshot, trial: Trial) -> list[Any]:
    peak = snapshot.peak(trial) if trial.has_result else None
    return [
        *(trial.number, trial.state, trial.reason),
        *((peak.value, peak.step, peak.disqualification) if peak else (None, None, None)),
        trial.step,
        round(seconds([trial]), 3),
        round(sum(item.evaluation_seconds for item in trial.evaluations), 3),
        _when(trial.time),
        _when(trial.ending.time if trial.ending else None),
    ]


def _settings(trial: Trial) -> dict[str, Any]:
    values = trial.settings | trial.params
    return {key: value for key, value in values.items() if key != "steps" and key not in trial.inactive}


def _titles(names: Iterable[str], prefix: str, taken: list[str]) -> list[str]:
    """Column titles for these names. A name that is taken gets `prefix`."""
    titles: list[str] = []
    for name in names:
        while name in taken or name in titles:
            name = prefix + name
        titles.append(name)
    return titles


def _keep_users_file(path: Path) -> None:
    """Renames a `trials.csv` that we did not write: a user's own export, or ours as edited in a spreadsheet."""
    if is_file(path):
        with path.open("rb") as file:
            is_ours = file.read(len(_START)) == _START
        if not is_ours:
            path.rename(path.with_stem(f"{path.stem}-yours-{uuid4().hex[:8]}"))


def write(path: Path, snapshot: Snapshot) -> None:
    settings = [_settings(trial) for trial in snapshot.trials]
    finals = [trial.evaluations[-1].metrics if trial.evaluations else {} for trial in snapshot.trials]
    searched = list(snapshot.spec.space)
    others = list(dict.fromkeys(key for values in settings for key in values if key not in searched))
    metrics = list(dict.fromkeys([snapshot.objective.name, *(name for values in finals for name in values)]))
    header = ["trial", "state", "reason", f"best_{snapshot.objective.name}", "best_step", "disqualification"]
    header += ["steps", "seconds", "evaluation_seconds", "started", "ended"]
    for names, prefix in ((searched, "config."), (metrics, "final."), (others, "config.")):
        header += _titles(names, prefix, header)
    _keep_users_file(path)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_cell, header))
        for trial, values, final in zip(snapshot.trials, settings, finals, strict=True):
            row = [*_outcome(snapshot, trial), *map(values.get, searched), *map(final.get, metrics)]
            writer.writerow(map(_cell, [*row, *map(values.get, others)]))
