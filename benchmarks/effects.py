"""How often the report finds exactly the setting that matters, in simulated searches with the defaults."""

import argparse
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature

from benchmarks.replay_search import plan
from benchmarks.simulate import Simulation
from tuner.analysis.effects import effects
from tuner.record.model import Snapshot, Trial
from tuner.spec.space import Range, Space
from tuner.support.privacy import keep_local

_STEPS = 12


@dataclass(frozen=True)
class Case:
    """The value is `effect` of the settings that matter, and a part that falls with the step."""

    name: str
    effect: Callable[..., float]
    luck: float = 0  # the standard deviation between trials with the same settings
    luck_growth: float = 0  # how much it grows with the effect
    collapses: float = 0  # the share of trials that are ten times as bad
    others: int = 1
    trials: int = 32

    @property
    def matter(self) -> list[str]:
        return list(signature(self.effect).parameters)


def bowl(x: float) -> float:
    return (x - 0.2) ** 2


def valley(x: float, y: float) -> float:
    """The best x depends on y, and far from both nothing is learned."""
    return 1 - math.exp(-8 * (x - 0.7 + 0.4 * y) ** 2 - 4 * y**2)


CASES = [
    Case("a bowl, without noise", bowl),
    Case("a bowl, with noise", bowl, luck=0.03),
    Case("a bowl, with noise, 16 trials", bowl, luck=0.03, trials=16),
    Case("a bowl, with noise, 120 trials", bowl, luck=0.03, trials=120),
    Case("a bowl, five idle settings", bowl, luck=0.03, others=5),
    Case("a bowl, one trial in ten collapses", bowl, luck=0.03, collapses=0.1),
    Case("a cliff", lambda x: 0.5 * (x > 0.6), luck=0.03),
    Case("two settings interact, and bad trials vary more", valley, luck=0.02, luck_growth=0.15, others=4),
    Case("no setting matters", lambda: 0, luck=0.1, others=2),
    Case("none of six matters, with collapses", lambda: 0, luck=0.1, collapses=0.1, others=6),
]


def search(case: Case, seed: int) -> Snapshot:
    def value(trial: Trial, step: int) -> float:
        own, passing = random.Random(f"{seed} {trial.number}"), random.Random(f"{seed} {trial.number} {step}")
        effect = case.effect(*map(trial.setting, case.matter))
        settled = effect + own.gauss(0, case.luck + case.luck_growth * effect)
        factor = 10 if own.random() < case.collapses else 1
        return factor * (0.5 + settled + 3 / math.sqrt(step) + passing.gauss(0, case.luck / 2))

    space: Space = {key: Range(low=0.0, high=1.0) for key in [*case.matter, *(f"idle{n}" for n in range(case.others))]}
    keys = {"config": dict.fromkeys(space, 0.7), "trials": case.trials, "seed": seed}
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
        wanted = set(case.matter)
        exact = sum(keys == wanted for keys in found)
        false = sum(bool(keys - wanted) for keys in found)
        print(
            f"{case.name}: exactly right {exact / len(found):.1%}, a false effect {false / len(found):.1%}", flush=True
        )


if __name__ == "__main__":
    main()
