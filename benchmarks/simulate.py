"""Runs the real dispatcher, samplers and ASHA over curves that are looked up instead of trained."""

from collections.abc import Callable, Iterator
from typing import Any

from trainables import Objective
from tuner.record.ledger import Ledger
from tuner.record.model import Ending, Evaluation, Header, Snapshot, Trial
from tuner.search.dispatch import Dispatcher
from tuner.search.jobs import Broke, Evaluated
from tuner.spec.model import Params
from tuner.spec.plan import Plan

# A setting's value at a step, or None if it diverges.
Curve = Callable[[Params, int], float | None]


class _Unstored(Ledger):
    def read(self) -> Snapshot | None:
        return None

    def _store_header(self, after: Snapshot, afresh: bool) -> None: ...
    def _store_trial(self, after: Snapshot, trial: Trial, change: Evaluation | Ending | None) -> None: ...
    def _store_note(self, after: Snapshot, key: str, value: Any) -> None: ...


def simulate(plan: Plan, curve: Curve) -> Iterator[Snapshot]:
    """One trial at a time. Yields the record after each interval."""
    ledger = _Unstored()
    objective = Objective("value", "min")
    ledger.begin(Header(id="", spec=plan.resolved(), objective=objective, checkpoints=None, versions={}), None)
    dispatcher = Dispatcher(plan, ledger, store="")
    while (job := dispatcher.next_job()) and job.action == "train":
        step, going = 0, True
        while going:
            step += job.evaluate_every
            if (value := curve(ledger.snapshot.trials[-1].params, step)) is None:
                going = dispatcher.report(job, Broke("diverged", "diverged"))
            else:
                item = Evaluation(step=step, value=value, metrics={}, checkpoint="", pictures={}, time=0, seconds=0)
                going = dispatcher.report(job, Evaluated(item, hopeless=None))
            yield ledger.snapshot
