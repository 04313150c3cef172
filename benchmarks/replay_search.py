"""Our search on one table, with every key of the spec at its default but the budget."""

import math
from collections.abc import Mapping
from functools import cache

from pydantic import create_model

from benchmarks.simulate import Simulation
from benchmarks.tables import Lookup, Table
from trainables import Objective, TrainerConfig
from tuner.analysis.lessons import lesson
from tuner.record.model import Lesson
from tuner.spec.load import fill_defaults
from tuner.spec.model import SCRIPT, Spec
from tuner.spec.plan import Plan, Request
from tuner.spec.space import Space


class _LookedUp(TrainerConfig):
    @property
    def objective(self) -> Objective:
        return Objective("value", "min")

    def build(self, device: str) -> None:  # type: ignore[override]
        raise NotImplementedError("its curves are looked up")


@cache
def _config_class(keys: tuple[str, ...]) -> type[TrainerConfig]:
    return create_model("Row", __base__=_LookedUp, **dict.fromkeys(keys, (float, ...)))  # type: ignore[no-any-return,call-overload]


def plan(name: str, space: Space, steps: int, keys: Mapping[str, object]) -> Plan:
    """A step is one evaluation."""
    config_class = _config_class(tuple(space))
    spec = Spec.model_validate({"search": space, "steps": steps, "evaluate_every": 1, **keys})
    return Plan(Request(name), fill_defaults(spec, config_class.model_fields["steps"]), config_class)


def simulation(
    table: Table, seed: int, workers: int, budget: Mapping[str, object], lessons: list[Lesson]
) -> Simulation:
    lookup = Lookup(table)
    return Simulation(
        plan(table.name, table.space, table.evaluations, {"config": table.default(seed), **budget, "seed": seed}),
        lambda trial, step: lookup.value(trial.number, trial.params, step),
        workers,
        lessons,
    )


def regret(
    table: Table,
    seed: int,
    workers: int,
    runs: float,
    lessons: list[Lesson],
    by_clock: bool = False,
    is_script: bool = False,
) -> float:
    """Our regret with a budget of that many full runs. A time budget shorter than one run gives the worst, 1."""
    steps = round(runs * table.evaluations)
    if by_clock and runs < workers:
        return 1.0
    budget = {"max_hours": steps / workers} if by_clock else {"total_steps": steps}
    trainer = {"trainer": SCRIPT} if is_script else {}
    snapshot = simulation(table, seed, workers, {**budget, **trainer}, lessons).run()
    values = [item.value for trial in snapshot.trials for item in trial.evaluations]
    return table.regret(min(values, default=math.inf))


def earlier_search(table: Table, seed: int, runs: int) -> Lesson:
    """What a search of that many full runs on this table leaves for `learn_from`."""
    snapshot = simulation(table, seed, 1, {"total_steps": runs * table.evaluations}, []).run()
    return lesson(snapshot, table.name, table.default(seed))
