"""How much faster a GAN-MAE trial is in several one-thread processes than in one, through `tuner.train`.

The bound is what as many separate runs reach side by side, each on its share of the batch. They exchange nothing.
"""

import argparse
import json
import math
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measured import measure
from tuner.record.folder import Folder

# The digits, enlarged: they need no download, and the cost does not depend on what the pixels show.
_TINY = {"image_size": 32, "batch_size": 128, "micro_batch_size": 32, "precision": "fp32"}
_SMALL = {"model": "small", "image_size": 16, "batch_size": 32, "probe_samples": 64, "validation_samples": 64}
CASES: dict[str, tuple[int, dict[str, Any]]] = {  # the steps of an interval, and the settings
    "pretrain": (6, _TINY | {"mask_ratio": 0.75}),
    "finetune": (15, _TINY | {"stage": "finetune"}),
    "small": (1, _SMALL | {"mask_ratio": 0.75}),
    "quickstart": (100, {"batch_size": 32, "probe_samples": 100}),
}
_INTERVALS = 4  # the first warms up


class Seconds(NamedTuple):
    step: float
    evaluation: float


def timed(config: dict[str, Any], steps: int, processes: int, gpus: bool) -> Seconds:
    """Medians, as the run has recorded them."""
    resources = {"gpus" if gpus else "processes": processes}
    spec = {"trainer": "gan_mae", "config": config, "steps": _INTERVALS * steps, "evaluate_every": steps}
    with tempfile.TemporaryDirectory() as scratch:
        file, output = Path(scratch, "spec.yaml"), f"{scratch}/run"
        file.write_text(json.dumps(spec | {"resources": resources}))
        measure(["-m", "tuner.train", str(file), "--output", output])
        intervals = Folder(output).read().baseline.evaluations[1:]
    return Seconds(
        statistics.median((item.seconds - item.evaluation_seconds) / steps for item in intervals),
        statistics.median(item.evaluation_seconds for item in intervals),
    )


def one_round(name: str, processes: int, gpus: bool) -> list[float]:
    """The columns of the table."""
    steps, config = CASES[name]
    one, several = (timed(config, steps, count, gpus) for count in (1, processes))
    apart = math.nan
    if not gpus:  # where each would take the first card
        share = config | {"batch_size": config["batch_size"] // processes}
        with ThreadPoolExecutor(processes) as pool:
            apart = max(pool.map(lambda _: timed(share, steps, 1, gpus).step, range(processes)))
    return [one.step * 1000, one.step / several.step, one.step / apart, one.evaluation / several.evaluation]


def summary(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f}–{max(values):.2f})"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.processes", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--gpus", action="store_true", help="give each process a GPU")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args(arguments)
    print(f"Median and range of {options.rounds} rounds, with {options.processes} processes.")
    print("| Case | A step in one process, ms | Speed-up | Bound | Speed-up of an evaluation |\n|---|---|---|---|---|")
    for name in options.cases:
        rounds = [one_round(name, options.processes, options.gpus) for _ in range(options.rounds)]
        milliseconds, *ratios = zip(*rounds, strict=True)
        print(f"| {name} | {statistics.median(milliseconds):.0f} | {' | '.join(map(summary, ratios))} |", flush=True)


if __name__ == "__main__":
    main()
