"""Runs the search's own policy over curves that are looked up instead of trained."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from trainables import Objective
from tuner.policy.decisions import Close, Create, End, EngineState, RefuseBudget, Reopen, Run
from tuner.policy.schedule import after_evaluation, next_decision
from tuner.record.base import Change, Record
from tuner.record.model import Evaluation, Header, Lesson, Score, Snapshot, Trial
from tuner.spec.plan import Plan

# A trial's value at a step, or None if it diverges.
Curve = Callable[[Trial, int], float | None]


class _Unstored(Record):
    def read(self) -> Snapshot | None:
        return None

    def _store_header(self, after: Snapshot, afresh: bool) -> None: ...
    def _store_trial(self, after: Snapshot, trial: Trial, change: Change) -> None: ...
    def _store_note(self, after: Snapshot, key: str, value: Any) -> None: ...


class Simulation:
    """Workers take turns, and a running interval's value is unknown. Every interval takes an hour."""

    def __init__(self, plan: Plan, curve: Curve, workers: int = 1, lessons: Sequence[Lesson] = ()) -> None:
        self._plan, self._curve, self._workers = plan, curve, workers
        self.record = _Unstored()
        header = Header(
            id="",
            spec=plan.resolved(),
            objective=Objective("value", "min"),
            checkpoints=None,
            versions={},
            reuses_baseline=True,
            lessons=tuple(lessons),
        )
        self.record.begin(header, None)
        self._running: dict[str, Run] = {}
        self._is_refused = False  # its budget proved too small, which ends a search
        self.hours = 0

    @property
    def snapshot(self) -> Snapshot:
        return self.record.snapshot

    @property
    def _state(self) -> EngineState:
        goals = {key: run.until for key, run in self._running.items()}
        return EngineState(running=goals.keys(), goals=goals, slots=self._workers, hours=self.hours)

    def intervals(self) -> Iterator[Snapshot]:
        """Yields the record after each."""
        self._fill_slots()
        while self._running:
            self.hours += 1
            for key in list(self._running):
                self._train(key)
                yield self.snapshot
                if self._is_refused:
                    return
                self._fill_slots()

    def run(self) -> Snapshot:
        for _ in self.intervals():
            pass
        return self.snapshot

    def _fill_slots(self) -> None:
        record = self.record
        while len(self._running) < self._workers:
            match next_decision(self._plan, self.snapshot, self._state):
                case Create(params, settings, inactive, repeats):
                    record.add(params, settings, inactive, repeats)
                case End() as end:
                    record.end(end.trial, end.state, end.reason, was_paused=end.was_paused)
                case Close(mark):
                    record.close_search(mark)
                case Reopen(trial):
                    record.reopen(trial, trial.step)
                case Run(trial, score) if score:
                    record.score(score, Score(value=self.snapshot.peak(trial).value))
                case Run() as run:
                    self._running[run.trial.key] = run
                case None:
                    return
                case other:
                    raise RuntimeError(f"the search cannot go on: {other}")

    def _train(self, key: str) -> None:
        record, spec = self.record, self._plan.spec
        trial = self.snapshot.latest(self._running[key].trial)
        step = min(trial.step + spec.evaluate_every, spec.steps)
        if (value := self._curve(trial, step)) is None:
            verdict: object = End(trial, "diverged", "diverged")
        else:
            checkpoint = f"{key}_step-{step}_0"
            times = {"time": self.hours * 3600, "seconds": 3600}
            record.commit(
                trial, Evaluation(step=step, value=value, metrics={}, checkpoint=checkpoint, pictures={}, **times)
            )
            verdict = after_evaluation(self.snapshot, self._state, self.snapshot.latest(trial))
        if isinstance(verdict, End):
            record.end(verdict.trial, verdict.state, verdict.reason)
        self._is_refused = isinstance(verdict, RefuseBudget)
        if verdict is not True:
            del self._running[key]
