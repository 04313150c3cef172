"""Ranks points, not single runs: a grid with several seeds runs each point once for every seed."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev

from tuner.record.model import Snapshot, Trial
from tuner.spec.plan import identity


@dataclass(frozen=True)
class Point:
    """The trials that differ only in their seed."""

    trials: tuple[Trial, ...]  # best first
    values: tuple[float, ...]  # of those that have a result
    is_complete: bool  # no seed is lacking, without a result, or disqualified
    is_settled: bool  # every seed has run and ended

    @property
    def best(self) -> Trial:
        return self.trials[0]

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def std(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None


def apart_from_seed(trial: Trial) -> str:
    """The same for all trials of one point."""
    return identity(trial.settings | trial.params | dict.fromkeys(["seed", *trial.inactive]))


def has_several_seeds(snapshot: Snapshot) -> bool:
    return len({trial.settings.get("seed") for trial in snapshot.trials if trial.settings}) > 1


def by_run(snapshot: Snapshot) -> list[Trial]:
    """Every trial: best first, and last those without a result."""
    return [*snapshot.ranking(), *(trial for trial in snapshot.trials if not trial.has_result)]


def _point(snapshot: Snapshot, trials: list[Trial]) -> Point:
    listed = snapshot.spec.search.get("seed")
    has_all_seeds = not isinstance(listed, list) or len(trials) >= len(listed)
    # A baseline outside the grid runs on one seed only.
    lacks_seeds = not has_all_seeds and all(trial.role != "baseline" for trial in trials)
    return Point(
        trials=tuple(trials),
        values=tuple(snapshot.peak(trial).value for trial in trials if trial.has_result),
        is_complete=not lacks_seeds and all(snapshot.is_eligible(trial) for trial in trials),
        is_settled=has_all_seeds and all(trial.ending for trial in trials),
    )


def ranked_points(snapshot: Snapshot) -> list[Point]:
    """Those with a result, best mean first. An incomplete point comes after the complete: its mean may be luck."""
    groups: dict[str, list[Trial]] = defaultdict(list)
    several_seeds = has_several_seeds(snapshot)
    for trial in by_run(snapshot):
        groups[apart_from_seed(trial) if several_seeds else trial.key].append(trial)
    points = [_point(snapshot, trials) for trials in groups.values() if trials[0].has_result]
    return sorted(
        points,
        key=lambda point: (not snapshot.is_eligible(point.best), not point.is_complete, snapshot.cost(point.mean)),
    )


def table_rows(snapshot: Snapshot) -> list[tuple[Trial, Point | None]]:
    """Every trial with its point, in the points' order."""
    rows: list[tuple[Trial, Point | None]] = [(t, point) for point in ranked_points(snapshot) for t in point.trials]
    ranked = {trial.number for trial, _ in rows}
    return rows + [(trial, None) for trial in snapshot.trials if trial.number not in ranked]
