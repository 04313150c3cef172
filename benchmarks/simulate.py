"""Runs the search's own policy over curves that are looked up instead of trained."""

from collections.abc import Callable, Iterator
from typing import Any

from trainables import Objective
from tuner.policy.decisions import Create, End, EngineState, Run
from tuner.policy.schedule import next_decision
from tuner.record.base import Change, Record
from tuner.record.model import Evaluation, Header, Snapshot, Trial, checkpoint_name
from tuner.spec.model import Params
from tuner.spec.plan import Plan

# A setting's value at a step, or None if it diverges.
Curve = Callable[[Params, int], float | None]


class _Unstored(Record):
    def read(self) -> Snapshot | None:
        return None

    def _store_header(self, after: Snapshot, afresh: bool) -> None: ...
    def _store_trial(self, after: Snapshot, trial: Trial, change: Change) -> None: ...
    def _store_note(self, after: Snapshot, key: str, value: Any) -> None: ...


def simulate(plan: Plan, curve: Curve) -> Iterator[Snapshot]:
    """One trial at a time. Yields the record after each interval."""
    record = _Unstored()
    objective = Objective("value", "min")
    record.begin(Header(id="", spec=plan.resolved(), objective=objective, checkpoints=None, versions={}), None)
    while True:
        match next_decision(plan, record.snapshot, EngineState()):
            case Create(params, settings, inactive, None):
                record.add(params, settings, inactive)
            case End(trial, state, reason):
                record.end(trial, state, reason)
            case Run(trial, score=None):
                step = trial.step + plan.spec.evaluate_every
                if (value := curve(trial.params, step)) is None:
                    record.end(trial, "diverged", "diverged")
                else:
                    name = checkpoint_name(trial.key, step)
                    item = Evaluation(
                        step=step, value=value, metrics={}, checkpoint=name, pictures={}, time=0, seconds=0
                    )
                    record.commit(trial, item)
                yield record.snapshot
            case _:  # the search is over, and only scores of its winner are left
                return
