"""The one way to change the record: a change is stored first, and only then shows in the snapshot."""

import time
from abc import ABC, abstractmethod
from typing import Any
from uuid import uuid4

from tuner.errors import BadInput
from tuner.record.model import FORMAT, Ending, Evaluation, Header, Score, Snapshot, State, Trial
from tuner.redact import redact
from tuner.spec.model import Params

_MAX_REASON = 500


def check_format(stored: dict[str, Any], place: object) -> None:
    if stored["format"] > FORMAT:
        raise BadInput(f"{place}: was written in format {stored['format']}, by a later release. Upgrade gan-tuner.")


class Ledger(ABC):
    snapshot: Snapshot

    @abstractmethod
    def read(self) -> Snapshot | None:
        """What is stored, if anything. Changes nothing, so it is safe beside a running search."""

    @abstractmethod
    def _store_header(self, after: Snapshot, afresh: bool) -> None: ...

    @abstractmethod
    def _store_trial(self, after: Snapshot, trial: Trial, change: Evaluation | Ending | None) -> None: ...

    @abstractmethod
    def _store_note(self, after: Snapshot, key: str, value: Any) -> None: ...

    def begin(self, header: Header, earlier: Snapshot | None) -> None:
        """Continue `earlier` under this header. Without it, whatever is stored is replaced."""
        after = earlier.model_copy(update={"header": header}) if earlier else Snapshot(header=header)
        self._store_header(after, afresh=earlier is None)
        self.snapshot = after

    def add(
        self, params: Params, settings: Params, inactive: tuple[str, ...] = (), repeats: int | None = None
    ) -> Trial:
        number = len(self.snapshot.trials if repeats is None else self.snapshot.runs)
        trial = Trial(
            number=number,
            uid=uuid4().hex,
            params=params,
            settings=settings,
            time=time.time(),
            repeats=repeats,
            inactive=inactive,
        )
        return self._put(trial, None)

    def commit(self, trial: Trial, evaluation: Evaluation) -> Trial:
        return self._put(trial.model_copy(update={"evaluations": (*trial.evaluations, evaluation)}), evaluation)

    def end(self, trial: Trial, state: State, reason: str | None = None, traceback: str | None = None) -> Trial:
        ending = Ending(
            state=state,
            reason=reason and redact(reason)[:_MAX_REASON],
            traceback=traceback and redact(traceback),
            time=time.time(),
        )
        return self._put(trial.model_copy(update={"ending": ending}), ending)

    def score(self, key: str, score: Score) -> None:
        score = score.model_copy(update={"error": score.error and redact(score.error)[:_MAX_REASON]})
        self._note(f"score/{key}", score.model_dump(), scores=self.snapshot.scores | {key: score})

    def add_settings(self, gained: dict[str, Params]) -> None:
        """Give each trial, by key, the settings that its trainer has gained since it ran."""
        for key, settings in gained.items():
            trial = next(trial for trial in self.snapshot.everything if trial.key == key)
            whole = trial.settings | settings
            self._note(f"settings/{key}", whole, **self._with(trial.model_copy(update={"settings": whole})))

    def clock(self, hours: float) -> None:
        self._note("hours", hours, hours=hours)

    def _note(self, key: str, value: Any, **changes: Any) -> None:
        after = self.snapshot.model_copy(update=changes)
        self._store_note(after, key, value)
        self.snapshot = after

    def _with(self, trial: Trial) -> dict[str, tuple[Trial, ...]]:
        """The trial's group, with the trial in its place."""
        name = "trials" if trial.group == "trial" else "runs"
        group = getattr(self.snapshot, name)
        return {name: (*group[: trial.number], trial, *group[trial.number + 1 :])}

    def _put(self, trial: Trial, change: Evaluation | Ending | None) -> Trial:
        after = self.snapshot.model_copy(update=self._with(trial))
        self._store_trial(after, trial, change)
        self.snapshot = after
        return trial
