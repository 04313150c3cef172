"""`tuner.train` from start to end: one slot, on this machine, without Ray."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing

from tuner.engine import preparation
from tuner.engine.messages import Assignment, Preflight, Preparation, Update
from tuner.engine.search import Search
from tuner.engine.session import Options, Session
from tuner.engine.slot import Slot
from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.spec.plan import Plan
from tuner.support.redact import redact
from tuner.support.signals import Signals
from tuner.views.terminal import Terminal

_POLL_SECONDS = 0.2


def _take_resources(plan: Plan) -> None:
    os.environ.update(plan.spec.resources.worker_variables)
    if plan.spec.resources.gpus:
        import torch

        if not torch.cuda.device_count():  # which also counts a card whose driver is too old
            raise BadInput(plan.no_gpu("this machine")).within(plan.source)


def train_baseline(plan: Plan, folder: Folder, options: Options) -> None:
    signals, terminal = Signals(), Terminal()
    with ExitStack() as stack:
        session = Session(plan, "train", folder, stack, options)
        for note in session.notes:
            terminal.say(note)
        _take_resources(session.plan)
        slot = stack.enter_context(closing(Slot()))

        def updates(work: Assignment | Preflight | Preparation) -> Iterator[Update]:
            slot.begin(work)
            while True:
                signals.check()
                update = slot.poll(_POLL_SECONDS)
                print(redact(update.output), end="", flush=True)
                yield update

        session.speed_settings = preparation.check_cards(session.plan, session.code, updates, terminal.say)
        preparation.begin(session, updates, terminal.say)
        search = Search(session, terminal)
        with signals.deferred(), search.running(with_report=False):
            while assignment := search.dispatcher.next_assignment():
                for update in updates(assignment):
                    goes_on = search.dispatcher.report(assignment, update)
                    search.tick(slots=1)
                    if not goes_on:
                        slot.drop(assignment)
                        break
        search.conclude()
