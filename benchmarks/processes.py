"""How much faster a GAN-MAE trial is in several one-thread processes than in one, through `tuner.train`.

The bound is what as many separate runs reach side by side, each on its share of the batch. They exchange nothing.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measured import measure
from tuner.record.folder import Folder

# The digits, enlarged: they need no download, and the cost does not depend on what the pixels show.
CASES: dict[str, tuple[int, dict[str, Any]]] = {
    "pretrain": (10, {"image_size": 32, "batch_size": 256, "micro_batch_size": 64, "mask_ratio": 0.75}),
    "finetune": (20, {"image_size": 32, "batch_size": 256, "micro_batch_size": 64, "stage": "finetune"}),
    "small": (1, {"model": "small", "image_size": 16, "batch_size": 256, "micro_batch_size": 64, "mask_ratio": 0.75}),
    "quickstart": (200, {"batch_size": 32}),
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


def row(name: str, processes: int, gpus: bool) -> str:
    steps, config = CASES[name]
    one, several = (timed(config, steps, count, gpus) for count in (1, processes))
    bound = ""
    if not gpus:  # where all would take the first card
        share = config | {"batch_size": config["batch_size"] // processes}
        with ThreadPoolExecutor(processes) as pool:
            apart = max(pool.map(lambda _: timed(share, steps, 1, gpus).step, range(processes)))
        bound = f"{one.step / apart:.2f}×"
    times = f"{one.step * 1000:.4g} | {several.step * 1000:.4g}"
    return (
        f"| {name} | {times} | {one.step / several.step:.2f}× | {bound} | {one.evaluation / several.evaluation:.2f}× |"
    )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.processes", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--gpus", action="store_true", help="give each process a GPU")
    options = parser.parse_args(arguments)
    print(f"| Case | A step in 1 process, ms | In {options.processes} | Speed-up | Bound | Of an evaluation |")
    print("|---|---|---|---|---|---|")
    for name in options.cases:
        print(row(name, options.processes, options.gpus), flush=True)


if __name__ == "__main__":
    main()
