"""Ray Tune places and runs the jobs. It keeps nothing that matters: `Tuner.restore` is never needed."""

import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler, TrialScheduler
from ray.tune.search import Searcher

from tuner.privacy import restore_home
from tuner.search.dispatch import Dispatcher
from tuner.search.jobs import Broke, Job
from tuner.search.worker import Worker
from tuner.spec.model import Spec

_QUIET = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "RAY_AIR_NEW_OUTPUT": "0",
}


class Trainer(tune.Trainable):
    """The one Trainable. Actors are reused, so a trainer's per-process caches serve many trials."""

    def setup(self, config: dict[str, Any]) -> None:
        restore_home()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._worker: Worker | None = Worker(new_config["job"])
        return True

    def step(self) -> dict[str, Any]:
        if self._worker is None:
            raise RuntimeError("this process is replaced after a failure on the GPU")
        outcome = self._worker.advance()
        if isinstance(outcome, Broke):
            self._worker = None
        return {"outcome": outcome}


class _Abort(BaseException):
    """Leaves Tune at once, with the error if any. Tune would take an `Exception` for a trial's failure."""


def _guarded(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except Exception as error:
        raise _Abort(error) from error


class _Searcher(Searcher):
    def __init__(self, dispatcher: Dispatcher, slots: Callable[[], int]) -> None:
        super().__init__()
        self._dispatcher, self._slots = dispatcher, slots
        self._asked_with: set[str] | None = None

    def suggest(self, trial_id: str) -> Any:
        # A trial is created only when it can start, so that the sampler knows as much as possible.
        live = self._dispatcher.live
        if live and (len(live) >= _guarded(self._slots) or self._asked_with == live.keys()):
            return None
        if job := _guarded(self._dispatcher.next_job):
            self._asked_with = None
            return {"job": job}
        if not live:
            raise _Abort  # Tune would otherwise write out and analyse every trial, for nobody
        self._asked_with = set(live)
        return None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass


class _Scheduler(FIFOScheduler):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dispatcher = dispatcher
        self._jobs: dict[str, Job] = {}

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._jobs[trial.trial_id] = trial.config["job"]

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        job, outcome = self._jobs[trial.trial_id], result["outcome"]
        if _guarded(self._dispatcher.report, job, outcome):
            return TrialScheduler.CONTINUE
        del self._jobs[trial.trial_id]
        # A CUDA error spoils its process for good. One more step raises, and so Tune drops that actor.
        spoilt = job.device == "cuda" and isinstance(outcome, Broke) and outcome.state == "failed"
        return TrialScheduler.CONTINUE if spoilt else TrialScheduler.STOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        if job := self._jobs.pop(trial.trial_id, None):
            error = trial.get_error() or ""
            cause = "it ran out of memory" if "OutOfMemoryError" in str(error) else "it crashed, or was killed"
            _guarded(self._dispatcher.lose, job, cause)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        return None  # Tune starts pending trials anyway, and the inherited search takes longer with every trial


class _Hooks(tune.Callback):
    def __init__(self, name: str, tick: Callable[[], None]) -> None:
        self._name, self._tick = name, tick

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        _guarded(self._tick)

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        # A reused actor cannot be renamed. Its tasks can, and they give the process its title too.
        actor: Any = trial.temporary_state.ray_actor
        vars(actor).pop("train", None)
        actor.train = actor.train.options(name=f"{self._name}: {trial.config['job'].label}")


def run_jobs(dispatcher: Dispatcher, spec: Spec, slots: Callable[[], int], tick: Callable[[], None]) -> None:
    """Run until the dispatcher has nothing left. `tick` is called several times a second, and may raise."""
    os.environ.update(_QUIET, TUNE_MAX_PENDING_TRIALS_PG=str(max(16, slots())))
    with tempfile.TemporaryDirectory(prefix="tune-", ignore_cleanup_errors=True) as scratch:
        try:
            tune.run(
                Trainer,
                name="jobs",
                search_alg=_Searcher(dispatcher, slots),
                scheduler=_Scheduler(dispatcher),
                callbacks=[_Hooks(spec.name, tick)],
                num_samples=sys.maxsize,
                resources_per_trial=tune.PlacementGroupFactory(
                    [{"CPU": spec.resources.cpus, "GPU": spec.resources.gpus}]
                ),
                reuse_actors=True,
                storage_path=scratch,
                trial_dirname_creator=lambda trial: trial.trial_id,
                raise_on_failed_trial=False,
                verbose=0,
            )
        except _Abort as abort:
            if abort.args:
                raise abort.args[0] from abort.args[0].__cause__
