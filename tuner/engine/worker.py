"""Calls the trainer, and turns whatever it does into an outcome."""

import gc
import time
import traceback
from pathlib import Path
from typing import Any

import psutil

from trainables import (
    CanExport,
    CanRescore,
    CanTest,
    HasAverage,
    Objective,
    SettingError,
    Trainer,
    notes,
)
from tuner.engine import preflight, returned
from tuner.engine.group.rank import Alone
from tuner.engine.messages import (
    SLOT_CHECK,
    Assignment,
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
from tuner.engine.outcomes import Interrupt, outcome_of, using_store
from tuner.engine.rehearsal import Rehearsal, Timing
from tuner.engine.script.launch import check_program
from tuner.engine.script.rehearsal import ScriptRehearsal
from tuner.engine.script.run import RecordedScore, ScriptRun
from tuner.errors import BadInput, describe
from tuner.policy.decisions import Failure
from tuner.record.model import Evaluation, Score, ScoreKey, checkpoint_name, without_secrets
from tuner.record.store import checksums, open_store
from tuner.support.files import write_fault


def _metrics(evaluated: Any, objective: str, notes: list[str]) -> dict[str, float]:
    return returned.finite(returned.numbers(evaluated, "evaluate", notes, objective), [objective])


def _side_metrics(measured: Any, method: str) -> dict[str, float]:
    notes: list[str] = []
    metrics = returned.finite(returned.numbers(measured, method, notes), [])
    for note in notes:
        print(note)  # to the trial's log
    return metrics


def _together(losses: dict[str, float], metrics: dict[str, float]) -> dict[str, float]:
    """Both in one dict. A loss that has the name of a metric gets the prefix `train/`."""
    together = {}
    for name, loss in losses.items():
        key = name
        while key in metrics or key in together or (key != name and key in losses):
            key = f"train/{key}"
        together[key] = loss
    return together | metrics


def _prepare(packed: PackedConfig, device: str) -> Prepared | Refusal:
    try:
        with notes.collected() as lines:
            config = packed.unpack()
            config.prepare()
            if packed.is_script:
                check_program(packed)
            objective, auto = config.objective, config.auto_values(device)
    except (BadInput, SettingError) as error:
        return Refusal.of(error)
    except (Exception, SystemExit) as error:
        return Refusal((f"config: the trainer could not prepare: {describe(error)}",))
    if not isinstance(objective, Objective) or objective.mode not in ("min", "max"):
        return Refusal((f'trainer: its objective must be Objective(name, "min" or "max"), not {objective!r}',))
    return Prepared(without_secrets(objective), auto, tuple(lines))


class _Training:
    """One assignment's trainer."""

    def __init__(self, assignment: Assignment, rank: Alone) -> None:
        self._assignment, self._rank = assignment, rank
        self._step = assignment.start.step if assignment.start else 0
        with using_store(f"open {assignment.store}"):
            self._store = open_store(assignment.store)
        self._config = assignment.config.unpack()
        self._prepare()
        self._start_digests = {} if assignment.start else self._unchanged_start_files()

    def build(self) -> None:
        self._trainer: Trainer = self._rank.build(self._config, self._assignment.device)
        if self._assignment.start:
            self._load(self._assignment.start)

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
            raise Interrupt(SlotBroken(Failure("error", reason, traceback.format_exc()))) from error

    def _unchanged_start_files(self) -> dict[str, str]:
        digests = self._config.start_digests()
        if weights := self._assignment.config.start_weights:  # a copy is checked and recorded as its original
            copy, source = str(weights.copy), str(weights.source)
            digests = {path.replace(copy, source): digest for path, digest in digests.items()}
        for path, digest in digests.items():
            if self._assignment.start_digests.get(path, digest) != digest:
                raise Interrupt(Outage(f"{path} has changed since earlier trials started from it. Restore it."))
        return digests

    def _load(self, start: Evaluation) -> None:
        with self._rank.reading(self._store, start) as folder:
            try:
                self._trainer.load(folder)
            except Exception as error:
                raise Interrupt(Failure("load", describe(error), traceback.format_exc())) from error

    def _save(self, folder: Path) -> None:
        try:
            self._trainer.save(folder)
        except Exception as error:
            if fault := write_fault(folder, error):
                raise Interrupt(Outage(fault)) from error
            raise Interrupt(Failure("error", describe(error), traceback.format_exc())) from error

    def advance(self) -> Evaluation | Score | Started:
        score = self._assignment.score
        return self._score(score) if score else self._interval()

    def _interval(self) -> Evaluation | Started:
        assignment, config, trainer = self._assignment, self._config, self._trainer
        began = time.perf_counter()
        steps = min(assignment.evaluate_every, config.steps - self._step)
        notes: list[str] = []
        losses = returned.numbers(trainer.train(steps), "train", notes)
        losses = returned.finite(losses, list(losses))
        trained = time.perf_counter()
        metrics = _metrics(trainer.evaluate(), assignment.objective.name, notes)
        evaluated = time.perf_counter()
        self._step += steps
        if not self._rank.is_first:
            return Started()
        is_check = assignment.trial_key == SLOT_CHECK
        pictures = {} if is_check else returned.pictures(trainer, notes)
        checkpoint = checkpoint_name(assignment.trial_key, self._step)
        with using_store(f"write to {assignment.store}"):
            files = {name: self._store.add_picture(picture) for name, picture in pictures.items()}
            with self._store.writing(checkpoint) as folder:
                self._save(folder)
                saved = checksums(folder)
            if is_check:
                self._store.delete(checkpoint)
        return Evaluation(
            step=self._step,
            value=metrics[assignment.objective.name],
            metrics=_together(losses, metrics),
            checkpoint=checkpoint,
            pictures=files,
            time=time.time(),
            seconds=evaluated - began,
            evaluation_seconds=evaluated - trained,
            checksums=saved,
            hopeless=config.hopeless(metrics),
            disqualification=config.disqualification(metrics),
            start_digests=self._start_digests if self._step == steps else {},
            notes=tuple(notes),
        )

    def _score(self, key: ScoreKey) -> Score:
        config, trainer = self._config, self._trainer
        if key.purpose == "test":
            held_out = _side_metrics(trainer.test(), "test") if isinstance(trainer, CanTest) else {}
            return Score(metrics=held_out, can_export=isinstance(trainer, CanExport), raw_value=self._raw_value())
        objective = config.objective
        if isinstance(trainer, CanRescore) and self._assignment.fresh_noise:
            measured, fresh_noise = trainer.rescore(config.seed), True
        else:
            measured, fresh_noise = trainer.evaluate(), False
        metrics = _metrics(measured, objective.name, [])
        return Score(
            value=metrics[objective.name],
            protocol=objective.protocol,
            metrics=metrics,
            fresh_noise=fresh_noise,
            raw_value=None if key.changed_settings else self._raw_beside(metrics[objective.name]),
        )

    def _raw_beside(self, value: float) -> float | None:
        """The value without the weight average. It only explains the verdict, so an error is logged and ignored."""
        try:
            raw = self._raw_value()
        except Exception:
            traceback.print_exc()  # to the trial's log
            return None
        return value if raw is None else raw

    def _raw_value(self) -> float | None:
        raw = self._trainer.evaluate_raw() if isinstance(self._trainer, HasAverage) else None
        return None if raw is None else _side_metrics(raw, "evaluate_raw").get(self._assignment.objective.name)


class Worker:
    """The calls that a worker process answers."""

    def __init__(self, rank: Alone) -> None:
        self._rank = rank
        self._training: _Training | ScriptRun | RecordedScore | None = None
        self._rehearsal: Rehearsal | ScriptRehearsal | None = None

    def preflight(self, config: PackedConfig, device: str) -> Passed | Unfit | Refusal:
        return preflight.try_card(config, device, self._rank)

    def speed_settings(self, config: PackedConfig, device: str) -> dict[str, Any] | Outcome:
        return outcome_of(lambda: preflight.speed_settings(config, device))

    def prepare(self, config: PackedConfig, device: str) -> Prepared | Refusal:
        return _prepare(config, device)

    def start(self, assignment: Assignment) -> Started | Outcome:
        def prepare() -> Started:
            if assignment.config.is_script:
                self._training = RecordedScore(assignment) if assignment.score else ScriptRun(assignment)
            else:
                self._training = _Training(assignment, self._rank)
            return Started()

        return outcome_of(prepare)

    def build(self) -> Started | Outcome:
        """Separate from `start`: one node of a group may take hours to prepare, and a collective would time out."""

        def build() -> Started:
            if isinstance(self._training, _Training):
                self._training.build()
            return Started()

        return outcome_of(build)

    def advance(self) -> Started | Outcome:
        """Run one interval, or the score. A script, or a rank other than 0, returns `Started` to show it is alive."""
        assert self._training
        return outcome_of(self._training.advance)

    def rehearse(self, config: PackedConfig, device: str) -> Started | Outcome:
        def warm_up() -> Started:
            if config.is_script:
                self._rehearsal = ScriptRehearsal(config)
            else:
                self._rehearsal = Rehearsal(config.unpack(), device, self._rank)
            return Started()

        return outcome_of(warm_up)

    def measure(self) -> Timing | Outcome:
        assert self._rehearsal
        return outcome_of(self._rehearsal.measure)

    def release(self) -> int:
        """Frees the trainer, and returns the bytes that the process still holds, without mapped data and libraries."""
        if isinstance(self._training, ScriptRun):
            self._training.close()
        self._training = None
        gc.collect()
        if not gc.get_freeze_count():
            gc.freeze()  # the libraries' objects, which would slow every later collection
        pages = psutil.Process().memory_info()
        return pages.rss - pages.shared
