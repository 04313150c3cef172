"""The record of a search: an Optuna study for its trials, and a second one for its confirmation runs.

Our own data are user attributes, each written in one transaction. Optuna's parameters, intermediate values and final
values repeat them for Optuna's tools.
"""

import gc
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, check_distribution_compatibility
from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL

from tuner.errors import BadInput
from tuner.record.base import Change, Outdated, Record, check_format
from tuner.record.distributions import choice, distribution, from_optuna
from tuner.record.model import Ending, Evaluation, Group, Header, Snapshot, Trial
from tuner.record.optuna_tables import reopen_trial, trial_states
from tuner.spec.model import Params
from tuner.spec.secrets import masked
from tuner.spec.space import Space, contains
from tuner.support.files import is_file, replacing


def sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Reading a large study makes millions of objects, and looking for cycles among them would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _description(trial: Trial) -> dict[str, Any]:
    return trial.model_dump(exclude={"evaluations", "ending"})


def _enqueued_params(frozen: FrozenTrial, space: Space) -> Params:
    """The values of an enqueued trial. Users copy names from Optuna's `params`, so `beta2 (2)` is read as `beta2`."""
    given = frozen.system_attrs.get("fixed_params", {})
    named = {re.sub(r" \(\d+\)$", "", name): value for name, value in given.items()}
    return {key: masked(from_optuna(space.get(key), value)) for key, value in named.items()}


def _ending(frozen: FrozenTrial, group: Group) -> Ending | None:
    when = frozen.datetime_complete.timestamp() if frozen.datetime_complete else 0
    if frozen.state == TrialState.COMPLETE and "ending" in frozen.user_attrs:
        return Ending.model_validate(frozen.user_attrs["ending"])
    is_enqueued = group == "trial" and "fixed_params" in frozen.system_attrs
    if "trial" not in frozen.user_attrs and not is_enqueued:
        return Ending(state="stopped", reason="another program added it to the study", time=when)
    if frozen.state.is_finished():
        return Ending(state="stopped", reason=f"told {frozen.state.name} through Optuna", time=when)
    return None


def _read_trial(frozen: FrozenTrial, group: Group, header: Header) -> Trial:
    notes = frozen.user_attrs
    description = notes.get("trial") or {
        "uid": f"{header.id}-{group}-{frozen.number}",
        "params": _enqueued_params(frozen, header.spec.space),
        "settings": {},
        "time": 0,
        "repeats": None if group == "trial" else 0,
        "from_optuna": True,
    }
    keys = [f"evaluation/{step}" for step in sorted(frozen.intermediate_values)]
    evaluations = [notes[key] for key in keys if key in notes]  # beside a running driver, the two reads may differ
    progress = {"number": frozen.number, "evaluations": evaluations, "ending": _ending(frozen, group)}
    return Trial.model_validate(description | progress)


def _with_gained_settings(trial: Trial, study_notes: dict[str, Any]) -> Trial:
    """Optuna cannot change a finished trial, so settings that were added later are attributes of the study."""
    return trial.model_copy(update={"settings": study_notes.get(f"settings/{trial.key}", trial.settings)})


class StudyRecord(Record):
    def __init__(self, name: str, location: Path | str) -> None:
        """`location` is a SQLite file, made when first needed, or a database's URI."""
        self._names: dict[Group, str] = {"trial": name, "confirmation": f"{name}-confirmation"}
        self._location = location
        self._opened: RDBStorage | None = None
        self._distributions: dict[tuple[Group, str], BaseDistribution] = {}
        self._trial_ids: dict[tuple[Group, int], int] = {}

    @property
    def _storage(self) -> RDBStorage:
        if self._opened is None:
            if isinstance(self._location, str):
                self._opened = RDBStorage(self._location, engine_kwargs={"pool_pre_ping": True})
            else:
                if not is_file(self._location):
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

    @_without_garbage_collection()
    def read(self) -> Snapshot | None:
        if isinstance(self._location, Path) and not is_file(self._location):
            return None
        try:
            notes = self._storage.get_study_user_attrs(self._study_id("trial"))
        except KeyError:
            notes = {}
        groups = {group: self._frozen(group) for group in self._names}
        for group, frozen in groups.items():
            if frozen and "search" not in notes:
                raise BadInput(f"name: the study {self._names[group]!r} holds trials of another program or search")
            ours = [trial.user_attrs["trial"] for trial in frozen if "trial" in trial.user_attrs]
            if group == "confirmation" and any(trial["repeats"] is None for trial in ours):
                raise BadInput(f"name: another search is called {self._names[group]!r}, which this one would need")
            for trial in frozen:
                self._distributions |= {(group, key): item for key, item in trial.distributions.items()}
        if "search" not in notes:
            return None
        check_format(notes["search"], f"the study {self._names['trial']!r}")
        header = Header.model_validate(notes["search"])
        trials = {
            group: [_with_gained_settings(_read_trial(item, group, header), notes) for item in frozen]
            for group, frozen in groups.items()
        }
        return Snapshot.model_validate(
            {
                "header": header,
                "trials": trials["trial"],
                "runs": trials["confirmation"],
                "scores": {key.removeprefix("score/"): v for key, v in notes.items() if key.startswith("score/")},
                "hours": notes.get("hours", 0),
                "closed": notes.get("closed", ""),
            }
        )

    def _changed_outside(self) -> list[Trial]:
        changed = []
        known: dict[Group, tuple[Trial, ...]] = {"trial": self.snapshot.trials, "confirmation": self.snapshot.runs}
        for group, trials in known.items():
            for number, state in enumerate(trial_states(self._storage, self._names[group])):
                if number >= len(trials) or (state.is_finished() and not trials[number].ending):
                    frozen = self._storage.get_trial(self._trial_id(group, number))
                    changed.append(_read_trial(frozen, group, self.snapshot.header))
        if not changed:
            return []
        notes = self._storage.get_study_user_attrs(self._study_id("trial"))
        return [_with_gained_settings(trial, notes) for trial in changed]

    def _trial_id(self, group: Group, number: int) -> int:
        if (group, number) not in self._trial_ids:
            found = self._storage.get_trial_id_from_study_id_trial_number(self._study_id(group), number)
            self._trial_ids[group, number] = found
        return self._trial_ids[group, number]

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

    def _store_trial(self, after: Snapshot, trial: Trial, change: Change) -> None:
        if change == "added":
            self._add_trial(after, trial)
            return
        try:
            self._change_trial(after, trial, change)
        except UpdateFinishedTrialError:
            raise Outdated from None

    def _add_trial(self, after: Snapshot, trial: Trial) -> None:
        params, distributions = self._parameters(after, trial)
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=params,
            distributions=distributions,
            user_attrs={"trial": _description(trial)},
        )
        created = self._storage.create_new_trial(self._create(trial.group, after), template)
        if created != self._trial_id(trial.group, trial.number):
            raise Outdated  # an enqueued point has taken the number, and this trial has a later one

    def _change_trial(self, after: Snapshot, trial: Trial, change: Change) -> None:
        """A change may take several writes. The last one commits it: until then, `_read_trial` ignores the others."""
        storage, trial_id = self._storage, self._trial_id(trial.group, trial.number)
        if isinstance(change, Evaluation):
            storage.set_trial_user_attr(trial_id, f"evaluation/{change.step}", change.model_dump())
            storage.set_trial_intermediate_value(trial_id, change.step, change.value)
        elif isinstance(change, Ending):
            value = after.peak(trial).value if after.is_eligible(trial) else after.cost(math.inf)
            storage.set_trial_user_attr(trial_id, "ended_as", change.state)  # optuna-dashboard sorts it first
            storage.set_trial_user_attr(trial_id, "ending", change.model_dump())
            storage.set_trial_state_values(trial_id, TrialState.COMPLETE, [value])
        elif change == "reopened":
            reopen_trial(storage, trial_id, trial.step, _description(trial))
        else:
            storage.set_trial_state_values(trial_id, TrialState.RUNNING)
            params, distributions = self._parameters(after, trial)
            for name in params.keys() - storage.get_trial_params(trial_id).keys():
                wanted = distributions[name]
                storage.set_trial_param(trial_id, name, wanted.to_internal_repr(params[name]), wanted)
            storage.set_trial_user_attr(trial_id, "trial", _description(trial))

    def _parameters(self, snapshot: Snapshot, trial: Trial) -> tuple[Params, dict[str, BaseDistribution]]:
        params, distributions = {}, {}
        for key, dimension in snapshot.spec.space.items():
            if key in trial.params and contains(dimension, trial.params[key]):
                wanted = distribution(dimension)
                name = self._parameter_name(trial.group, key, wanted)
                params[name], distributions[name] = choice(trial.params[key]), wanted
        return params, distributions

    def _parameter_name(self, group: Group, key: str, wanted: BaseDistribution) -> str:
        """Optuna refuses other choices or another scale under one name, so those go under `key (2)` and so on."""
        for version in count(1):
            name = key if version == 1 else f"{key} ({version})"
            with suppress(ValueError):
                check_distribution_compatibility(self._distributions.setdefault((group, name), wanted), wanted)
                break
        return name
