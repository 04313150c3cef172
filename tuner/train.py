"""Train a spec's baseline alone, in this process and without Ray. The same command continues it."""

import math
import os
from contextlib import ExitStack

from tuner import command
from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.record.kept import plan_and_folder
from tuner.search.dispatch import Dispatcher, recipe
from tuner.search.session import Session, require_result
from tuner.search.signals import Signals
from tuner.search.worker import Worker, prepare
from tuner.spec.plan import Plan, Request


def _take_resources(plan: Plan) -> None:
    """Use the spec's threads, as a search does: the last bits of a result depend on their number."""
    from threadpoolctl import threadpool_limits

    threads = math.ceil(plan.spec.resources.cpus)
    os.environ.update(OMP_NUM_THREADS=str(threads), MKL_NUM_THREADS=str(threads))
    threadpool_limits(threads)
    if plan.spec.resources.gpus:
        import torch

        if not torch.cuda.is_available():
            raise BadInput(plan.no_gpu("this machine")).within(plan.source)


def train(plan: Plan, folder: Folder) -> None:
    from tuner.views.publisher import Publisher
    from tuner.views.terminal import Terminal

    Signals()
    terminal = Terminal()
    with ExitStack() as stack:
        session = Session(plan, "train", folder, stack)
        for note in session.notes:
            terminal.say(note)
        _take_resources(session.plan)
        ledger, store = session.begin(prepare(recipe(session.plan, {}), session.plan.spec.resources.device))
        dispatcher = Dispatcher(session.plan, ledger, store)
        terminal.introduce(ledger.snapshot, dispatcher.unstarted, session.plan.auto_in_baseline())
        with Publisher(ledger, folder, store, with_report=False), terminal:
            while job := dispatcher.next_job():
                worker = Worker(job)
                while dispatcher.report(job, worker.advance()):
                    terminal.update(ledger.snapshot, 0, 1)
            terminal.update(ledger.snapshot, 0, 1)
        terminal.conclude(ledger.snapshot, folder, "train")
        require_result(ledger.snapshot)


def main() -> None:
    parser = command.parser("train", __doc__)
    command.add_spec_arguments(parser, "runs/<name>-train")
    arguments = parser.parse_args()
    plan, folder = plan_and_folder(Request(arguments.spec, tuple(arguments.set), True), "train", arguments.output)
    with command.naming_a_full_disk(folder.path):
        train(plan, folder)


if __name__ == "__main__":
    command.finish(main)
