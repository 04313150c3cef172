"""Ray Tune places and runs the assignments. It keeps nothing that matters: `Tuner.restore` is never needed."""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler, TrialScheduler
from ray.tune.search import Searcher
from ray.util.placement_group import PlacementGroup

from tuner.engine.dispatcher import Dispatcher
from tuner.engine.messages import Assignment
from tuner.engine.ray import internals
from tuner.engine.ray.actors import POLL_SECONDS, cause_of_loss, new_slot
from tuner.engine.ray.cards import on_an_idle_card
from tuner.engine.ray.groups import dissolve_broken
from tuner.record.model import Evaluation
from tuner.spec.model import Spec
from tuner.support.redact import redact
from tuner.views import words

_QUIET = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "RAY_AIR_NEW_OUTPUT": "0",
}
# Ray keeps about 40 kB of metrics for each task name, forever. After this many names, we rename less and less often.
_FREE_NAMES, _WAIT_SECONDS = 1000, 0.5
_LOOK_SECONDS = 2


class _SlotResources(tune.PlacementGroupFactory):
    of_groups: ClassVar[list[PlacementGroup]] = []  # on the class, since Tune copies the instance for each trial

    def to_placement_group(self) -> PlacementGroup:
        placed = on_an_idle_card(self.required_resources, super().to_placement_group)
        if len(self.bundles) > 1:
            self.of_groups.append(placed)
        return placed


class SlotActor(tune.Trainable):
    """The one Trainable. Actors are reused, so a trainer's per-process caches serve many trials."""

    def setup(self, config: dict[str, Any]) -> None:
        self._slot = new_slot()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._slot.begin(new_config["assignment"])
        return True

    def step(self) -> dict[str, Any]:
        update = self._slot.poll(POLL_SECONDS)
        print(redact(update.output), end="", flush=True)  # for the Ray dashboard
        return {"update": update}

    def drop(self) -> None:
        self._slot.drop(self.config["assignment"])

    def cleanup(self) -> None:
        self._slot.close()


class _Abort(BaseException):
    """Exits Tune at once, carrying the error if there is one. Tune would take an `Exception` for a trial's failure."""


def _guarded(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except Exception as error:
        raise _Abort(error) from error


class _Searcher(Searcher):
    def __init__(self, dispatcher: Dispatcher, assignments: dict[str, Assignment], slots: Callable[[], int]) -> None:
        super().__init__()
        self._dispatcher, self._assignments, self._slots = dispatcher, assignments, slots

    def suggest(self, trial_id: str) -> Any:
        # A trial is created only when it can start, so that the sampler knows as much as possible.
        dispatcher = self._dispatcher
        if len(self._assignments) >= _guarded(self._slots):
            return None
        if assignment := _guarded(dispatcher.next_assignment):
            self._assignments[trial_id] = assignment
            return {"assignment": assignment}
        if not dispatcher.busy:
            raise _Abort  # Tune would otherwise write out and analyse every trial, which we do not need
        return None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save(self, checkpoint_path: str) -> None:
        pass


class _Scheduler(FIFOScheduler):
    """Ray cannot be told to leave a card alone. So a broken slot's actor goes on running, and holds it."""

    def __init__(self, dispatcher: Dispatcher, assignments: dict[str, Assignment]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dispatcher, self._assignments = dispatcher, assignments

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        if _guarded(self._dispatcher.report, self._assignments[trial.trial_id], result["update"]):
            return TrialScheduler.CONTINUE
        if self._assignments.pop(trial.trial_id).config.is_script:  # Tune may keep the actor idle for a long time
            internals.actor_of(trial).drop.remote()
        return TrialScheduler.STOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        if assignment := self._assignments.pop(trial.trial_id, None):
            error = Path(trial.error_file).read_text() if trial.error_file else ""
            _guarded(self._dispatcher.lose, assignment, cause_of_loss(error))

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        return None  # Tune starts pending trials anyway, and the inherited search takes longer with every trial


class _Hooks(tune.Callback):
    def __init__(self, name: str, tick: Callable[[], None]) -> None:
        self._name, self._tick = name, tick
        self._names = 0
        self._looked_at = 0.0
        self._named_at: dict[str, float] = {}

    def _name_tasks(self, trial: Trial, latest: Evaluation | None) -> None:
        assignment: Assignment = trial.config["assignment"]
        name = f"{self._name}: {assignment.label}"
        if latest:
            name += f", step {latest.step}, {assignment.objective.name} {words.number(latest.value)}"
        internals.name_tasks(trial, name)
        self._names += 1
        self._named_at[trial.trial_id] = time.monotonic()

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        _guarded(self._tick)
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            _SlotResources.of_groups = _guarded(dissolve_broken, _SlotResources.of_groups)
            self._looked_at = time.monotonic()

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._name_tasks(trial, trial.config["assignment"].start)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        outcome, waited = result["update"].outcome, time.monotonic() - self._named_at.get(trial.trial_id, 0)
        if isinstance(outcome, Evaluation) and waited >= (self._names - _FREE_NAMES) * _WAIT_SECONDS:
            self._name_tasks(trial, outcome)


def run_assignments(dispatcher: Dispatcher, spec: Spec, slots: Callable[[], int], tick: Callable[[], None]) -> None:
    """Run until the dispatcher has nothing left. `tick` is called several times a second, and may raise."""
    internals.treat_any_loss_as_an_actors_death()
    assignments: dict[str, Assignment] = {}  # by Tune's name for them
    os.environ.update(_QUIET, TUNE_MAX_PENDING_TRIALS_PG=str(max(16, slots())))
    with tempfile.TemporaryDirectory(prefix="tune-", ignore_cleanup_errors=True) as scratch:
        try:
            tune.run(
                SlotActor,
                name="slots",
                search_alg=_Searcher(dispatcher, assignments, slots),
                scheduler=_Scheduler(dispatcher, assignments),
                callbacks=[_Hooks(spec.name, tick)],
                num_samples=sys.maxsize,
                resources_per_trial=_SlotResources([spec.worker_resources] * spec.workers),
                reuse_actors=True,
                storage_path=scratch,
                trial_dirname_creator=lambda trial: trial.trial_id,
                raise_on_failed_trial=False,
                verbose=0,
            )
        except _Abort as abort:
            if abort.args:
                raise abort.args[0] from abort.args[0].__cause__
