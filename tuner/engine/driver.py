"""`tuner.run` from start to end."""

from contextlib import ExitStack

from tuner.engine import preparation
from tuner.engine.ray import cluster
from tuner.engine.search import Search
from tuner.engine.session import Options, Session
from tuner.errors import BadInput, Stopped
from tuner.policy.durations import CLOSING_SECONDS, STARTING_SECONDS
from tuner.record.folder import Folder
from tuner.spec.plan import Plan
from tuner.support import logs, privacy
from tuner.support.signals import Signals
from tuner.views.mlflow.mirror import Mirror
from tuner.views.mlflow.tracking import check_server_uri
from tuner.views.terminal import Terminal


def _refuse_hopeless_budget(session: Session) -> None:
    hours, least = session.plan.spec.max_hours, STARTING_SECONDS + CLOSING_SECONDS
    if hours and hours * 3600 < least and not session.folder.owner():
        cause = f"{hours:g} is too small: starting and ending take about {least} s. --estimate shows what is needed."
        raise BadInput(f"max_hours: {cause}").within(session.plan.source)


def run_on_ray(plan: Plan, folder: Folder, options: Options, address: str | None, dashboard: bool) -> None:
    signals, terminal = Signals(), Terminal()
    privacy.keep_local()  # before the session reaches its stores
    logs.adopt()
    check_server_uri()
    with ExitStack() as stack:
        session = Session(plan, "run", folder, stack, options)
        spec = session.plan.spec
        _refuse_hopeless_budget(session)
        for note in session.notes:
            terminal.say(note)
        action = f"joining Ray at {address}" if address else "starting Ray"
        terminal.say(f"{spec.name}: {action}")
        connection = stack.enter_context(ExitStack())
        ray = connection.enter_context(cluster.connect(session.plan, address, dashboard, signals))
        from tuner.engine.ray.capacity import Capacity, spans_machines
        from tuner.engine.ray.preparing import PreparingSlots
        from tuner.engine.ray.tune import run_assignments

        logs.adopt("ray")
        capacity = Capacity(spec, terminal.say)
        if not ray.local and not session.checkpoints and spans_machines():
            raise BadInput("TUNER_CHECKPOINTS: the cluster has other machines, so set it to s3://bucket/prefix")
        if ray.dashboard:
            terminal.say(f"Ray dashboard: {ray.dashboard}")

        def watch() -> None:
            signals.check()
            ray.check_alive()
            capacity.wanted()

        with signals.deferred():
            slots, say = PreparingSlots(spec, watch), terminal.say
            session.speed_settings = preparation.check_cards(
                session.plan, session.code, slots.attempt, say, slots.on_each_kind
            )
            slots_to_ask = 1 if slots.unfit_cards else capacity.to_reach_two_cards()
            preparation.begin(session, preparation.showing_progress(slots.attempt, say), say, slots_to_ask)
            slots.release()
        search = Search(session, terminal)
        mirror = Mirror(session.record, folder, search.checkpoints.location, session.plan, terminal.say)

        def tick() -> None:
            watch()
            search.tick(capacity.present)

        try:
            with signals.deferred(), search.running(with_report=True):
                run_assignments(search.dispatcher, spec, capacity.wanted, tick)
            connection.close()
            mirror.finish()
        except BaseException as error:
            connection.close()
            mirror.interrupt(hurry=isinstance(error, Stopped))
            raise
        search.conclude(mirror.link)
