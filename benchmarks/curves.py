"""Records full learning curves of a GAN, for replaying searches without training.

    python -m benchmarks.curves digits [--settings 100]
    python -m benchmarks.curves photos --settings 40 --data FOLDER

Row 0 is the space's baseline, and the others are drawn at random from `data/NAME_curves.yaml`. A row holds its values,
then the distance at each evaluated step; cells after a divergence are empty. The same command continues a table.
"""

import argparse
import csv
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ruamel.yaml import YAML

from trainables import Diverged
from trainables.gan import GanConfig

DATA = Path(__file__).parent / "data"


def read_space(name: str) -> dict[str, Any]:
    space: dict[str, Any] = YAML(typ="safe").load((DATA / f"{name}_curves.yaml").read_bytes())
    return space


def draw(search: Mapping[str, Any], row: int) -> dict[str, float]:
    """The row's values, to the four digits that the table keeps."""
    values = {}
    for (key, bounds), share in zip(search.items(), np.random.default_rng(row).random(len(search)), strict=True):
        if isinstance(bounds, list):
            value = bounds[int(share * len(bounds))]
        elif bounds.get("log"):
            value = bounds["low"] * math.pow(bounds["high"] / bounds["low"], share)
        else:
            value = bounds["low"] + (bounds["high"] - bounds["low"]) * share
        values[key] = float(f"{value:.4g}")
    return values


def curve(config: GanConfig, every: int) -> list[float]:
    trainer, metric = config.build("cpu"), config.objective.name
    distances = []
    try:
        for _ in range(config.steps // every):
            trainer.train(every)
            distances.append(round(trainer.evaluate()[metric], 4))
    except Diverged:
        pass
    return distances


def record(space: Mapping[str, Any], settings: int, table: Path) -> None:
    keys, every = list(space["search"]), space["evaluate_every"]
    steps = range(every, space["steps"] + 1, every)
    table.touch()
    if table.stat().st_size == 0:
        _append(table, [*keys, *steps])
    for row in range(len(table.read_text().splitlines()) - 1, settings + 1):
        values = draw(space["search"], row) if row else {}
        config = GanConfig(**{**space["config"], **values}, steps=space["steps"]).without_auto("cpu")
        distances = curve(config, every)
        _append(table, [*(getattr(config, key) for key in keys), *distances, *[""] * (len(steps) - len(distances))])
        print(f"row {row} of {settings}: best {min(distances, default=math.inf):.3f}", flush=True)


def _append(table: Path, cells: list[Any]) -> None:
    with table.open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=["digits", "photos"])
    parser.add_argument("--settings", type=int, default=100, help="random settings after the baseline")
    parser.add_argument("--data", help="the folder of images, for photos")
    parser.add_argument("--to", type=Path, help="the table to write or continue; default: the kept one")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    space = read_space(arguments.name)
    if arguments.data:
        space["config"]["data"] = arguments.data
    record(space, arguments.settings, arguments.to or DATA / f"{arguments.name}_curves.csv")


if __name__ == "__main__":
    main()
