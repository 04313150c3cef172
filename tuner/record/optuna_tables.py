"""The two things for which Optuna has no call, as SQL on its tables."""

import json
from typing import Any

from optuna.storages import RDBStorage
from optuna.trial import TrialState
from sqlalchemy import text

_REOPEN = (
    "UPDATE trials SET state = 'RUNNING', datetime_complete = NULL WHERE trial_id = :id",
    "DELETE FROM trial_values WHERE trial_id = :id",
    "DELETE FROM trial_intermediate_values WHERE trial_id = :id AND step > :step",
    "DELETE FROM trial_user_attributes WHERE trial_id = :id AND key IN ('ending', 'ended_as')",
    "UPDATE trial_user_attributes SET value_json = :description WHERE trial_id = :id AND key = 'trial'",
)


def reopen_trial(storage: RDBStorage, trial_id: int, step: int, description: dict[str, Any]) -> None:
    """Makes a trial RUNNING at `step`, in one transaction."""
    with storage.engine.begin() as connection:
        for statement in _REOPEN:
            connection.execute(text(statement), {"id": trial_id, "step": step, "description": json.dumps(description)})


def trial_states(storage: RDBStorage, study_name: str) -> list[TrialState]:
    """The states in order of trial number. Optuna's own call would also load every evaluation."""
    query = "SELECT state FROM trials JOIN studies USING (study_id) WHERE study_name = :name ORDER BY number"
    with storage.engine.connect() as connection:
        return [TrialState[state] for state in connection.scalars(text(query), {"name": study_name})]
