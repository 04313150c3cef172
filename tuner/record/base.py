"""All changes to the record go through `Record`. It stores a change first, and then updates the snapshot."""

import time
from abc import ABC, abstractmethod
from typing import Any, Literal
from uuid import uuid4

from tuner.errors import BadInput
from tuner.record.model import FORMAT, Ending, Evaluation, Header, Output, Score, ScoreKey, Snapshot, State, Trial
from tuner.spec.model import Params
from tuner.support.redact import redact

_MAX_REASON = 500

Change = Evaluation | Ending | Literal["added", "accepted", "reopened"]


class Outdated(Exception):
    """The snapshot lacks a change that was made through Optuna."""


def check_format(stored: dict[str, Any], place: object) -> None:
    if stored["format"] > FORMAT:
        raise BadInput(f"{place}: was written in format {stored['format']}, by a later release. Upgrade gan-tuner.")


class Record(ABC):
    snapshot: Snapshot

    @abstractmethod
    def read(self) -> Snapshot | None:
        """What is stored, if anything. Changes nothing, so it is safe beside a running search."""

    @abstractmethod
    def _store_header(self, after: Snapshot, afresh: bool) -> None: ...

    @abstractmethod
    def _store_trial(self, after: Snapshot, trial: Trial, change: Change) -> None:
        """Raises `Outdated` if someone else has changed the study meanwhile."""

    @abstractmethod
    def _store_note(self, after: Snapshot, key: str, value: Any) -> None: ...

    def _changed_outside(self) -> list[Trial]:
        """The trials that someone else has added or ended, in order."""
        return []

    def refresh(self) -> None:
        for trial in self._changed_outside():
            self.snapshot = self._with(trial)

    def begin(self, header: Header, earlier: Snapshot | None) -> None:
        """Continue `earlier` under this header. Without it, whatever is stored is replaced."""
        after = earlier.model_copy(update={"header": header}) if earlier else Snapshot(header=header)
        self._store_header(after, afresh=earlier is None)
        self.snapshot = after

    def add(self, params: Params, settings: Params, inactive: tuple[str, ...] = (), repeats: int | None = None) -> None:
        trial = Trial(
            number=len(self.snapshot.trials if repeats is None else self.snapshot.runs),
            uid=uuid4().hex,
            params=params,
            settings=settings,
            time=time.time(),
            repeats=repeats,
            inactive=inactive,
        )
        self._put(trial, "added")

    def accept(self, trial: Trial, params: Params, settings: Params, inactive: tuple[str, ...]) -> None:
        """Fill in the settings of a trial that was recorded without them, such as one enqueued through Optuna."""
        values = {"params": params, "settings": settings, "inactive": inactive, "time": time.time()}
        self._put(trial.model_copy(update=values), "accepted")

    def commit(self, trial: Trial, evaluation: Evaluation) -> None:
        self._put(trial.model_copy(update={"evaluations": (*trial.evaluations, evaluation)}), evaluation)

    def end(
        self,
        trial: Trial,
        state: State,
        reason: str | None = None,
        traceback: str | None = None,
        conditions: str | None = None,
        was_paused: bool = False,
        output: Output | None = None,
    ) -> None:
        ending = Ending(
            state=state,
            reason=reason and redact(reason)[:_MAX_REASON],
            traceback=traceback,
            time=time.time(),
            conditions=conditions,
            was_paused=was_paused,
            output=output,
        )
        self._put(trial.model_copy(update={"ending": ending}), ending)

    def reopen(self, trial: Trial, step: int) -> None:
        """Make a trial unfinished at `step`. Later evaluations are dropped, so that its curve stays that of one run."""
        changes: dict[str, Any] = {"ending": None}
        if step < trial.step:
            changes["evaluations"] = tuple(item for item in trial.evaluations if item.step <= step)
            changes["reached"] = max(trial.reached, trial.step)
            changes["uid"] = uuid4().hex  # MLflow cannot drop a metric, so it gets a new run
        self._put(trial.model_copy(update=changes), "reopened")

    def score(self, key: ScoreKey, score: Score) -> None:
        score = score.model_copy(update={"error": score.error and redact(score.error)[:_MAX_REASON]})
        after = self.snapshot.model_copy(update={"scores": self.snapshot.scores | {key: score}})
        self._note(after, f"score/{key}", score.model_dump())

    def add_settings(self, gained: dict[str, Params]) -> None:
        """Update the settings of trials, by key: with those that the trainer has gained, or that are now masked."""
        for key, settings in gained.items():
            trial = next(trial for trial in self.snapshot.everything if trial.key == key)
            whole = trial.settings | settings
            self._note(self._with(trial.model_copy(update={"settings": whole})), f"settings/{key}", whole)

    def clock(self, hours: float) -> None:
        self._note(self.snapshot.model_copy(update={"hours": hours}), "hours", hours)

    def close_search(self, mark: str) -> None:
        self._note(self.snapshot.model_copy(update={"closed": mark}), "closed", mark)

    def _note(self, after: Snapshot, key: str, value: Any) -> None:
        self._store_note(after, key, value)
        self.snapshot = after

    def _with(self, trial: Trial) -> Snapshot:
        """A copy of the snapshot, with this trial added or replaced."""
        name = "trials" if trial.group == "trial" else "runs"
        group = getattr(self.snapshot, name)
        return self.snapshot.model_copy(update={name: (*group[: trial.number], trial, *group[trial.number + 1 :])})

    def _put(self, trial: Trial, change: Change) -> None:
        after = self._with(trial)
        try:
            self._store_trial(after, trial, change)
        except Outdated:
            self.refresh()
        else:
            self.snapshot = after
