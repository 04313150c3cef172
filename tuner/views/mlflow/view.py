"""The saved view that a search's experiment opens on: the objective and the settings, best first, and the samples."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from trainables import Objective
from tuner.analysis.result import Result
from tuner.record.folder import Folder
from tuner.record.model import Snapshot
from tuner.views.mlflow import images
from tuner.views.mlflow.names import SEARCH_TAG, best_name, distinct, metric_name

_KEY = "tuner"
TAG = f"mlflow.sharedViewState.{_KEY}"
_CHARTED = 10  # the runs that MLflow's charts show at first
_MOST_SETTINGS = 30  # so that the tag stays within MLflow's limit
_EXPERIMENT = """SELECT experiment_id FROM experiments JOIN experiment_tags USING (experiment_id)
WHERE key = ? AND value = ? AND lifecycle_stage = 'active' AND artifact_location LIKE '%/trials'"""


def table(objective: Objective, settings: Iterable[str]) -> dict[str, Any]:
    best = f"metrics.`{best_name(objective)}`"
    names = list(distinct([key] for key in settings).values())
    searched = [f"params.`{name}`" for name in names[:_MOST_SETTINGS]]
    columns = [best, *searched, "tags.`state`", "tags.`reason`"]
    order = {"orderByKey": best, "orderByAsc": objective.mode == "min"}
    return order | {"selectedColumns": columns, "columnOrder": columns, "columnWidths": {best: 190}}


def charts(snapshot: Snapshot) -> dict[str, Any]:
    """The objective's curve and the samples. MLflow's own image grid would open at step 0, which has no picture."""
    shared = {"metricSectionId": _KEY, "runsCountToCompare": _CHARTED, "deleted": False, "isGenerated": False}
    curve = {"type": "LINE", "metricKey": metric_name(snapshot.objective.name), "xAxisKey": "step", "lineSmoothness": 0}
    cards = [shared | curve | {"uuid": f"{_KEY}-curve"}]
    if pictured := [trial for trial in snapshot.ranking()[:_CHARTED] if trial.pictured]:
        best = pictured[0]
        first_name = next(iter(best.pictured[0].pictures))
        key = images.keys(best)[first_name]
        step = min(trial.pictured[-1].step for trial in pictured)
        grid = {"type": "IMAGE", "imageKeys": [key], "step": step, "showRunParams": False}
        cards.insert(0, shared | grid | {"uuid": f"{_KEY}-samples"})
    section = {"uuid": _KEY, "name": "Trials", "display": True, "isReordered": True, "columns": 1, "cardHeight": 500}
    return {"compareRunCharts": cards, "compareRunSections": [section], "isAccordionReordered": True}


def saved(state: dict[str, Any], time: float) -> str:
    """The tag's value."""
    return json.dumps({"name": "Best first", "createdAt": round(time * 1000), "state": json.dumps(state)})


def page(experiment_id: str) -> str:
    """The experiment's page, relative to the server's address."""
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={_KEY}"


def first_page(folder: Folder) -> str:
    """The search's page in the folder's own database. A database from release 0.1.0 gets the saved view first."""
    owner = folder.owner()
    with closing(sqlite3.connect(folder.mlflow, timeout=60)) as connection, connection:
        found = connection.execute(_EXPERIMENT, (SEARCH_TAG, owner and owner.id)).fetchone()
        if found is None or not folder.result.exists():
            return "#/experiments?workflowType=machine_learning"
        result = Result.model_validate_json(folder.result.read_bytes())
        state = table(result.objective, (key for trial in result.trials for key in trial.params))
        row = found[0], TAG, saved(state, folder.result.stat().st_mtime)
        connection.execute("INSERT OR IGNORE INTO experiment_tags (experiment_id, key, value) VALUES (?, ?, ?)", row)
    return page(str(int(found[0])))
