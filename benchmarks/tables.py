"""Tables of recorded learning curves, and what one replayed search gets to see of them.

A folder holds `spaces.json`, with each table's ranges or ordered levels, and `NAME.csv` for each of its tables. A row
has the settings, and then a value for each evaluation. Lower is better, and cells after a divergence are empty.
"""

import csv
import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tuner.spec.model import Params
from tuner.spec.space import Dimension, Range, Space, to_unit

KEPT = Path(__file__).parent / "data"


def _coordinate(dimension: Dimension, value: float) -> float:
    if isinstance(dimension, Range):
        return to_unit(dimension, value)
    return (dimension.index(value) + 0.5) / len(dimension)


@dataclass(frozen=True)
class Table:
    name: str
    space: Space
    settings: list[Params]
    curves: np.ndarray  # a row for each setting; NaN from where it diverged

    @property
    def evaluations(self) -> int:
        return int(self.curves.shape[1])

    @property
    def family(self) -> tuple[str, ...]:
        return self.name.partition("_")[0], *self.space

    @cached_property
    def bests(self) -> np.ndarray:
        return np.asarray(np.nan_to_num(self.curves, nan=math.inf).min(axis=1))

    @cached_property
    def places(self) -> np.ndarray:
        return np.array([self.place(params) for params in self.settings])

    def place(self, params: Params) -> list[float]:
        return [_coordinate(dimension, params[key]) for key, dimension in self.space.items()]

    def default(self, seed: int) -> Params:
        """Where every method starts: a fair setting, from the table's 10th to 40th percentile."""
        ranked = np.argsort(self.bests, kind="stable")
        fair = ranked[len(ranked) // 10 : len(ranked) * 4 // 10 + 1]
        return self.settings[int(np.random.default_rng(seed).choice(fair))]

    def regret(self, value: float) -> float:
        """0 at the table's best, and 1 at its median or worse."""
        best, median = float(self.bests.min()), float(np.median(self.bests))
        if value <= best:
            return 0.0
        return 1.0 if value >= median else (value - best) / (median - best)


class Lookup:
    """The table as one search sees it. A trial gets the nearest unused row, since no two real runs are the same."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._rows: dict[int, int] = {}  # by trial
        self._unused = np.ones(len(table.settings), bool)
        self.best = math.inf

    def value(self, trial: int, params: Params, evaluation: int) -> float | None:
        """Evaluations count from 1. None: it has diverged."""
        if trial not in self._rows:
            if not self._unused.any():
                self._unused[:] = True
            distances = np.linalg.norm(self._table.places - self._table.place(params), axis=1)
            self._rows[trial] = row = int(np.where(self._unused, distances, math.inf).argmin())
            self._unused[row] = False
        value = float(self._table.curves[self._rows[trial], evaluation - 1])
        if math.isnan(value):
            return None
        self.best = min(self.best, value)
        return value


def _dimension(item: list[float] | dict[str, float]) -> Dimension:
    if isinstance(item, list):
        return [float(level) for level in item]
    return Range(low=float(item["low"]), high=float(item["high"]), log=bool(item.get("log")))


def read_tables(folder: Path) -> list[Table]:
    tables = []
    for name, space in json.loads((folder / "spaces.json").read_bytes()).items():
        with (folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        settings = [{key: float(row[key]) for key in space} for row in rows]
        curves = []
        for row in rows:
            cells = [cell for key, cell in row.items() if key not in space]
            curves.append([float(cell or "nan") for cell in cells])
        tables.append(Table(name, {key: _dimension(item) for key, item in space.items()}, settings, np.array(curves)))
    return tables
