"""Asks the policy what to do, does it, and records what the slots report. It knows nothing of Ray."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from tuner.analysis.result import winner
from tuner.engine.checkpoints import Checkpoints
from tuner.engine.messages import (
    Assignment,
    BadCheckpoint,
    Divergence,
    Finished,
    Outage,
    Outcome,
    PackedConfig,
    Passed,
    SlotBroken,
    SlotHealthy,
    Update,
)
from tuner.engine.preparation import passed
from tuner.engine.session import Session
from tuner.errors import BadInput, RunFailed
from tuner.policy import failures, forecast, points, schedule, stalls
from tuner.policy.decisions import (
    Accept,
    Close,
    Create,
    Decision,
    End,
    EngineState,
    FailScore,
    Failure,
    GiveUp,
    GoBack,
    Key,
    RefuseBudget,
    Reopen,
    Run,
    StartOver,
)
from tuner.record.model import Evaluation, Score, Snapshot, Trial
from tuner.views import trial_logs, words

_CLOCK_SECONDS = 30
_MOST_REPEATS = 3  # of a problem that a retry should have fixed
_CONTINUES = "No trial counts as failed because of this, and the same command continues."


@dataclass
class _Running:
    trial: Trial  # as it was at the start
    checking: bool
    until: int


class Dispatcher:
    def __init__(self, session: Session, checkpoints: Checkpoints, say: Callable[[str], None]) -> None:
        self.retries = 0
        self.broken: dict[Assignment, str] = {}  # the assignments that hold a broken slot, each with its error
        self._session, self._record, self._plan = session, session.record, session.plan
        self._checkpoints, self._say = checkpoints, say
        self._began, self._hours_before = session.began, self._snapshot.hours
        self._running: dict[Key, _Running] = {}
        self._failures: dict[Key, tuple[Failure, ...]] = {}
        self._failed: set[Key] = set()
        self._repeats: Counter[str] = Counter()
        self._lost_checks = 0
        self._slots = 1
        self._idle_at: tuple[Snapshot, set[Key]] | None = None
        if not self._snapshot.trials:  # at once, or a point enqueued through Optuna could take the baseline's number
            self._apply(points.create(self._plan, {}))

    @property
    def _snapshot(self) -> Snapshot:
        return self._record.snapshot

    @property
    def _hours(self) -> float:
        return self._hours_before + (time.monotonic() - self._began) / 3600

    @property
    def _state(self) -> EngineState:
        return EngineState(
            running=self._running.keys(),
            goals={key: running.until for key, running in self._running.items() if isinstance(key, str)},
            slots=max(1, self._slots - len(self.broken)),
            failures=self._failures,
            failed=self._failed,
            hours=self._hours,
            conditions=self._session.conditions,
            retry_failed=self._session.options.retry_failed,
        )

    @property
    def busy(self) -> int:
        return len(self._running)

    def forecast(self) -> forecast.Forecast:
        return forecast.forecast(self._plan, self._snapshot, self._state)

    def store_time(self, after_seconds: float = _CLOCK_SECONDS) -> None:
        if (self._hours - self._snapshot.hours) * 3600 >= after_seconds:
            self._record.clock(self._hours)

    def require_slot(self, slots: int) -> None:
        """Note the present number of slots, and stop the search if all of them are broken."""
        self._slots = slots
        if self.broken and len(self.broken) >= slots and not self._running:
            trouble = list(self.broken.values())[-1]
            raise RunFailed(f"No slot is left that works. {trouble}\n{_CONTINUES} See logs/ in the output folder.")

    def next_assignment(self) -> Assignment | None:
        """The next work for a slot, or None. If nothing is running either, None means that the search is finished."""
        if not self._running:
            self._record.refresh()
        elif self._idle_at == (self._snapshot, {*self._running}):
            return None  # Ray asks many times a second
        if run := self._next_run():
            return self._assign(run)
        self._idle_at = self._snapshot, {*self._running}
        return None

    def _next_run(self) -> Run | None:
        """Apply the policy's decisions until one of them is to run something, and return that one."""
        while True:
            decision = schedule.next_decision(self._plan, self._snapshot, self._state) or self._repair_winner()
            if decision is None or isinstance(decision, Run):
                return decision
            self._apply(decision)

    def report(self, assignment: Assignment, update: Update) -> bool:
        """Record a slot's update. Returns whether the slot should continue with the assignment."""
        self._log(assignment, update)
        outcome = update.outcome
        if isinstance(outcome, Outage):
            raise RunFailed(f"{assignment.label}: {outcome.message}\nNothing is lost. The same command continues.")
        if assignment in self.broken:
            if isinstance(outcome, SlotHealthy):
                del self.broken[assignment]
                self._say(f"Using {update.slot} again, as it has passed a check.")
            return assignment in self.broken
        running = self._running[assignment.key]
        trial = self._snapshot.latest(running.trial)
        if isinstance(outcome, SlotBroken):
            self._avoid(assignment, update.slot, outcome.failure)
            return True
        if isinstance(outcome, Passed):
            self._session.speed_settings[outcome.kind] = outcome.speed_settings
            self._say(passed(update.slot, outcome))
            return True
        if isinstance(outcome, SlotHealthy):
            running.checking, self._lost_checks = False, 0
            return True
        stopped_from_outside = trial.ending is not None and not assignment.score
        if stopped_from_outside or (outcome and not self._take(assignment, trial, outcome)):
            self._running.pop(assignment.key, None)
            return False
        return True

    def _log(self, assignment: Assignment, update: Update) -> None:
        outcome = update.outcome
        failure = outcome.failure if isinstance(outcome, SlotBroken) else outcome
        note = f"\n{failure.traceback or failure.reason}\n" if isinstance(failure, Failure) else ""
        log = "slot-checks" if update.checking else assignment.trial_key
        trial_logs.append(self._session.folder, log, update.output + note)

    def lose(self, assignment: Assignment, cause: str) -> None:
        """Handle the loss of a whole slot, as when its node dies."""
        if self.broken.pop(assignment, None):
            return
        if not self._running[assignment.key].checking:
            self.report(assignment, Update("", Failure("crash", cause)))
            return
        del self._running[assignment.key]
        self._lost_checks += 1
        if self._lost_checks >= _MOST_REPEATS:
            raise RunFailed(f"Even a setting that worked before keeps losing its worker: {cause}.\n{_CONTINUES}")

    def _take(self, assignment: Assignment, trial: Trial, outcome: Outcome) -> bool:
        """Record an outcome. Returns whether the trial keeps training."""
        key, score = assignment.key, assignment.score
        match outcome:
            case Evaluation():
                if outcome.step > trial.reached:  # only new progress counts, or a run could fail at one step forever
                    self._failures.pop(key, None)
                self._record.commit(trial, outcome)
                return self._trains_on(self._snapshot.latest(trial))
            case Finished(last, output):
                self._failures.pop(key, None)
                if last:
                    self._record.commit(trial, last)
                trial = self._snapshot.latest(trial)
                if not trial.ending:
                    self._record.end(trial, "completed", output=output)
            case Score() if score:
                self._record.score(score, outcome)
            case Divergence(reason):
                self._apply(FailScore(score, reason) if score else End(trial, "diverged", reason))
            case Failure():
                self._failures[key] = (*self._failures.get(key, ()), outcome)
            case BadCheckpoint(reason) if assignment.start:
                self._replace_checkpoint(trial, assignment.start, reason)
        return False

    def _trains_on(self, trial: Trial) -> bool:
        """A trial that is promoted as soon as it pauses keeps its slot, which saves building and loading it again."""
        if trial.ending:
            return False
        verdict = schedule.after_evaluation(self._snapshot, self._state, trial)
        if verdict is True:
            return True
        if verdict:
            self._apply(verdict)
            return False
        running = self._running.pop(trial.key)
        run = self._next_run()
        if run is None or run.key != trial.key or run.trial.step != trial.step:
            return False
        self._running[trial.key] = replace(running, until=run.until)
        return True

    def _avoid(self, assignment: Assignment, slot: str, failure: Failure) -> None:
        """Stop using a slot. The assignment's failures are forgotten, because the machine may have caused them."""
        del self._running[assignment.key]
        self._failures.pop(assignment.key, None)
        self.broken[assignment] = f"On {slot}, what worked before now fails: {failure.reason}"
        trouble = words.brief(self.broken[assignment])
        self._say(f"{trouble} That slot is avoided, and {assignment.label} does not count as failed.")

    def _apply(self, decision: Decision) -> None:
        record = self._record
        match decision:
            case Create(params, settings, inactive, repeats):
                record.add(params, settings, inactive, repeats)
            case Accept(trial, params, settings, inactive):
                record.accept(trial, params, settings, inactive)
            case End(trial, state, reason, traceback, conditions, was_paused):
                record.end(trial, state, reason, traceback, conditions, was_paused)
                self._failures.pop(trial.key, None)
                if state == "failed":
                    self._failed.add(trial.key)
            case FailScore(key, reason):
                record.score(key, Score(error=reason))
                self._failed.add(key)
            case Reopen(trial):
                if trial.state == "failed":
                    self._say(f"{trial.label} failed in an earlier run, and gets another try.")
                record.reopen(trial, trial.step)
            case GoBack(trial, reason, step):
                self._go_back(trial, step, reason)
            case StartOver(trial):
                self._say(f"{trial.label} cannot resume from step {trial.step}, and starts again with an empty output.")
                record.reopen(trial, 0)
                tries = self._failures.get(trial.key, ())
                self._failures[trial.key] = tuple(item for item in tries if item.kind != "load")  # the output's fault
            case Close(mark):
                record.close_search(mark)
            case RefuseBudget(hours):
                raise BadInput(words.too_few_hours(self._snapshot.spec, hours)).within(self._plan.source)
            case GiveUp(failed):
                first = f"The first {len(failed)} trials all" if len(failed) > 1 else "The first trial"
                raise RunFailed(f"{first} failed, so the search stops.\n{words.failure(failed[0])}")

    def _assign(self, run: Run) -> Assignment:
        snapshot, plan, trial, score = self._snapshot, self._plan, run.trial, run.score
        earlier = self._failures.get(run.key, ())
        start: Evaluation | None
        if score:
            label, changes = f"{trial.label} {score.purpose}", score.changed_settings
            start = snapshot.best_of(item for item in trial.evaluations if item.checkpoint == score.checkpoint)
        else:
            label, changes = trial.label, {}
            start = trial.evaluations[-1] if trial.evaluations else None
        step = start.step if start else 0
        heading = f"--- {time.strftime('%Y-%m-%d %H:%M:%S')} {label}, from step {step}\n"
        trial_logs.append(self._session.folder, trial.key, heading)
        if earlier:
            self.retries += 1
            self._say(f"{label}: {words.brief(earlier[-1].reason)} Trying again from step {step}, in a fresh worker.")
        known_good = failures.known_good(snapshot) or snapshot.baseline
        code = self._session.code
        assignment = Assignment(
            trial_key=trial.key,
            score=score,
            label=label,
            config=PackedConfig.pack(plan, trial.params | changes, code),
            known_good=PackedConfig.pack(plan, known_good.own_values, code),
            objective=snapshot.objective,
            store=self._checkpoints.location,
            device=plan.spec.resources.device,
            evaluate_every=plan.spec.evaluate_every,
            start=start,
            start_digests=snapshot.start_digests,
            pace=stalls.pace(snapshot, trial, sum(failure.kind == "stall" for failure in earlier)),
            is_retry=bool(earlier),
            check_slot=run.check_slot,
            fresh_noise=snapshot.scores_on_fresh_noise,
            speed_settings=self._session.speed_settings,
        )
        self._running[run.key] = _Running(trial, run.check_slot, run.until)
        self._idle_at = None
        return assignment

    def _repair_winner(self) -> GoBack | None:
        """A search does not finish without its winner's checkpoint."""
        won = None if self._running else winner(self._snapshot)
        if won is None or self._checkpoints.is_usable(won.run, won.evaluation):
            return None
        return GoBack(won.run, "its best checkpoint is damaged or missing, also in best/", won.evaluation.step)

    def _replace_checkpoint(self, trial: Trial, evaluation: Evaluation, reason: str) -> None:
        """The driver checks the checkpoint itself, so that a worker without access to the store loses no work."""
        if evaluation not in trial.evaluations:
            return  # another score of this trial has found the same damage
        if self._checkpoints.is_usable(trial, evaluation):
            self._count(evaluation.checkpoint, f"To its workers, {reason}, but it is intact in the store")
        else:
            self._go_back(trial, evaluation.step, reason)

    def _go_back(self, trial: Trial, bad_step: int, reason: str) -> None:
        if trial.ending:
            self._count(trial.key, f"The checkpoints of {trial.label} keep getting damaged")
        step = self._checkpoints.last_usable_step(trial, bad_step)
        self._say(f"{trial.label}: {words.brief(reason)} It goes back to step {step}.")
        self._record.reopen(trial, step)
        self._failures.pop(trial.key, None)

    def _count(self, what: str, trouble: str) -> None:
        self._repeats[what] += 1
        if self._repeats[what] >= _MOST_REPEATS:
            raise RunFailed(f"{trouble}. Check {self._checkpoints.location} from every node.\n{_CONTINUES}")
