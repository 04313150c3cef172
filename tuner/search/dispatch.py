"""Decides what runs next, and records what comes back. It knows nothing of Ray."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from pydantic import ValidationError

from tuner.errors import RunFailed, describe
from tuner.record import confirmation
from tuner.record.changes import own_values
from tuner.record.ledger import Ledger
from tuner.record.model import Score, Snapshot, State, Trial
from tuner.record.result import winner
from tuner.search import asha
from tuner.search.jobs import Broke, Fault, Job, Outcome, Recipe
from tuner.spec.model import Params
from tuner.spec.plan import Plan

MAX_RETRIES = 3  # of a job whose worker is lost, without an evaluation in between
GIVE_UP_AFTER = 5
_CLOCK_SECONDS = 30


def recipe(plan: Plan, params: Params) -> Recipe:
    return Recipe(plan.spec.trainer, plan.spec.trainer_path, plan.values(params))


class Dispatcher:
    def __init__(self, plan: Plan, ledger: Ledger, store: str) -> None:
        self.live: dict[str, Job] = {}
        self._plan, self._ledger, self._store = plan, ledger, store
        self._began, self._hours_before = time.monotonic(), ledger.snapshot.hours
        self._lost: Counter[str] = Counter()
        self._trials: dict[str, Trial] = {}  # this run's, in the order in which they were handed out
        self._tried = {self._identity(own_values(trial)) for trial in self._snapshot.trials}
        self._fixed = [point for key, point in plan.fixed_points.items() if key not in self._tried]
        # What failed in a confirmation gets one more chance each time the command is run.
        self._retry = {run.key for run in self._snapshot.runs if run.state == "failed"}
        self._retry |= {key for key, score in self._snapshot.scores.items() if score.error}

    @property
    def _snapshot(self) -> Snapshot:
        return self._ledger.snapshot

    @property
    def hours(self) -> float:
        return self._hours_before + (time.monotonic() - self._began) / 3600

    @property
    def unstarted(self) -> int:
        """How many search trials are still to be created."""
        spec, existing = self._plan.spec, len(self._snapshot.trials)
        if spec.max_hours and self.hours >= spec.max_hours and existing:
            return 0
        return max(len(self._fixed), spec.trials - existing if spec.search and spec.sampler != "grid" else 0)

    def tick(self, seconds: float = _CLOCK_SECONDS) -> None:
        """Store the time spent, if `seconds` of it are not stored yet."""
        if (self.hours - self._snapshot.hours) * 3600 >= seconds:
            self._ledger.clock(self.hours)

    def next_job(self) -> Job | None:
        job = next((job for job in self._wanted() if job.key not in self.live), None)
        if job:
            self.live[job.key] = job
        return job

    def report(self, job: Job, outcome: Outcome) -> bool:
        """Record what a worker returned. Whether the job goes on."""
        if isinstance(outcome, Fault):
            raise RunFailed(f"{job.label}: {outcome.message}\nNothing is lost. The same command continues.")
        if isinstance(outcome, Score):
            self._ledger.score(job.key, outcome)
        elif isinstance(outcome, Broke) and job.action != "train":
            self._ledger.score(job.key, Score(error=outcome.reason))
        elif isinstance(outcome, Broke):
            self._end(self._trials[job.key], outcome.state, outcome.reason, outcome.traceback)
        else:
            del self._lost[job.key]
            trial = self._trials[job.key] = self._ledger.commit(self._trials[job.key], outcome.evaluation)
            if not self._judge(trial, outcome.hopeless):
                return True
        self._retry.discard(job.key)
        del self.live[job.key]
        return False

    def lose(self, job: Job, cause: str) -> None:
        """The job's worker is gone. The job is handed out again, from its checkpoint."""
        self._lost[job.key] += 1
        if self._lost[job.key] > MAX_RETRIES:
            self.report(job, Broke("failed", f"its worker was lost {self._lost[job.key]} times in a row: {cause}"))
        else:
            del self.live[job.key]

    def _wanted(self) -> Iterator[Job]:
        """The jobs that could run now, most urgent first. Asking for the next one may create its trial."""
        for trial in self._snapshot.trials:
            yield from self._continue(trial)
        while self.unstarted:
            yield from self._continue(self._new_trial())
        searching = not all(trial.ending for trial in self._snapshot.trials)
        if finalists := confirmation.finalists(self._snapshot):
            # The baseline's runs are needed whoever wins, so they fill the slots that the last trials leave.
            yield from self._confirm([self._snapshot.trials[0], *([] if searching else finalists)])
        if not self.live and (won := winner(self._snapshot)) and self._lacks(won.test_key):
            yield self._job(won.run, "test", won.test_key, won.evaluation.checkpoint, {})

    def _confirm(self, candidates: list[Trial]) -> Iterator[Job]:
        runs = []
        for trial in candidates:
            for seed, run in confirmation.runs_of(self._snapshot, trial).items():
                if run is None or run.key in self._retry:
                    params = trial.params | {"seed": seed}
                    run = self._add(params, repeats=trial.number)
                yield from self._continue(run)
                runs.append(self._snapshot.latest(run))
        for run in runs:
            for key, changes in confirmation.measurements(self._snapshot, run).items():
                if run.ending and self._lacks(key):
                    yield self._job(run, "rescore", key, self._snapshot.peak(run).checkpoint, changes)

    def _lacks(self, score_key: str) -> bool:
        return score_key not in self._snapshot.scores or score_key in self._retry

    def _continue(self, trial: Trial) -> Iterator[Job]:
        if trial.ending or trial.key in self.live:
            return
        self._trials[trial.key] = trial
        last = trial.evaluations[-1] if trial.evaluations else None
        # A kill may have come between an evaluation and the decision on it.
        if not (last and self._judge(trial, self._plan.config(trial.params).hopeless(last.metrics))):
            yield self._job(trial, "train", trial.key, last.checkpoint if last else None, {})

    def _job(
        self,
        trial: Trial,
        action: Literal["train", "rescore", "test"],
        key: str,
        checkpoint: str | None,
        changes: Params,
    ) -> Job:
        spec = self._plan.spec
        return Job(
            key=key,
            label=trial.label if action == "train" else f"{trial.label} {action}",
            action=action,
            recipe=recipe(self._plan, trial.params | changes),
            baseline=recipe(self._plan, {}),
            objective=self._snapshot.objective,
            store=self._store,
            device=spec.resources.device,
            evaluate_every=spec.evaluate_every,
            step=trial.step,
            checkpoint=checkpoint,
            start_digests=self._snapshot.start_digests,
        )

    def _identity(self, params: Params) -> str | None:
        """None for values that the trainer refuses together."""
        try:
            return self._plan.identity(params)
        except (ValidationError, KeyError):
            return None

    def _suggest(self) -> Params:
        """All trials share a seed, so a repeated point would teach nothing. It is taken only if no other is found."""
        from tuner.search.samplers import suggestions

        fallback: Params = {}
        for params in suggestions(self._snapshot):
            found = self._identity(params)
            if found and found not in self._tried:
                return params
            fallback = params if not fallback or (found and not self._identity(fallback)) else fallback
        return fallback

    def _new_trial(self) -> Trial:
        params = self._fixed.pop(0) if self._fixed else self._suggest()
        try:
            self._tried.add(self._plan.identity(params))
        except ValidationError as error:
            return self._end(self._ledger.add(params, {}), "failed", describe(error))
        return self._add(params)

    def _add(self, params: Params, repeats: int | None = None) -> Trial:
        plan = self._plan
        recorded = plan.complete(params) if repeats is None else params
        return self._ledger.add(recorded, plan.settings(params), plan.inactive(params), repeats)

    def _judge(self, trial: Trial, hopeless: str | None) -> bool:
        """End the trial at its latest evaluation, if it should end there."""
        spec = self._plan.spec
        if trial.step >= spec.steps:
            self._end(trial, "completed")
        elif trial.group != "trial" or trial.number == 0 or not spec.asha:
            return False
        elif hopeless and spec.sampler != "grid" and trial.step >= (spec.asha.grace_steps or 0):
            self._end(trial, "diverged", hopeless)
        elif reason := asha.stop_reason(self._snapshot, trial):
            self._end(trial, "stopped", reason)
        else:
            return False
        return True

    def _end(self, trial: Trial, state: State, reason: str | None = None, traceback: str | None = None) -> Trial:
        trial = self._trials[trial.key] = self._ledger.end(trial, state, reason, traceback)
        first = list(islice(self._trials.values(), GIVE_UP_AFTER))
        all_failed = len(first) == GIVE_UP_AFTER and all(item.state == "failed" for item in first)
        if all_failed and not self._snapshot.ranking():
            raise RunFailed(f"The first {GIVE_UP_AFTER} trials all failed, so the search stops.\n{failure(first[0])}")
        return trial


def failure(trial: Trial) -> str:
    traceback = trial.ending.traceback if trial.ending else None
    return f"{trial.label} {trial.state}: {trial.reason}\n{traceback or ''}".rstrip()
