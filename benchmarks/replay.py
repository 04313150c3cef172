"""Steps that a search needs to reach the best 5% of a table of real learning curves.

A suggestion gets the curve of the nearest recorded setting that its search has not had yet, since real training
never gives two settings the same curve. Every method runs one trial at a time.
"""

import argparse
import csv
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from statistics import fmean, median, stdev
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.simulate import simulate
from tuner.record.distributions import distribution
from tuner.spec.load import load
from tuner.spec.model import Params
from tuner.spec.plan import Plan
from tuner.spec.space import Range, to_unit
from tuner.support.privacy import keep_local

TABLE = Path(__file__).parent / "data" / "digits_curves.csv"
SPACE = str(TABLE.with_suffix(".yaml"))
MAX_STEPS = 200_000  # a search that has not arrived by then counts as this


class Table:
    """One search's view of the curves."""

    def __init__(self, plan: Plan) -> None:
        self._space = plan.spec.search
        with TABLE.open() as file:
            rows = [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]
        self._curves = [{int(key): value for key, value in row.items() if key.isdecimal()} for row in rows]
        self._places = np.array([self._place(row) for row in rows])
        self._used: list[int] = []
        self.size = len(rows)
        self.goal = float(np.quantile([min(curve.values()) for curve in self._curves], 0.05))

    def _place(self, params: Params) -> list[float]:
        return [
            to_unit(item, params[key]) if isinstance(item, Range) else (item.index(params[key]) + 0.5) / len(item)
            for key, item in self._space.items()
        ]

    def value(self, params: Params, step: int) -> float:
        if step == min(self._curves[0]):  # a new trial
            distances = np.linalg.norm(self._places - self._place(params), axis=1)
            distances[self._used[len(self._used) // self.size * self.size :]] = np.inf  # once all are used, begin again
            self._used.append(int(distances.argmin()))
        return self._curves[self._used[-1]][step]


# Yields the value of each interval that it pays for.
Method = Callable[[Plan, Table], Iterator[float]]


def ours(plan: Plan, table: Table) -> Iterator[float]:
    return (snapshot.trials[-1].evaluations[-1].value for snapshot in simulate(plan, table.value))


def _steps(plan: Plan) -> range:
    return range(plan.spec.evaluate_every, plan.spec.steps + 1, plan.spec.evaluate_every)


def random_search(plan: Plan, table: Table) -> Iterator[float]:
    import optuna

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(plan.spec.seed))
    while True:
        params = study.ask({key: distribution(item) for key, item in plan.spec.search.items()}).params
        yield from (table.value(params, step) for step in _steps(plan))


def _stock(plan: Plan, table: Table, first: list[Params]) -> Iterator[float]:
    """Ray's own two classes with the spec's rungs, called as Tune would call them."""
    import optuna
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    spec = plan.spec
    assert spec.asha and spec.asha.grace_steps
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {key: distribution(item) for key, item in spec.search.items()}
    searcher: Any = OptunaSearch(space, "value", "min", points_to_evaluate=first, seed=spec.seed)
    scheduler: Any = ASHAScheduler(
        "step", "value", "min", spec.steps, spec.asha.grace_steps, spec.asha.reduction_factor
    )
    np.random.seed(spec.seed)
    for number in count():
        trial = SimpleNamespace(trial_id=str(number))
        params = searcher.suggest(trial.trial_id)
        scheduler.on_trial_add(None, trial)
        for step in _steps(plan):
            result = {"value": table.value(params, step), "step": step, "training_iteration": step}
            yield result["value"]
            if scheduler.on_trial_result(None, trial, result) == "STOP":
                break
            searcher.on_trial_result(trial.trial_id, result)
        scheduler.on_trial_complete(None, trial, result)
        searcher.on_trial_complete(trial.trial_id, result)


METHODS: dict[str, Method] = {
    "ours": ours,
    "random search, full length": random_search,
    "OptunaSearch + ASHAScheduler": lambda plan, table: _stock(plan, table, []),
    "the same, baseline first": lambda plan, table: _stock(plan, table, [plan.complete({})]),
}


def steps_needed(method: Method, seeds: range, overrides: list[str]) -> list[int]:
    needed = []
    for seed in seeds:
        plan = load(SPACE, [f"seed={seed}", "trials=100000", "confirm=null", *overrides])
        table = Table(plan)
        spent = zip(
            range(plan.spec.evaluate_every, MAX_STEPS, plan.spec.evaluate_every), method(plan, table), strict=False
        )
        needed.append(next((steps for steps, value in spent if value <= table.goal), MAX_STEPS))
    return needed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--choosing", action="store_true", help="use seeds 0-24, on which defaults are chosen, not 25-49"
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the spec")
    arguments = parser.parse_args()
    keep_local()
    seeds, table = range(25) if arguments.choosing else range(25, 50), Table(load(SPACE))
    print(f"{table.size} curves; goal {table.goal:.4f}; seeds {seeds[0]}-{seeds[-1]}")
    results = {name: steps_needed(method, seeds, arguments.set) for name, method in METHODS.items()}
    for name, needed in results.items():
        mean, error = fmean(needed), stdev(needed) / len(needed) ** 0.5
        print(
            f"{name:30} mean {mean:6.0f} ± {error:4.0f} steps ({mean / fmean(results['ours']):.2f}× ours), "
            f"median {median(needed):6.0f}, never arrived {needed.count(MAX_STEPS)}"
        )


if __name__ == "__main__":
    main()
