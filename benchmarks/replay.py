"""How many times fewer steps our search needs than Ray's stock pair, on tables of recorded learning curves.

Every method starts from the same default, and is judged by the regret of the best value that it has seen. A speed-up is
10 full runs, divided by the budget at which a method's mean regret equals the stock pair's at 10. Ours knows its
budget, so it runs once for each. Its budget includes the baseline's whole run.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import replay_search
from benchmarks.tables import KEPT, Table, read_tables
from tuner.record.model import Lesson
from tuner.support.privacy import keep_local

WORKERS = (1, 4)
TARGET = 10  # full runs
BUDGETS = (2, 3, 4, 5, 7, 10)
OURS, LEARNED = "ours", "ours with learn_from"
_RIVAL_SEEDS = 3  # per seed of ours; they are cheaper, and the stock pair's error affects every figure
_RESAMPLES = 1000


@dataclass(frozen=True)
class Regrets:
    """Of one method with one number of workers."""

    budgets: np.ndarray
    by_table: dict[str, np.ndarray]  # a row for each seed, and a column for each budget


def budget_to_reach(budgets: np.ndarray, regrets: np.ndarray, goal: float) -> float:
    """The budget at which the regret reaches the goal, interpolated, and limited to the range of `budgets`."""
    above = np.flatnonzero(regrets > goal)
    if len(above) == 0:
        return float(budgets[0])
    last = above[-1]  # so that a lucky dip does not count
    if last == len(budgets) - 1:
        return float(budgets[-1])
    share = (regrets[last] - goal) / (regrets[last] - regrets[last + 1])
    return float(budgets[last] * (budgets[last + 1] / budgets[last]) ** share)


def speedup(method: Regrets, stock: Regrets, names: list[str]) -> dict[str, Any]:
    """With a 95% interval, from a bootstrap over the tables and their seeds."""
    rng = np.random.default_rng(0)

    def figure(tables: list[str], pick: Callable[[np.ndarray], np.ndarray]) -> float:
        ours = np.mean([pick(method.by_table[name]).mean(0) for name in tables], 0)
        theirs = np.mean([pick(stock.by_table[name]).mean(0) for name in tables], 0)
        if ours[-1] > theirs[-1]:  # it never gets there, so ask instead when the stock pair was as good
            return budget_to_reach(stock.budgets, theirs, ours[-1]) / float(method.budgets[-1])
        return TARGET / budget_to_reach(method.budgets, ours, theirs[-1])

    def resample(rows: np.ndarray) -> np.ndarray:
        return rows[rng.integers(len(rows), size=len(rows))]

    others = [figure(rng.choice(names, len(names)).tolist(), resample) for _ in range(_RESAMPLES)]
    interval = np.quantile(others, [0.025, 0.975]).round(2).tolist()
    return {"speedup": round(figure(names, lambda rows: rows), 2), "interval": interval}


def _one_seed(
    options: dict[str, Any], table: Table, sibling: Table | None, seed: int
) -> dict[tuple[str, int], list[list[float]]]:
    from benchmarks.rivals import RIVALS  # after `keep_local`, as it imports Ray

    rows, length = {}, table.evaluations
    lessons: dict[str, list[Lesson]] = {OURS: []}
    if sibling:
        lessons[LEARNED] = [replay_search.earlier_search(sibling, seed + 1000, TARGET)]
    for workers in WORKERS:
        for name, rival in RIVALS.items():
            seeds = range(seed * _RIVAL_SEEDS, (seed + 1) * _RIVAL_SEEDS)
            intervals = rival.most_runs * length
            curves = (rival.regrets(table, rival_seed, workers, intervals) for rival_seed in seeds)
            rows[name, workers] = [curve[length - 1 :: length] for curve in curves]  # after each full run
        for name, learned in lessons.items():
            search = table, seed * _RIVAL_SEEDS, workers
            rows[name, workers] = [[replay_search.regret(*search, runs, learned, **options) for runs in BUDGETS]]
    return rows


def _siblings(table: Table, tables: list[Table]) -> list[Table]:
    return [other for other in tables if other.family == table.family and other is not table]


def replay(tables: list[Table], folder: list[Table], seeds: int, **options: Any) -> dict[tuple[str, int], Regrets]:
    """By method and number of workers. Each seed learns from another sibling in the folder, in turn."""
    jobs = []
    for table in tables:
        siblings = _siblings(table, folder)
        jobs += [(table, siblings[seed % len(siblings)] if siblings else None, seed) for seed in range(seeds)]
    rows: dict[tuple[str, int], dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    with threadpool_limits(1), ProcessPoolExecutor(mp_context=get_context("fork")) as pool:  # a fork keeps the limit
        results = pool.map(partial(_one_seed, options), *zip(*jobs, strict=True))
        for (table, _, _), result in zip(jobs, results, strict=True):
            for key, found in result.items():
                rows[key][table.name] += found
    regrets = {}
    for (method, workers), by_table in rows.items():
        arrays = {name: np.array(found) for name, found in by_table.items()}
        columns = next(iter(arrays.values())).shape[1]
        budgets = BUDGETS if method in (OURS, LEARNED) else range(1, columns + 1)
        regrets[method, workers] = Regrets(np.array(budgets), arrays)
    return regrets


def summarise(regrets: dict[tuple[str, int], Regrets], tables: list[Table]) -> dict[str, Any]:
    from benchmarks.rivals import STOCK

    groups = {"all": [table.name for table in tables]}
    for table in tables:
        groups.setdefault(table.family[0], []).append(table.name)
    figures: dict[str, dict[str, dict[str, Any]]] = {group: defaultdict(dict) for group in groups}
    for (method, workers), found in regrets.items():
        for group, names in groups.items():
            present = [name for name in names if name in found.by_table]
            if method != STOCK and present:
                figures[group][method][str(workers)] = speedup(found, regrets[STOCK, workers], present)
    overall = figures.pop("all")
    return {
        "speedup": {workers: item["speedup"] for workers, item in overall[OURS].items()},
        "speedup_learned": {str(n): overall.get(LEARNED, {}).get(str(n), {}).get("speedup") for n in WORKERS},
        "methods": overall,
        "families": figures,
        "tables": groups["all"],
    }


def _show(summary: dict[str, Any]) -> None:
    print(f"Speed-up over OptunaSearch + ASHAScheduler, and its 95% interval, with {WORKERS} workers")
    families = summary["families"] if len(summary["families"]) > 1 else {}
    for group, methods in {f"{len(summary['tables'])} table(s)": summary["methods"], **families}.items():
        print(f"\n{group}")
        for method, by_workers in methods.items():
            cells = ["{speedup:5.2f} ({interval[0]:.2f} to {interval[1]:.2f})".format(**c) for c in by_workers.values()]
            print(f"  {method:32}{'   '.join(cells)}")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=Path, metavar="FOLDER", help="default: the digits table")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tables of the folder")
    parser.add_argument("--seeds", type=int, help="for each table (default: 8, and more for few tables)")
    parser.add_argument("--by-clock", action="store_true", help="budget ours by max_hours, so idle workers count too")
    parser.add_argument("--script", action="store_true", help="ours as for a script, which cannot pause; no learn_from")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args(argv)
    keep_local()
    only = arguments.only or (None if arguments.tables else ["digits_curves"])
    try:
        folder = read_tables(arguments.tables or KEPT)
    except (OSError, KeyError, ValueError) as error:
        parser.error(f"--tables: cannot read the folder: {error!r}")
    tables = [table for table in folder if not only or table.name in only]
    if not tables or len(tables) < len(only or []):
        parser.error(f"the folder has these tables: {', '.join(table.name for table in folder) or 'none'}")
    seeds = arguments.seeds or max(8, 48 // len(tables))
    siblings = [] if arguments.script else folder
    regrets = replay(tables, siblings, seeds, by_clock=arguments.by_clock, is_script=arguments.script)
    summary = summarise(regrets, tables) | {"seeds": seeds}
    if arguments.json:
        print(json.dumps(summary, indent=2))
    else:
        _show(summary)


if __name__ == "__main__":
    main()
