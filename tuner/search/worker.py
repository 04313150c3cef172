"""Carries out a job, one interval at a time. It knows nothing of Ray, so `tuner.train` uses it too."""

import io
import math
import socket
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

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
    TrainerConfig,
)
from tuner.errors import BadInput, describe
from tuner.files import write_fault
from tuner.record.model import Evaluation, Score
from tuner.record.store import checkpoint_name, open_store
from tuner.search.jobs import Broke, Evaluated, Fault, Job, Outcome, Prepared, Recipe


class _Outage(Exception):
    """Becomes a `Fault`."""


class _TrainerFault(Exception):
    """Carries the trainer's own error out of a block in which any other is the store's."""


def prepare(recipe: Recipe, device: str) -> Prepared | BadInput:
    """Get the baseline's data ready. The refusal is returned, since Ray would wrap an exception in its own."""
    try:
        config = recipe.config()
        config.prepare()
        objective, auto = config.objective, config.auto_values(device)
    except BadInput as error:
        return error
    except SettingError as error:
        return BadInput(f"config.{error}")
    except (Exception, SystemExit) as error:
        return BadInput(f"config: the trainer could not prepare: {describe(error)}")
    if not isinstance(objective, Objective) or objective.mode not in ("min", "max"):
        return BadInput(f'trainer: its objective must be Objective(name, "min" or "max"), not {objective!r}')
    return Prepared(objective, auto)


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


def _raw_value(trainer: Trainer, objective: str) -> float | None:
    raw = trainer.evaluate_raw() if isinstance(trainer, HasAverage) else None
    return None if raw is None else _finite(_numbers(raw, "evaluate_raw"), []).get(objective)


def png(pixels: Any) -> bytes:
    from PIL import Image

    encoded = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(encoded, "PNG", compress_level=3)
    return encoded.getvalue()


@contextmanager
def _storing(what: str) -> Iterator[None]:
    try:
        yield
    except _TrainerFault as wrapper:
        raise wrapper.args[0] from None
    except _Outage:
        raise
    except Exception as error:
        raise _Outage(f"cannot {what}: {describe(error)}") from error


class Worker:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._step = job.step
        self._start_digests: dict[str, str] = {}
        self._started: tuple[TrainerConfig, Trainer] | None = None

    def advance(self) -> Outcome:
        try:
            config, trainer = self._started = self._started or self._start()
            return self._interval(config, trainer) if self._job.action == "train" else self._score(config, trainer)
        except Diverged as error:
            return Broke("diverged", str(error) or "diverged")
        except _Outage as error:
            return Fault(str(error))
        except (Exception, SystemExit) as error:
            return Broke("failed", describe(error), traceback.format_exc())

    def _start(self) -> tuple[TrainerConfig, Trainer]:
        job = self._job
        with _storing(f"open {job.store}"):
            self._store = open_store(job.store)
        config = job.recipe.config()
        try:
            config.prepare()
            if job.action == "train" and config.objective != job.objective:
                raise ValueError(f"it would be measured as {config.objective}, but the search as {job.objective}")
        except Exception as error:
            # If the baseline fares no better, the data has changed or gone, and every trial would fail for good.
            baseline = prepare(job.baseline, job.device)
            if isinstance(baseline, BadInput) or baseline.objective != job.objective:
                raise _Outage(f"on {socket.gethostname()}, the data is not as it was: {describe(error)}") from error
            raise
        if not job.checkpoint:
            self._start_digests = config.start_digests()
            for path, digest in self._start_digests.items():
                if job.start_digests.get(path, digest) != digest:
                    raise _Outage(f"{path} has changed since earlier trials started from it. Restore it.")
        trainer = config.build(job.device)
        if job.checkpoint:
            with _storing(f"read the checkpoint {job.checkpoint}"), self._store.reading(job.checkpoint) as folder:
                try:
                    trainer.load(folder)
                except Exception as error:
                    raise _TrainerFault(error) from error
        return config, trainer

    def _interval(self, config: TrainerConfig, trainer: Trainer) -> Evaluated:
        job, began = self._job, time.perf_counter()
        steps = min(job.evaluate_every, config.steps - self._step)
        losses = _numbers(trainer.train(steps), "train")
        losses = _finite(losses, list(losses))
        metrics = _finite(_numbers(trainer.evaluate(), "evaluate"), [job.objective.name])
        seconds = time.perf_counter() - began
        self._step += steps
        pictures = (
            {name: png(item) for name, item in trainer.pictures().items()} if isinstance(trainer, HasPictures) else {}
        )
        checkpoint = checkpoint_name(job.key, self._step)
        with _storing(f"write to {job.store}"):
            files = {name: self._store.add_picture(picture) for name, picture in pictures.items()}
            with self._store.writing(checkpoint) as folder:
                try:
                    trainer.save(folder)
                except Exception as error:
                    if fault := write_fault(folder, error):
                        raise _Outage(fault) from error
                    raise _TrainerFault(error) from error
        evaluation = Evaluation(
            step=self._step,
            value=metrics[job.objective.name],
            metrics={f"train/{name}" if name in metrics else name: loss for name, loss in losses.items()} | metrics,
            checkpoint=checkpoint,
            pictures=files,
            time=time.time(),
            seconds=seconds,
            disqualification=config.disqualification(metrics),
            start_digests=self._start_digests if self._step == steps else {},
        )
        return Evaluated(evaluation, config.hopeless(metrics))

    def _score(self, config: TrainerConfig, trainer: Trainer) -> Score:
        if self._job.action == "test":
            held_out = _finite(_numbers(trainer.test(), "test"), []) if isinstance(trainer, CanTest) else {}
            raw_value = _raw_value(trainer, self._job.objective.name)
            return Score(metrics=held_out, can_export=isinstance(trainer, CanExport), raw_value=raw_value)
        objective = config.objective
        returned = trainer.rescore(config.seed) if isinstance(trainer, CanRescore) else trainer.evaluate()
        metrics = _finite(_numbers(returned, "evaluate"), [objective.name])
        return Score(
            value=metrics[objective.name],
            protocol=objective.protocol,
            metrics=metrics,
            fresh_noise=isinstance(trainer, CanRescore),
        )
