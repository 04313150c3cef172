"""How much faster a GAN-MAE trial is in several one-thread processes than in one, using a search's slots and workers.

The upper bound is the speed-up of as many independent trials, each on its share of the batch, which exchange nothing.
The variants take turns, one interval each, because a shared machine's speed drifts.
"""

import argparse
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from trainables.gan_mae import GanMaeConfig
from tuner.engine import local
from tuner.engine.messages import Assignment, PackedConfig
from tuner.engine.slot import Slot
from tuner.policy.stalls import Pace
from tuner.record.model import Evaluation
from tuner.spec.code import Code
from tuner.spec.model import Resources, Spec

# The digits, enlarged: they need no download, and the cost does not depend on what the pixels show.
_TINY = {"image_size": 32, "batch_size": 128, "micro_batch_size": 32, "precision": "fp32"}
_SMALL = {"model": "small", "image_size": 16, "batch_size": 64, "micro_batch_size": 32}
CASES: dict[str, tuple[int, dict[str, Any]]] = {  # the steps of an interval, and the settings
    "pretrain": (4, _TINY | {"mask_ratio": 0.75}),
    "finetune": (10, _TINY | {"stage": "finetune"}),
    "small": (1, _SMALL | {"mask_ratio": 0.75, "probe_samples": 64, "validation_samples": 64}),
    "quickstart": (50, {"batch_size": 32, "probe_samples": 100}),
}


class Seconds(NamedTuple):
    step: float
    evaluation: float


class Trial:
    def __init__(self, settings: dict[str, Any], steps: int, resources: Resources, stack: ExitStack) -> None:
        config = PackedConfig("gan_mae", None, settings | {"steps": 10**6}, {}, Code())
        assignment = Assignment(
            trial_key="trial-0",
            score=None,
            label="trial 0",
            config=config,
            known_good=config,
            objective=GanMaeConfig(**settings).objective,
            store=stack.enter_context(tempfile.TemporaryDirectory()),
            device=resources.device,
            evaluate_every=steps,
            start=None,
            start_digests={},
            pace=Pace(),
            is_retry=False,
            check_slot=False,
            fresh_noise=False,
            speed_settings={"": {}},
        )
        self._steps = steps
        self._slot = stack.enter_context(closing(Slot(local.take_resources(Spec(resources=resources)))))
        self._slot.begin(assignment)
        self.interval()  # which warms up

    def interval(self) -> Seconds:
        while not (outcome := self._slot.poll(1).outcome):
            pass
        if not isinstance(outcome, Evaluation):
            raise RuntimeError(outcome)
        return Seconds((outcome.seconds - outcome.evaluation_seconds) / self._steps, outcome.evaluation_seconds)


def measure(settings: dict[str, Any], steps: int, processes: int, gpus: bool, rounds: int) -> list[list[float]]:
    """For each round: the seconds of a step in one process, the speed-up, an evaluation's, and on CPUs the bound."""
    share = settings | {"batch_size": settings["batch_size"] // processes}
    measured = []
    with ExitStack() as stack, ThreadPoolExecutor(processes) as pool:
        one, several = (
            Trial(settings, steps, Resources(processes=count, gpus=count * gpus), stack) for count in (1, processes)
        )
        apart = [] if gpus else [Trial(share, steps, Resources(), stack) for _ in range(processes)]
        for _ in range(rounds):
            alone, together = one.interval(), several.interval()
            measured.append([alone.step, alone.step / together.step, alone.evaluation / together.evaluation])
            if apart:
                measured[-1].append(alone.step / max(pool.map(Trial.interval, apart)).step)
    return measured


def _summary(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f}–{max(values):.2f})"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.processes", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--gpus", action="store_true", help="give each process a GPU")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args(arguments)
    print(f"Median and range of {options.rounds} rounds, with {options.processes} processes.")
    print("| Case | A step in one process, ms | Speed-up | Of an evaluation | Bound |\n|---|---|---|---|---|")
    for name in options.cases:
        steps, settings = CASES[name]
        seconds, *ratios = zip(*measure(settings, steps, options.processes, options.gpus, options.rounds), strict=True)
        print(f"| {name} | {statistics.median(seconds) * 1000:.0f} | {' | '.join(map(_summary, ratios))} |", flush=True)


if __name__ == "__main__":
    main()
