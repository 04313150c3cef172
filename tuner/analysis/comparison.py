"""Compares the winners of several searches, or the points of a grid with seeds: means and pairwise differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, stdev

from trainables import Objective
from tuner.analysis.compute import seconds
from tuner.analysis.confirmation import Summary, are_identical, assess
from tuner.analysis.ranking import Point
from tuner.analysis.result import Winner, is_finished, protocol_suffix, winner
from tuner.analysis.verdict import Mode, Verdict, verdict_of, welch
from tuner.errors import BadInput
from tuner.record.model import FORMAT, Frozen, Snapshot, Trial
from tuner.spec.model import Params


class Budget(Frozen):
    """What the spec allowed."""

    trials: int | None
    steps: int
    max_hours: float | None
    total_steps: int | None


class Spent(Frozen):
    """What the search trials used, without the confirmation."""

    trials: int
    steps: int
    seconds: float  # of workers' time


class Entry(Frozen):
    name: str
    mean: float
    std: float | None
    values: list[float]
    confirmed: bool  # needed for a verdict. A grid's point is confirmed once all its seeds have run to the end
    identical_runs: bool
    picked_from: int  # the number of candidates among which these same values picked it as the best
    trial: int
    params: Params
    raw_values: list[float]  # without the weight average; empty unless that was measured
    also: Summary | None = None
    budget: Budget
    spent: Spent


class Pair(Frozen):
    a: str
    b: str
    difference: float  # b minus a
    interval: tuple[float, float] | None
    verdict: Verdict | None  # how b fares against a; None unless both are confirmed


class Comparison(Frozen):
    format: int = FORMAT
    objective: Objective
    searches: list[Entry]
    pairs: list[Pair]
    pairs_allowed_for: int


@dataclass(frozen=True)
class Contender:
    entry: Entry
    snapshot: Snapshot
    runs: Sequence[Trial]  # one for each of the entry's values
    best_run: Trial


def _entry(name: str, snapshot: Snapshot, values: Sequence[float], trials: Sequence[Trial], **rest: object) -> Entry:
    return Entry.model_validate(
        {
            "name": name,
            "mean": fmean(values),
            "std": stdev(values) if len(values) > 1 else None,
            "values": values,
            "budget": snapshot.spec.model_dump(include=set(Budget.model_fields)),
            "spent": Spent(trials=len(trials), steps=sum(trial.step for trial in trials), seconds=seconds(trials)),
            **rest,
        }
    )


def _finished_winner(snapshot: Snapshot) -> Winner:
    if not is_finished(snapshot):
        raise BadInput("has not finished. Run its command again to finish it, and raise the budget if that ran out.")
    if (won := winner(snapshot)) is None:
        raise BadInput("no trial gave a result, so it has no winner to compare")
    return won


def of_search(name: str, snapshot: Snapshot) -> Contender:
    won, confirmation = _finished_winner(snapshot), assess(snapshot)
    candidates = confirmation.candidates if confirmation and won.confirmed else []
    candidate = next((item for item in candidates if item.trial == won.trial.number), None)
    entry = _entry(
        name,
        snapshot,
        won.values,
        snapshot.trials,
        confirmed=won.confirmed,
        identical_runs=are_identical(won.runs),
        picked_from=max(1, len(candidates)),
        trial=won.trial.number,
        params=won.trial.params,
        raw_values=candidate.raw_values if candidate else [],
        also=candidate and candidate.also,
    )
    return Contender(entry, snapshot, won.runs, won.run)


def of_point(name: str, snapshot: Snapshot, point: Point) -> Contender:
    ran_to_the_end = all(trial.state in ("completed", "diverged") for trial in point.trials)
    entry = _entry(
        name,
        snapshot,
        point.values,
        point.trials,
        confirmed=point.is_complete and ran_to_the_end and len(point.values) > 1,
        identical_runs=are_identical(point.runs),
        picked_from=1,
        raw_values=[],
        trial=point.best.number,
        params=point.params,
    )
    return Contender(entry, snapshot, point.runs, point.best)


def interval(a: Sequence[float], b: Sequence[float], pairs: int, picked_from: int) -> tuple[float, float] | None:
    """The interval of b minus a, corrected for the number of pairs and for picking the best of several candidates.

    Welch's degrees of freedom are capped, as they are too high when the side with fewer seeds happens to vary little.
    """
    _, found = welch(a, b, tests=pairs * picked_from, most_degrees=2 * min(len(a), len(b)) - 3)
    return found


def _pair(a: Entry, b: Entry, mode: Mode, pairs: int) -> Pair:
    found: tuple[float, float] | None = None
    verdict: Verdict | None = None
    if a.confirmed and b.confirmed:
        if not (a.identical_runs or b.identical_runs):
            found = interval(a.values, b.values, pairs, max(a.picked_from, b.picked_from))
        verdict = verdict_of(found, mode)
    return Pair(a=a.name, b=b.name, difference=b.mean - a.mean, interval=found, verdict=verdict)


def _measure(snapshot: Snapshot) -> str:
    objective = snapshot.objective
    return f"{objective.mode} {objective.name}{protocol_suffix(objective)}"


def refuse_other_protocols(contenders: Sequence[Contender]) -> None:
    first, *others = contenders
    for other in others:
        if other.snapshot.objective != first.snapshot.objective:
            raise BadInput(
                f"{first.entry.name} measures {_measure(first.snapshot)}, but {other.entry.name} measures "
                f"{_measure(other.snapshot)}. Values of different protocols cannot be compared."
            )
    by_noise = {item.snapshot.scores_on_fresh_noise: item.entry.name for item in contenders if item.entry.confirmed}
    if len(by_noise) > 1:
        raise BadInput(
            f"{by_noise[True]} scored its confirmation on fresh noise, but {by_noise[False]} has no rescore(), which "
            "makes its values optimistic. Values of different protocols cannot be compared."
        )


def compare(contenders: Sequence[Contender], most: int | None = None) -> Comparison:
    """With `most`, only that many are listed. The intervals are still corrected for the pairs of all contenders."""
    entries, objective = [item.entry for item in contenders], contenders[0].snapshot.objective
    confirmed = sum(entry.confirmed for entry in entries)
    count = confirmed * (confirmed - 1) // 2
    pairs = [_pair(a, b, objective.mode, count) for a, b in combinations(entries[:most], 2)]
    return Comparison(objective=objective, searches=entries[:most], pairs=pairs, pairs_allowed_for=count)
