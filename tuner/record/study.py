"""The record of a search: an Optuna study for its trials, and a second one for its confirmation runs.

Our own data are user attributes, each written in one transaction. Optuna's parameters, intermediate values and final
values repeat them for Optuna's tools.
"""

import json
import math
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
    check_distribution_compatibility,
)
from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL

from tuner.errors import BadInput
from tuner.files import replacing
from tuner.record.ledger import Ledger, check_format
from tuner.record.model import Ending, Evaluation, Group, Snapshot, Trial
from tuner.spec.model import Range, contains

optuna.logging.set_verbosity(optuna.logging.ERROR)


def sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def choice(value: Any) -> Any:
    """Optuna takes only scalars as choices."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def distribution(dimension: Range | list[Any]) -> BaseDistribution:
    if isinstance(dimension, list):
        return CategoricalDistribution([choice(value) for value in dimension])
    if isinstance(dimension.low, int) and isinstance(dimension.high, int):
        return IntDistribution(dimension.low, dimension.high, log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def _from_optuna(frozen: FrozenTrial, study_notes: dict[str, Any]) -> Trial:
    notes = frozen.user_attrs
    keys = [f"evaluation/{step}" for step in sorted(frozen.intermediate_values)]
    evaluations = [notes[key] for key in keys if key in notes]  # beside a running driver, the two reads may differ
    ending = notes.get("ending") if frozen.state.is_finished() else None
    trial = Trial.model_validate(notes["trial"] | {"evaluations": evaluations, "ending": ending})
    # Optuna cannot change a finished trial, so settings that were added later lie with the study.
    return trial.model_copy(update={"settings": study_notes.get(f"settings/{trial.key}", trial.settings)})


class Study(Ledger):
    def __init__(self, name: str, location: Path | str) -> None:
        """`location` is a SQLite file, made when first needed, or a database's URI."""
        self._names: dict[Group, str] = {"trial": name, "confirmation": f"{name}-confirmation"}
        self._location = location
        self._opened: RDBStorage | None = None
        self._distributions: dict[tuple[Group, str], BaseDistribution] = {}
        self._trial_ids: dict[str, int] = {}

    @property
    def _storage(self) -> RDBStorage:
        if self._opened is None:
            if isinstance(self._location, str):
                self._opened = RDBStorage(self._location, engine_kwargs={"pool_pre_ping": True})
            else:
                if not self._location.exists():
                    with replacing(self._location) as draft:  # a half-made database could not be opened again
                        RDBStorage(sqlite_uri(draft)).engine.dispose()
                self._opened = RDBStorage(sqlite_uri(self._location), engine_kwargs={"connect_args": {"timeout": 120}})
        return self._opened

    def _study_id(self, group: Group) -> int:
        return self._storage.get_study_id_from_name(self._names[group])

    def _frozen(self, group: Group) -> list[FrozenTrial]:
        try:
            return self._storage.get_all_trials(self._study_id(group), deepcopy=False)
        except KeyError:
            return []

    def read(self) -> Snapshot | None:
        if isinstance(self._location, Path) and not self._location.exists():
            return None
        try:
            notes = self._storage.get_study_user_attrs(self._study_id("trial"))
        except KeyError:
            notes = {}
        groups = {group: self._frozen(group) for group in self._names}
        for group, frozen in groups.items():
            if any("trial" not in trial.user_attrs for trial in frozen) or (frozen and "search" not in notes):
                raise BadInput(f"name: the study {self._names[group]!r} holds trials of another program or search")
            if group == "confirmation" and any(trial.user_attrs["trial"]["repeats"] is None for trial in frozen):
                raise BadInput(f"name: another search is called {self._names[group]!r}, which this one would need")
            self._distributions |= {(group, key): item for t in frozen for key, item in t.distributions.items()}
        if "search" not in notes:
            return None
        check_format(notes["search"], f"the study {self._names['trial']!r}")
        return Snapshot.model_validate(
            {
                "header": notes["search"],
                "trials": [_from_optuna(trial, notes) for trial in groups["trial"]],
                "runs": [_from_optuna(trial, notes) for trial in groups["confirmation"]],
                "scores": {key.removeprefix("score/"): v for key, v in notes.items() if key.startswith("score/")},
                "hours": notes.get("hours", 0),
            }
        )

    def _create(self, group: Group, snapshot: Snapshot) -> int:
        try:
            return self._study_id(group)
        except KeyError:
            direction = StudyDirection.MINIMIZE if snapshot.objective.mode == "min" else StudyDirection.MAXIMIZE
            return self._storage.create_new_study([direction], self._names[group])

    def _store_header(self, after: Snapshot, afresh: bool) -> None:
        if afresh:
            self._distributions.clear()
            for group in reversed(self._names):
                with suppress(KeyError):
                    self._storage.delete_study(self._study_id(group))
        self._storage.set_study_user_attr(self._create("trial", after), "search", after.header.model_dump(mode="json"))

    def _store_note(self, after: Snapshot, key: str, value: Any) -> None:
        self._storage.set_study_user_attr(self._study_id("trial"), key, value)

    def _store_trial(self, after: Snapshot, trial: Trial, change: Evaluation | Ending | None) -> None:
        storage = self._storage
        if change is None:
            self._trial_ids[trial.key] = storage.create_new_trial(
                self._create(trial.group, after), self._template(after, trial)
            )
            return
        if trial.key not in self._trial_ids:
            study_id = self._study_id(trial.group)
            self._trial_ids[trial.key] = storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
        trial_id = self._trial_ids[trial.key]
        # Of each pair of writes the second commits: `_from_optuna` ignores an attribute that stands alone.
        if isinstance(change, Evaluation):
            storage.set_trial_user_attr(trial_id, f"evaluation/{change.step}", change.model_dump())
            storage.set_trial_intermediate_value(trial_id, change.step, change.value)
        else:
            value = after.peak(trial).value if after.is_eligible(trial) else after.cost(math.inf)
            storage.set_trial_user_attr(trial_id, "ending", change.model_dump())
            storage.set_trial_state_values(trial_id, TrialState.COMPLETE, [value])

    def _template(self, snapshot: Snapshot, trial: Trial) -> FrozenTrial:
        params, distributions = {}, {}
        for key, dimension in snapshot.spec.search.items():
            if key in trial.params and contains(dimension, trial.params[key]):
                wanted = distribution(dimension)
                name = self._parameter_name(trial.group, key, wanted)
                params[name], distributions[name] = choice(trial.params[key]), wanted
        return optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=params,
            distributions=distributions,
            user_attrs={"trial": trial.model_dump(exclude={"evaluations", "ending"})},
        )

    def _parameter_name(self, group: Group, key: str, wanted: BaseDistribution) -> str:
        """Optuna refuses other choices or another scale under one name, so those go under `key (2)` and so on."""
        for version in count(1):
            name = key if version == 1 else f"{key} ({version})"
            with suppress(ValueError):
                check_distribution_compatibility(self._distributions.setdefault((group, name), wanted), wanted)
                break
        return name
