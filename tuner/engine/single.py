"""`tuner.train` from start to end: one slot, on this machine, without Ray."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from tuner.engine import local, preparation
from tuner.engine.group import torchrun
from tuner.engine.group.team import MemberLost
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


def _require_cards(plan: Plan) -> None:
    if gpus := plan.spec.resources.gpus:
        import torch

        present = torch.cuda.device_count()  # which also counts a card whose driver is too old
        if present < (torchrun.local_size() or gpus):
            raise BadInput(plan.too_few_gpus("this machine", present)).within(plan.source)


def train_baseline(plan: Plan, folder: Folder, options: Options) -> None:
    signals, terminal = Signals(), Terminal()
    with ExitStack() as stack:
        session = Session(plan, "train", folder, stack, options)
        for note in session.notes:
            terminal.say(note)
        _require_cards(session.plan)
        spec = session.plan.spec
        slot = stack.enter_context(closing(Slot(local.take_resources(spec), processes=spec.workers)))

        def updates(work: Assignment | Preflight | Preparation) -> Iterator[Update]:
            slot.begin(work)
            while True:
                signals.check()
                try:
                    update = slot.poll(_POLL_SECONDS)
                except MemberLost:
                    signals.check()  # torchrun passes a signal on to all its processes
                    raise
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
