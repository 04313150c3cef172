"""Calls the trainer, and turns whatever it does into an outcome."""

import gc
import math
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import psutil

from trainables import (
    CanExport,
    CanRescore,
    CanTest,
    Diverged,
    HasAverage,
    HasPictures,
    Objective,
    SettingError,
    Trainer,
)
from tuner.engine import preflight
from tuner.engine.messages import (
    SLOT_CHECK,
    Assignment,
    BadCheckpoint,
    Divergence,
    Outage,
    Outcome,
    PackedConfig,
    Passed,
    Prepared,
    Refusal,
    SlotBroken,
    Started,
    Unfit,
)
from tuner.engine.rehearsal import Rehearsal, Timing
from tuner.errors import BadInput, describe
from tuner.policy.decisions import Failure
from tuner.record.model import Evaluation, Score, ScoreKey, checkpoint_name, without_secrets
from tuner.record.store import Damaged, checksums, open_store
from tuner.support.files import write_fault
from tuner.support.png import png

Reply = TypeVar("Reply")


class _Interrupt(Exception):
    """Ends a call with an outcome that is already known."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def _outcome_of(call: Callable[[], Reply]) -> Reply | Outcome:
    try:
        return call()
    except _Interrupt as interrupt:
        return interrupt.outcome
    except Diverged as error:
        return Divergence(str(error) or "diverged")
    except (Exception, SystemExit) as error:
        return Failure("error", describe(error), traceback.format_exc())


@contextmanager
def _using_store(what: str) -> Iterator[None]:
    try:
        yield
    except _Interrupt:
        raise
    except Damaged as error:
        raise _Interrupt(BadCheckpoint(str(error))) from error
    except Exception as error:
        raise _Interrupt(Outage(f"cannot {what}: {describe(error)}")) from error


def _numbers(returned: Any, method: str) -> dict[str, float]:
    if not isinstance(returned, Mapping):
        raise TypeError(f"{method}() must return a dict of numbers, not {type(returned).__name__}")
    return {str(name): float(value) for name, value in returned.items()}


def _finite(metrics: dict[str, float], required: list[str]) -> dict[str, float]:
    for name in required:
        if name not in metrics:
            raise LookupError(f"the evaluation has no {name!r}, only {sorted(metrics)}")
        if not math.isfinite(metrics[name]):
            raise Diverged(f"{name} is {metrics[name]}")
    return {name: value for name, value in metrics.items() if math.isfinite(value)}


def _prepare(packed: PackedConfig, device: str) -> Prepared | Refusal:
    try:
        config = packed.unpack()
        config.prepare()
        objective, auto = config.objective, config.auto_values(device)
    except (BadInput, SettingError) as error:
        return Refusal.of(error)
    except (Exception, SystemExit) as error:
        return Refusal((f"config: the trainer could not prepare: {describe(error)}",))
    if not isinstance(objective, Objective) or objective.mode not in ("min", "max"):
        return Refusal((f'trainer: its objective must be Objective(name, "min" or "max"), not {objective!r}',))
    return Prepared(without_secrets(objective), auto)


class _Training:
    """One assignment's trainer."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._step = assignment.start.step if assignment.start else 0
        with _using_store(f"open {assignment.store}"):
            self._store = open_store(assignment.store)
        self._config = assignment.config.unpack()
        self._prepare()
        self._start_digests = {} if assignment.start else self._unchanged_start_files()
        self._trainer: Trainer = self._config.build(assignment.device)
        if assignment.start:
            self._load(assignment.start)

    def _prepare(self) -> None:
        assignment, config = self._assignment, self._config
        try:
            config.prepare()
            if not assignment.score and without_secrets(config.objective) != assignment.objective:
                raise ValueError(f"it would be measured as {config.objective}, and the search {assignment.objective}")
        except Exception as error:
            other = _prepare(assignment.known_good, assignment.device)
            if isinstance(other, Prepared) and other.objective == assignment.objective:
                raise
            reason = f"the data is not as it was, or cannot be prepared here: {describe(error)}"
            raise _Interrupt(SlotBroken(Failure("error", reason, traceback.format_exc()))) from error

    def _unchanged_start_files(self) -> dict[str, str]:
        digests = self._config.start_digests()
        for path, digest in digests.items():
            if self._assignment.start_digests.get(path, digest) != digest:
                raise _Interrupt(Outage(f"{path} has changed since earlier trials started from it. Restore it."))
        return digests

    def _load(self, start: Evaluation) -> None:
        with _using_store(f"read the checkpoint {start.checkpoint}"), self._store.reading(start) as folder:
            try:
                self._trainer.load(folder)
            except Exception as error:
                raise _Interrupt(Failure("load", describe(error), traceback.format_exc())) from error

    def _save(self, folder: Path) -> None:
        try:
            self._trainer.save(folder)
        except Exception as error:
            if fault := write_fault(folder, error):
                raise _Interrupt(Outage(fault)) from error
            raise _Interrupt(Failure("error", describe(error), traceback.format_exc())) from error

    def advance(self) -> Evaluation | Score:
        score = self._assignment.score
        return self._score(score) if score else self._interval()

    def _interval(self) -> Evaluation:
        assignment, config, trainer = self._assignment, self._config, self._trainer
        began = time.perf_counter()
        steps = min(assignment.evaluate_every, config.steps - self._step)
        losses = _numbers(trainer.train(steps), "train")
        losses = _finite(losses, list(losses))
        trained = time.perf_counter()
        metrics = _finite(_numbers(trainer.evaluate(), "evaluate"), [assignment.objective.name])
        evaluated = time.perf_counter()
        self._step += steps
        is_check = assignment.trial_key == SLOT_CHECK
        shown = trainer.pictures() if isinstance(trainer, HasPictures) and not is_check else {}
        pictures = {name: png(pixels) for name, pixels in shown.items()}
        checkpoint = checkpoint_name(assignment.trial_key, self._step)
        with _using_store(f"write to {assignment.store}"):
            files = {name: self._store.add_picture(picture) for name, picture in pictures.items()}
            with self._store.writing(checkpoint) as folder:
                self._save(folder)
                saved = checksums(folder)
            if is_check:
                self._store.delete(checkpoint)
        return Evaluation(
            step=self._step,
            value=metrics[assignment.objective.name],
            metrics={f"train/{name}" if name in metrics else name: loss for name, loss in losses.items()} | metrics,
            checkpoint=checkpoint,
            pictures=files,
            time=time.time(),
            seconds=evaluated - began,
            evaluation_seconds=evaluated - trained,
            checksums=saved,
            hopeless=config.hopeless(metrics),
            disqualification=config.disqualification(metrics),
            start_digests=self._start_digests if self._step == steps else {},
        )

    def _score(self, key: ScoreKey) -> Score:
        config, trainer = self._config, self._trainer
        if key.purpose == "test":
            held_out = _finite(_numbers(trainer.test(), "test"), []) if isinstance(trainer, CanTest) else {}
            return Score(metrics=held_out, can_export=isinstance(trainer, CanExport), raw_value=self._raw_value())
        objective = config.objective
        rescore = trainer.rescore if isinstance(trainer, CanRescore) and self._assignment.fresh_noise else None
        returned = rescore(config.seed) if rescore else trainer.evaluate()
        metrics = _finite(_numbers(returned, "evaluate"), [objective.name])
        return Score(
            value=metrics[objective.name],
            protocol=objective.protocol,
            metrics=metrics,
            fresh_noise=rescore is not None,
        )

    def _raw_value(self) -> float | None:
        raw = self._trainer.evaluate_raw() if isinstance(self._trainer, HasAverage) else None
        return None if raw is None else _finite(_numbers(raw, "evaluate_raw"), []).get(self._assignment.objective.name)


class Worker:
    """The calls that a worker process answers."""

    def __init__(self) -> None:
        self._training: _Training | None = None
        self._rehearsal: Rehearsal | None = None

    def preflight(self, config: PackedConfig, device: str) -> Passed | Unfit | Refusal:
        return preflight.try_card(config, device)

    def speed_settings(self, config: PackedConfig, device: str) -> dict[str, Any] | Outcome:
        return _outcome_of(lambda: preflight.speed_settings(config, device))

    def prepare(self, config: PackedConfig, device: str) -> Prepared | Refusal:
        return _prepare(config, device)

    def start(self, assignment: Assignment) -> Started | Outcome:
        def build() -> Started:
            self._training = _Training(assignment)
            return Started()

        return _outcome_of(build)

    def advance(self) -> Outcome:
        """One interval, or the score."""
        assert self._training
        return _outcome_of(self._training.advance)

    def rehearse(self, config: PackedConfig, device: str) -> Started | Outcome:
        def warm_up() -> Started:
            self._rehearsal = Rehearsal(config.unpack(), device)
            return Started()

        return _outcome_of(warm_up)

    def measure(self) -> Timing | Outcome:
        assert self._rehearsal
        return _outcome_of(self._rehearsal.measure)

    def release(self) -> int:
        """Frees the trainer, and returns the bytes that the process still holds, without mapped data and libraries."""
        self._training = None
        gc.collect()
        if not gc.get_freeze_count():
            gc.freeze()  # the libraries' objects, which would slow every later collection
        pages = psutil.Process().memory_info()
        return pages.rss - pages.shared
