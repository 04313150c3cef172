"""Manages the stored checkpoints: finds damage, repairs it from `best/`, and deletes what is no longer needed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tuner.analysis.result import Result, Winner, winner
from tuner.engine.messages import SLOT_CHECK
from tuner.errors import RunFailed, describe
from tuner.policy.retention import expendable
from tuner.record.base import Record
from tuner.record.folder import Folder
from tuner.record.model import Evaluation, Trial
from tuner.record.store import Damaged, is_intact, open_store, store_location
from tuner.support.files import copy_folder, files_in, is_file, is_folder


def _is_cut_off(copy: Path, whole: Path) -> bool:
    """Whether `copy` lacks a file of `whole`, or the end of one."""
    for file in files_in(whole):
        twin = copy / file.relative_to(whole)
        if not is_file(twin):
            return True
        if twin.stat().st_size < file.stat().st_size and file.read_bytes().startswith(twin.read_bytes()):
            return True
    return False


class Checkpoints:
    def __init__(self, record: Record, folder: Folder, say: Callable[[str], None]) -> None:
        self._record, self._folder, self._say = record, folder, say
        self.location = store_location(record.snapshot.header, folder.path)
        self.store = open_store(self.location)

    def check_at_start(self) -> str | None:
        """Repair the winner's checkpoint if needed, and return its name if `best/` holds a good copy."""
        with self._naming_errors():
            for name in self.store.checkpoints():
                if name.startswith(f"{SLOT_CHECK}_"):
                    self.store.delete(name)
            won = winner(self._record.snapshot)
            if won is None:
                return None
            if won.evaluation.checksums is None and not self._record.snapshot.spec.is_script:
                in_best = self._compare_with_best(won)
            else:
                in_best = self.is_usable(won.run, won.evaluation) and self._is_in_best(won.evaluation)
            return won.evaluation.checkpoint if in_best else None

    def prune(self) -> None:
        stored = self.store.checkpoints()  # first, so that the snapshot knows of each one's trial and step
        for name in expendable(self._record.snapshot, stored):
            self.store.delete(name)

    def is_usable(self, trial: Trial, evaluation: Evaluation) -> bool:
        """Whether the store holds the checkpoint intact. A damaged one is first restored from `best/`, if possible."""
        with self._naming_errors():
            with suppress(Damaged), self.store.reading(evaluation):
                return True
            if not self._is_in_best(evaluation):
                return False
            self._restore(trial, evaluation)
            return True

    def last_usable_step(self, trial: Trial, before: int) -> int:
        with self._naming_errors():
            stored = {*self.store.checkpoints(), self._record.snapshot.peak(trial).checkpoint}  # best/ may restore it
        stored -= {item.checkpoint for item in trial.evaluations if item.step == before}  # a script has only one
        earlier = [item for item in trial.evaluations if item.step < before and item.checkpoint in stored]
        return next((item.step for item in reversed(earlier) if self.is_usable(trial, item)), 0)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        """Stop the search if the store cannot be reached. Otherwise every checkpoint would count as lost."""
        try:
            if self._record.snapshot.has_evaluations and not self.store.exists():
                raise RunFailed(
                    f"The checkpoints' folder {self.location} is not there. Mount it, and the same command continues. "
                    "If it is gone for good, create it empty: what is still needed is then trained again."
                )
            yield
        except RunFailed:
            raise
        except Exception as error:
            cause = f"Cannot use the checkpoints in {self.location}: {describe(error)}"
            raise RunFailed(f"{cause}\nThe same command continues.") from None

    def _is_in_best(self, evaluation: Evaluation) -> bool:
        return evaluation.checksums is not None and is_intact(self._folder.best, evaluation.checksums)

    def _restore(self, trial: Trial, evaluation: Evaluation) -> None:
        self.store.delete(evaluation.checkpoint)
        with self.store.writing(evaluation.checkpoint) as folder:
            copy_folder(self._folder.best, folder)
        self._say(f"{trial.label}: its stored checkpoint was damaged or missing, and is restored from best/.")

    def _compare_with_best(self, won: Winner) -> bool:
        """Whether `best/` is a good copy of a checkpoint from release 0.1.0, which has no checksums."""
        best = self._folder.best
        if not (is_folder(best) and self._was_published(won)):
            return False
        with suppress(Damaged), self.store.reading(won.evaluation) as stored:
            if _is_cut_off(best, stored):
                return False
            if not _is_cut_off(stored, best):
                return True
        self._restore(won.run, won.evaluation)
        return True

    def _was_published(self, won: Winner) -> bool:
        try:
            best = Result.model_validate_json(self._folder.result.read_bytes()).best
        except FileNotFoundError, ValueError:
            return False
        wanted = won.trial.number, won.run.settings["seed"], won.evaluation.step
        return best is not None and (best.trial, best.seed, best.step) == wanted
