"""One assignment's script. It runs by itself, and `advance` passes on what it has reported meanwhile."""

import math
import time
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue

from pydantic import ValidationError

from trainables.script.readings import Reading
from tuner.engine.messages import SLOT_CHECK, Assignment, Divergence, Finished, Outage, Outcome, Started
from tuner.engine.outcomes import Interrupt, using_store
from tuner.engine.script.launch import Launch
from tuner.engine.script.pictures import newest_pictures
from tuner.policy.decisions import Failure
from tuner.record.model import Evaluation, Output, Score, checkpoint_name
from tuner.record.store import Damaged, checksums, open_store
from tuner.support.files import write_fault

_PICTURE_SECONDS = 0.25  # for a script that prints its value first, and then saves an image
_IMPORT_SECONDS = 120  # after which a script has read its code, so that an edit no longer reaches it
_SPOILT = "the code was edited as the script started"


def _evaluations(lines: list[bytes]) -> list[Evaluation]:
    found = []
    for line in lines:
        with suppress(ValidationError):  # cut off by a kill
            found.append(Evaluation.model_validate_json(line))
    return found


class ScriptRun:
    """Each value goes to a journal at once. A script that resumes itself would not print a lost one again."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment, start = assignment, assignment.start
        self._steps: int = assignment.config.values["steps"]
        self._checkpoint = start.checkpoint if start else checkpoint_name(assignment.trial_key, 1)
        self._events: SimpleQueue[Started | Outcome | int] = SimpleQueue()  # a number: its exit status
        self._next: Started | Outcome | int | None = None
        self._last: Evaluation | None = None  # the last step's evaluation, held back until the script ends
        self._surplus, self._has_printed, self._is_spoilt = 0, False, False
        with ExitStack() as stack:
            with using_store(f"write to {assignment.store}"):
                self._store = open_store(assignment.store)
                if assignment.trial_key == SLOT_CHECK:
                    stack.callback(self._store.delete, self._checkpoint)
                self._workspace = stack.enter_context(self._store.working(self._checkpoint, is_new=start is None))
                self._step, self._repeats_until = self._catch_up(start) if start else (0, ())
            self._since = time.perf_counter()
            self._launch = Launch(assignment.config)
            self._process = self._launch.start(self._workspace.folder, self._on_value, self._events.put)
            stack.callback(self._process.end)
            self.close = stack.pop_all().close

    def _catch_up(self, latest: Evaluation) -> tuple[int, tuple[float, ...]]:
        """Queue the values that are in the journal but not in the record. Returns the last step and its position."""
        lines = self._workspace.journal.read_bytes().splitlines()
        if _SPOILT.encode() in lines:
            self._store.delete(self._checkpoint)
            raise Damaged("its output may come from edited code")
        for evaluation in _evaluations(lines):
            if evaluation.step == latest.step + 1 and evaluation.checkpoint == self._checkpoint:
                self._events.put(evaluation)
                latest = evaluation
        if not latest.position:
            raise Interrupt(Failure("load", "its last value has no step or epoch, so it cannot resume"))
        return latest.step, latest.position

    def _on_value(self, reading: Reading) -> None:
        now, name = time.perf_counter(), self._assignment.objective.name
        if not self._has_printed:
            self._check_code()
        seconds, self._since, self._has_printed = now - self._since, now, True
        if self._is_spoilt:
            return
        if self._repeats_until and reading.position <= self._repeats_until:
            self._events.put(Started())  # which tells the slot that it has not stalled
            return
        self._repeats_until = ()
        self._step += 1
        if self._step > self._steps:
            self._events.put(Started())
            self._surplus += 1
        elif not math.isfinite(reading.value):
            self._events.put(Divergence(f"{name} is {reading.value}"))
        else:
            others = {key: value for key, value in reading.others.items() if math.isfinite(value)}
            evaluation = Evaluation(
                step=self._step,
                value=reading.value,
                metrics=others | {name: reading.value},
                checkpoint=self._checkpoint,
                pictures={},
                time=time.time(),
                seconds=seconds,
                position=reading.position,
            )
            self._journal(evaluation.model_dump_json(), evaluation)

    def _check_code(self) -> None:
        """Runs in the thread that reads the script's output, so it reports through the queue and does not raise."""
        try:
            edited = self._launch.edited(_IMPORT_SECONDS)
        except OSError as error:
            self._is_spoilt = True
            self._events.put(Outage(str(error)))
            return
        if edited:
            self._is_spoilt = True
            self._journal(_SPOILT, edited)

    def _journal(self, line: str, event: Outcome) -> None:
        try:
            with self._workspace.journal.open("a", encoding="utf-8") as journal:
                journal.write(f"\n{line}")
        except OSError as error:
            self._events.put(Outage(f"cannot write to {self._workspace.journal.parent}: {error.strerror}"))
        else:
            self._events.put(event)

    def advance(self) -> Started | Outcome:
        event = self._events.get() if self._next is None else self._next
        self._next = None
        if isinstance(event, int):
            return self._ended(event)
        if isinstance(event, Evaluation):
            if event.step < self._steps or self._assignment.trial_key == SLOT_CHECK:
                return self._saved(event)
            self._last = event
            return Started()
        # One extra value is often an evaluation before or after training. With two, the script is running too long.
        if isinstance(event, Started) and self._last and self._surplus > 1:
            self._process.end()
            return self._finished()
        return event

    def _pictures(self, until: float = math.inf) -> dict[str, str]:
        pictures = {} if self._assignment.trial_key == SLOT_CHECK else newest_pictures(self._workspace.folder, until)
        return {name: self._store.add_picture(picture) for name, picture in pictures.items()}

    def _saved(self, evaluation: Evaluation) -> Evaluation:
        with suppress(Empty):
            self._next = self._events.get(timeout=max(0, evaluation.time + _PICTURE_SECONDS - time.time()))
        # The script may be ahead of us. An image belongs to the value that is nearest in time.
        halfway = (evaluation.time + self._next.time) / 2 if isinstance(self._next, Evaluation) else math.inf
        with using_store(f"write to {self._assignment.store}"):
            pictures = self._pictures(halfway)
            self._workspace.save()
        return evaluation.model_copy(update={"pictures": pictures})

    def _ended(self, status: int) -> Outcome:
        went_wrong = status != 0 or not self._has_printed
        if went_wrong and (edited := self._launch.edited()):
            return edited
        if not status:
            return self._finished() if self._step else self._launch.never_printed()
        folder = self._workspace.folder
        if folder.is_dir() and (fault := write_fault(folder, OSError())):
            return Outage(fault)
        with using_store(f"write to {self._assignment.store}"):
            self._workspace.save()  # it may have saved since its last value
        return self._launch.exited(status, was_resuming=bool(self._assignment.start) and not self._has_printed)

    def _finished(self) -> Finished:
        last = self._last
        if last and self._surplus:
            note = f"The script prints {self._assignment.objective.name} more often than steps ({self._steps}) says."
            effect = "It was ended there." if self._surplus > 1 else "Its last value was left out."
            last = last.model_copy(update={"notes": (f"{note} {effect}",)})
        with using_store(f"write to {self._assignment.store}"):
            self._workspace.folder.mkdir(exist_ok=True)  # the script may have removed it
            self._workspace.save()
            return Finished(last, Output(checksums=checksums(self._workspace.folder), pictures=self._pictures()))


class RecordedScore:
    """A script cannot be asked to measure a checkpoint again, so the value that it printed is used."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment

    def advance(self) -> Score:
        key, evaluation = self._assignment.score, self._assignment.start
        assert key and evaluation
        return Score() if key.purpose == "test" else Score(value=evaluation.value, metrics=evaluation.metrics)
