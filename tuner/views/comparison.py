"""A comparison as sentences and tables of text, shared by the page, the terminal and the tables for a paper."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from tuner.analysis.comparison import Budget, Comparison, Entry, Pair
from tuner.analysis.result import protocol_suffix
from tuner.views import words

_ALL_PAIRS_UP_TO = 6  # entries; beyond that, only the pairs with the best one are listed
_UNEQUAL = 1.25  # searches count as unequal if one used this many times the compute of another


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]


def best(comparison: Comparison) -> Entry:
    """The entry with the best mean. Confirmed entries come first, because an unconfirmed value may be luck."""
    sign = 1 if comparison.objective.mode == "min" else -1
    return min(comparison.searches, key=lambda entry: (not entry.confirmed, sign * entry.mean))


def _formatter(comparison: Comparison) -> Callable[[float], str]:
    """All figures get the same decimals: enough for two digits of the smallest spread."""
    entries = comparison.searches
    largest = max(abs(entry.mean) for entry in entries) or 1
    spread = min((entry.std for entry in entries if entry.std), default=largest / 100)
    decimals = max(0, 1 - math.floor(math.log10(max(spread, largest / 10_000))))
    style = f".{decimals}f" if decimals < 9 and largest < 1e9 else ".4g"
    return lambda value: format(value, style)


def _times(entries: Sequence[Entry]) -> list[str]:
    unit, size = words.time_unit(max(entry.spent.seconds for entry in entries))
    return [f"{entry.spent.seconds / size:.1f} {unit}" for entry in entries]


def _means(comparison: Comparison) -> Table:
    entries, objective, shown = comparison.searches, comparison.objective, _formatter(comparison)

    def spread(mean: float, std: float | None) -> str:
        return shown(mean) if std is None else f"{shown(mean)} ± {shown(std)}"

    columns = {
        "": [entry.name for entry in entries],
        "Mean ± sd": [spread(e.mean, e.std) + ("" if e.confirmed else " (unconfirmed)") for e in entries],
        "Seeds": [str(len(entry.values)) for entry in entries],
    }
    if any(entry.raw_values not in ([], entry.values) for entry in entries):
        raws = [entry.raw_values for entry in entries]
        columns["No weight average"] = [spread(fmean(raw), stdev(raw)) if raw else "–" for raw in raws]
    again = [entry.also for entry in entries if entry.also]
    if len(again) == len(entries) and len({also.protocol for also in again}) == 1:
        columns[f"Scored again ({again[0].protocol})"] = [spread(also.mean, also.std) for also in again]
    columns["Trials"] = [str(entry.spent.trials) for entry in entries]
    columns["Steps"] = [f"{entry.spent.steps:,}" for entry in entries]
    columns["Time"] = _times(entries)
    better = "lower" if objective.mode == "min" else "higher"
    caption = (
        f"{objective.name}{protocol_suffix(objective)} over seeds; {better} is better. "
        "Steps and Time (the workers' time) are totals over all trials, without the confirmation."
    )
    return Table(caption, list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def _differences(comparison: Comparison) -> Table:
    shown, pairs = _formatter(comparison), comparison.pairs
    if len(comparison.searches) > _ALL_PAIRS_UP_TO:
        leader = best(comparison).name
        pairs = [pair for pair in pairs if leader in (pair.a, pair.b)]

    def signed(value: float) -> str:
        return shown(value) if value < 0 else f"+{shown(value)}"

    def row(pair: Pair) -> list[str]:
        interval = " to ".join(map(signed, pair.interval)) if pair.interval else "–"
        return [pair.b, pair.a, signed(pair.difference), interval, pair.verdict or "no verdict"]

    caption = "B minus A."
    if count := comparison.pairs_allowed_for:
        caption += " Welch's 95% interval." if count == 1 else f" Welch's 95% intervals, for all {count} pairs at once."
    return Table(caption, ["B", "A", "Difference", "Interval", "B is"], [row(pair) for pair in pairs])


def tables(comparison: Comparison) -> list[Table]:
    return [_means(comparison), _differences(comparison)]


def _quoted(name: str) -> str:
    """Without quotes, a search called none would change the meaning of a sentence."""
    return f"“{name}”"


def _listed(names: Sequence[str]) -> str:
    *others, last = map(_quoted, names[:_ALL_PAIRS_UP_TO])
    if len(names) > _ALL_PAIRS_UP_TO:
        others, last = [*others, last], f"{len(names) - _ALL_PAIRS_UP_TO} more"
    return f"{', '.join(others)} and {last}" if others else last


def headline(comparison: Comparison) -> str:
    leader = best(comparison).name
    verdicts = {}
    for pair in comparison.pairs:
        if leader in (pair.a, pair.b):
            other = pair.b if pair.a == leader else pair.a
            verdicts[other] = pair.verdict
    beaten = [name for name, verdict in verdicts.items() if verdict in ("better", "worse")]
    close = [name for name, verdict in verdicts.items() if verdict == "unclear"]
    if not beaten and not close:
        return "No verdict: both sides need runs on several seeds, and these must not be selected by their results."
    if not beaten:
        return f"Unclear: the lead of {_quoted(leader)} over {_listed(close)} could be luck."
    doubt = f" Its lead over {_listed(close)} could be luck." if close else ""
    return f"{_quoted(leader)} beats {_listed(beaten)}.{doubt}"


def scope(is_grid: bool) -> str:
    """The limits of a verdict."""
    if is_grid:
        return "Each run counts by its best evaluation, so all values are slightly optimistic."
    return (
        "This compares each search's winner. The intervals cover the variation between seeds, but not that between "
        "searches: if you repeat a search, it may find better or worse settings."
    )


def _each(entries: Sequence[Entry], values: Sequence[object]) -> str:
    return ", ".join(f"{_quoted(entry.name)} {value}" for entry, value in zip(entries, values, strict=True))


def _compute_notes(entries: Sequence[Entry]) -> list[str]:
    notes = []
    for key in Budget.model_fields:
        given = [getattr(entry.budget, key) for entry in entries]
        if len(set(given)) > 1:
            each = _each(entries, ["unset" if value is None else f"{value:,}" for value in given])
            notes.append(f"The budgets differ in {key}: {each}. This may explain a difference.")
    steps, seconds = [entry.spent.steps for entry in entries], [entry.spent.seconds for entry in entries]
    if max(steps) > _UNEQUAL * min(steps):
        notes.append(f"The searches trained unequal numbers of steps: {_each(entries, [f'{n:,}' for n in steps])}.")
    if max(seconds) > _UNEQUAL * min(seconds) + 1:
        notes.append(f"The searches took unequal time: {_each(entries, _times(entries))}.")
    return notes


def _identical_notes(entries: Sequence[Entry]) -> list[str]:
    names = [entry.name for entry in entries if entry.identical_runs]
    return [f"Different seeds gave identical runs, so they prove nothing: {_listed(names)}."] if names else []


def search_notes(comparison: Comparison) -> list[str]:
    entries = comparison.searches
    notes = [
        f"{_quoted(entry.name)} has no confirmed winner, so it gets no verdict, and its value is optimistic. "
        "Run its command again with --set confirm=true."
        for entry in entries
        if not entry.confirmed
    ]
    if not comparison.objective.protocol:
        notes.append(f"No protocol is recorded. Check that all measure {comparison.objective.name} in the same way.")
    return notes + _identical_notes(entries) + _compute_notes(entries)


def grid_notes(comparison: Comparison, points: int) -> list[str]:
    entries = comparison.searches
    notes = [f"These are the best {len(entries)} of {points} points."] if points > len(entries) else []
    if lacking := [entry.name for entry in entries if not entry.confirmed]:
        notes.append(f"No verdict for a point that lacks a seed, or whose runs were cut short: {_listed(lacking)}.")
    return notes + _identical_notes(entries)
