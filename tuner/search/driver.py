"""A search from start to end."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from tuner import logs
from tuner.errors import BadInput, RunFailed, Stopped, describe
from tuner.privacy import restore_home
from tuner.record.folder import Folder
from tuner.search import cluster, worker
from tuner.search.dispatch import Dispatcher, recipe
from tuner.search.jobs import Prepared, Recipe
from tuner.search.session import Session, require_result
from tuner.search.signals import Signals
from tuner.spec.plan import Plan
from tuner.views.mirror import Mirror
from tuner.views.publisher import Publisher
from tuner.views.terminal import Terminal

_CHECK_SECONDS = 5
_BUSY_SECONDS = 20


def _prepare_in_worker(baseline: Recipe, device: str) -> Prepared | BadInput:
    restore_home()
    return worker.prepare(baseline, device)


def _prepare(plan: Plan, terminal: Terminal, tick: Callable[[], None]) -> Prepared | BadInput:
    """Runs with a trial's resources, so the driver needs neither the data nor a GPU."""
    import ray

    resources = plan.spec.resources
    task = ray.remote(num_cpus=resources.cpus, num_gpus=resources.gpus, max_calls=1)(_prepare_in_worker)
    future = task.options(name=f"{plan.spec.name}: prepare").remote(recipe(plan, {}), resources.device)
    began = time.monotonic()
    while not ray.wait([future], timeout=0.2)[0]:
        tick()
        if time.monotonic() - began > _BUSY_SECONDS:
            terminal.say("Still preparing. Data is downloaded and decoded once, and this needs a free slot.")
            began = float("inf")
    try:
        return ray.get(future)
    except ray.exceptions.RayError as error:
        raise RunFailed(f"The worker that prepared the data was lost: {describe(error)}") from None


def search(plan: Plan, folder: Folder, address: str | None, dashboard: bool) -> None:
    signals, terminal = Signals(), Terminal()
    logs.adopt()
    with ExitStack() as stack:
        session = Session(plan, "run", folder, stack)
        plan = session.plan
        for note in session.notes:
            terminal.say(note)
        terminal.say(f"{plan.spec.name}: {f'joining Ray at {address}' if address else 'starting Ray'}")
        running = stack.enter_context(ExitStack())
        ray = running.enter_context(cluster.connect(plan, address, dashboard))
        from tuner.search.capacity import Capacity, spans_machines
        from tuner.search.tune import run_jobs

        logs.adopt("ray")
        capacity = Capacity(plan.spec.resources, terminal.say)
        if not ray.local and not session.checkpoints and spans_machines():
            raise BadInput("TUNER_CHECKPOINTS: the cluster has other machines, so set it to s3://bucket/prefix")
        if ray.dashboard:
            terminal.say(f"Ray dashboard: {ray.dashboard}")

        def watch_ray() -> None:
            ray.check_alive()
            capacity.slots()

        ledger, store = session.begin(_prepare(plan, terminal, watch_ray))
        plan = session.plan
        dispatcher = Dispatcher(plan, ledger, store)
        publisher = Publisher(ledger, folder, store, with_report=True)
        mirror = Mirror(ledger, folder, store, plan, terminal.say)
        terminal.introduce(ledger.snapshot, dispatcher.unstarted, plan.auto_in_baseline())
        checked = 0.0

        def tick() -> None:
            nonlocal checked
            signals.check()
            ray.check_alive()
            if time.monotonic() - checked > _CHECK_SECONDS:
                session.check_hold()
                checked = time.monotonic()
            dispatcher.tick()
            terminal.update(ledger.snapshot, dispatcher.unstarted, capacity.slots())

        try:
            with signals.deferred(), publisher, terminal:
                run_jobs(dispatcher, plan.spec, capacity.slots, tick)
                dispatcher.tick(0)
                terminal.update(ledger.snapshot, 0, 1)
            running.close()
            signals.check()
            mirror.finish()
        except BaseException as error:
            running.close()
            mirror.interrupt(hurry=isinstance(error, Stopped))
            raise
        terminal.conclude(ledger.snapshot, folder, "run")
        require_result(ledger.snapshot)
