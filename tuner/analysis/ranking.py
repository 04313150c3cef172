"""Ranks points, not single runs: a grid with several seeds runs each point once for every seed."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev

from tuner.record.model import Snapshot, Trial
from tuner.spec.model import Params
from tuner.spec.plan import identity


@dataclass(frozen=True)
class Point:
    """The trials that differ only in their seed."""

    trials: tuple[Trial, ...]  # best first
    values: tuple[float, ...]  # of those that have a result
    is_eligible: bool  # its best run is not disqualified
    is_complete: bool  # no seed is lacking, without a result, or disqualified
    is_settled: bool  # every seed has run and ended

    @property
    def best(self) -> Trial:
        return self.trials[0]

    @property
    def params(self) -> Params:
        return {key: value for key, value in self.best.params.items() if key != "seed"}

    @property
    def runs(self) -> tuple[Trial, ...]:
        """One for each value."""
        return self.trials[: len(self.values)]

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


def _point(snapshot: Snapshot, trials: list[Trial]) -> Point | None:
    """None while none of the trials has a result."""
    peak_of = {trial.number: snapshot.peak(trial) for trial in trials if trial.has_result}
    if not peak_of:
        return None
    ranked = [trial for trial in trials if trial.has_result]
    ranked.sort(key=lambda trial: snapshot.standing(peak_of[trial.number]))
    peaks = [peak_of[trial.number] for trial in ranked]
    listed = snapshot.spec.space.get("seed")
    has_all_seeds = not isinstance(listed, list) or len(trials) >= len(listed)
    # A baseline outside the grid runs on one seed only.
    lacks_seeds = not has_all_seeds and all(trial.role != "baseline" for trial in trials)
    eligible = sum(peak.disqualification is None for peak in peaks)
    return Point(
        trials=(*ranked, *(trial for trial in trials if not trial.has_result)),
        values=tuple(peak.value for peak in peaks),
        is_eligible=eligible > 0,
        is_complete=not lacks_seeds and eligible == len(trials),
        is_settled=has_all_seeds and all(trial.ending for trial in trials),
    )


def ranked_points(snapshot: Snapshot) -> list[Point]:
    """The points with a result, best mean first. Incomplete points come later, as their means are less certain."""
    groups: dict[object, list[Trial]] = defaultdict(list)
    several_seeds = has_several_seeds(snapshot)
    for trial in snapshot.trials:
        groups[apart_from_seed(trial) if several_seeds else trial.number].append(trial)
    points = [point for trials in groups.values() if (point := _point(snapshot, trials))]
    return sorted(points, key=lambda point: (not point.is_eligible, not point.is_complete, snapshot.cost(point.mean)))


def leader(snapshot: Snapshot) -> Trial | None:
    """The best trial so far, other than the baseline."""
    rivals = (trial for trial in snapshot.trials[1:] if trial.has_result)
    return min(rivals, key=lambda trial: snapshot.standing(snapshot.peak(trial)), default=None)


def table_rows(snapshot: Snapshot) -> list[tuple[Trial, Point | None]]:
    """Every trial with its point, in the points' order."""
    rows: list[tuple[Trial, Point | None]] = []
    for point in ranked_points(snapshot):
        rows += [(trial, point) for trial in point.trials]
    ranked = {trial.number for trial, _ in rows}
    return rows + [(trial, None) for trial in snapshot.trials if trial.number not in ranked]
