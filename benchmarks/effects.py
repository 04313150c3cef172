"""How often the report finds exactly the setting that matters, in simulated searches with the defaults."""

import argparse
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.replay_search import plan
from benchmarks.simulate import Simulation
from tuner.analysis.effects import effects
from tuner.record.model import Snapshot, Trial
from tuner.spec.space import Range, Space
from tuner.support.privacy import keep_local

_STEPS = 12


@dataclass(frozen=True)
class Case:
    """The value is `effect(x)`, and a part that falls with the step. No other setting does anything."""

    name: str
    effect: Callable[[float], float] | None
    luck: float = 0  # the spread between trials with the same settings
    collapses: float = 0  # the share of trials that are ten times as bad
    others: int = 1
    trials: int = 32


def bowl(x: float) -> float:
    return (x - 0.2) ** 2


CASES = [
    Case("a bowl, without noise", bowl),
    Case("a bowl, with noise", bowl, luck=0.03),
    Case("a bowl, with noise, 16 trials", bowl, luck=0.03, trials=16),
    Case("a bowl, with noise, 120 trials", bowl, luck=0.03, trials=120),
    Case("a bowl, five idle settings", bowl, luck=0.03, others=5),
    Case("a bowl, one trial in ten collapses", bowl, luck=0.03, collapses=0.1),
    Case("a cliff", lambda x: 0.5 * (x > 0.6), luck=0.03),
    Case("no setting matters", None, luck=0.1),
    Case("none of six matters, with collapses", None, luck=0.1, collapses=0.1, others=5),
]


def search(case: Case, seed: int) -> Snapshot:
    def value(trial: Trial, step: int) -> float:
        own, passing = random.Random(f"{seed} {trial.number}"), random.Random(f"{seed} {trial.number} {step}")
        settled = (case.effect(trial.params["x"]) if case.effect else 0) + own.gauss(0, case.luck)
        factor = 10 if own.random() < case.collapses else 1
        return factor * (0.5 + settled + 3 / math.sqrt(step) + passing.gauss(0, case.luck / 2))

    space: Space = {key: Range(low=0.0, high=1.0) for key in ["x", *(f"idle{n}" for n in range(case.others))]}
    keys = {"config": dict.fromkeys(space, 0.9), "trials": case.trials, "seed": seed}
    return Simulation(plan(case.name, space, _STEPS, keys), value).run()


def measurable(snapshot: Snapshot) -> set[str]:
    return {key for found in effects(snapshot) for key, effect in found.by_setting.items() if effect.is_measurable}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.effects", description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    arguments = parser.parse_args()
    keep_local()
    for case in CASES:
        found = [measurable(search(case, arguments.first + seed)) for seed in range(arguments.seeds)]
        wanted = {"x"} if case.effect else set()
        exact, false = sum(keys == wanted for keys in found), sum(bool(keys - wanted) for keys in found)
        print(
            f"{case.name}: exactly right {exact / len(found):.1%}, a false effect {false / len(found):.1%}", flush=True
        )


if __name__ == "__main__":
    main()
