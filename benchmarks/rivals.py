"""The searches that ours is compared with: Ray's own classes, called as Tune would call them."""

from dataclasses import dataclass
from itertools import count
from types import SimpleNamespace
from typing import Any

import optuna
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from benchmarks.tables import Lookup, Table
from tuner.record.distributions import distribution

REDUCTION_FACTOR = 4  # Ray's default, as is a first rung at the first evaluation. With 3, the pair does no better


@dataclass(frozen=True)
class Rival:
    sampler: type[optuna.samplers.TPESampler | optuna.samplers.RandomSampler]
    asha: bool
    most_runs: int  # the largest budget that it is given

    def regrets(self, table: Table, seed: int, workers: int, intervals: int) -> list[float]:
        """The regret after each interval. A rival does not know its budget, so one search serves for all budgets."""
        space = {key: distribution(item) for key, item in table.space.items()}
        first, last = [table.default(seed)], table.evaluations
        searcher: Any = OptunaSearch(space, "value", "min", first, self.sampler(seed=seed))
        scheduler: Any = ASHAScheduler("step", "value", "min", last, 1 if self.asha else last, REDUCTION_FACTOR)
        lookup, numbers, regrets = Lookup(table), count(), []

        def start() -> SimpleNamespace:
            number = next(numbers)
            trial = SimpleNamespace(number=number, trial_id=str(number), params=searcher.suggest(str(number)), step=0)
            scheduler.on_trial_add(None, trial)
            return trial

        running = [start() for _ in range(workers)]
        for _ in range(intervals):
            trial = running.pop(0)
            trial.step += 1
            value = lookup.value(trial.number, trial.params, trial.step)
            regrets.append(table.regret(lookup.best))
            result = {"value": value, "step": trial.step, "training_iteration": trial.step}
            if value is None:
                scheduler.on_trial_remove(None, trial)
                searcher.on_trial_complete(trial.trial_id, error=True)
            elif scheduler.on_trial_result(None, trial, result) == "STOP":
                scheduler.on_trial_complete(None, trial, result)
                searcher.on_trial_complete(trial.trial_id, result)
            else:
                searcher.on_trial_result(trial.trial_id, result)
                running.append(trial)
                continue
            running.append(start())
        return regrets


STOCK = "OptunaSearch + ASHAScheduler"
RIVALS = {
    STOCK: Rival(optuna.samplers.TPESampler, asha=True, most_runs=10),
    "random search + ASHAScheduler": Rival(optuna.samplers.RandomSampler, asha=True, most_runs=15),
    "random search at full length": Rival(optuna.samplers.RandomSampler, asha=False, most_runs=30),
}
