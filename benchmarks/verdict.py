"""How often a confirmation says `better`, and a comparison calls searches different, on simulated values."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tuner.analysis import comparison
from tuner.analysis.verdict import compare, verdict_of
from tuner.spec.model import Confirm

Values = NDArray[np.float64]
Draw = Callable[[np.random.Generator, tuple[int, ...]], Values]  # with mean 0 and standard deviation 1

RATIOS = (1 / 20, 1 / 10, 1 / 5, 1 / 2, 1, 2, 5, 10, 20)
COLLAPSE_SHARE, COLLAPSE_SIZE = 0.1, 10


def normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
    return rng.normal(size=shape)


def log_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
    """With σ = 0.5, and so a skewness of 1.75."""
    return np.asarray((rng.lognormal(0, 0.5, shape) / np.exp(0.125) - 1) / np.sqrt(np.exp(0.25) - 1))


def collapsing(rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
    """One run in ten is ten standard deviations of the others worse."""
    values = rng.normal(size=shape) + COLLAPSE_SIZE * ((rng.random(shape) < COLLAPSE_SHARE) - COLLAPSE_SHARE)
    return np.asarray(values / np.sqrt(1 + COLLAPSE_SIZE**2 * COLLAPSE_SHARE * (1 - COLLAPSE_SHARE)))


def share_better(
    confirm: Confirm, gain: float = 0, ratio: float = 1, draw: Draw = normal, count: int = 10_000
) -> float:
    """The finalists are equal to one another. `ratio` is the baseline's standard deviation over theirs."""
    rng = np.random.default_rng([confirm.finalists, confirm.seeds, round(100 * ratio)])
    baselines = ratio * draw(rng, (count, confirm.seeds_of_baseline))
    finalists = draw(rng, (count, confirm.finalists, confirm.seeds)) - gain
    pairs = zip(baselines.tolist(), finalists.tolist(), strict=True)
    return sum(compare(baseline, others, "min").verdict == "better" for baseline, others in pairs) / count


@dataclass(frozen=True)
class Search:
    """Its winner is the best of `equals` equally good candidates. The baseline is one of them, or else far worse."""

    seeds: int = 4
    spread: float = 1
    equals: int = 1
    gain: float = 0


def share_different(searches: Sequence[Search], draw: Draw = normal, count: int = 10_000) -> float:
    """The fraction of comparisons in which any pair gets a verdict other than `unclear`."""
    rng, pairs = np.random.default_rng(len(searches)), list(itertools.combinations(range(len(searches)), 2))
    winners = []
    for search in searches:
        candidates = search.spread * draw(rng, (count, search.equals, search.seeds)) - search.gain
        winners.append(candidates[np.arange(count), candidates.mean(2).argmin(1)].tolist())

    def differs(values: Sequence[list[float]], a: int, b: int) -> bool:
        picked_from = max(2, searches[a].equals, searches[b].equals)
        return verdict_of(comparison.interval(values[a], values[b], len(pairs), picked_from), "min") != "unclear"

    return sum(any(differs(values, a, b) for a, b in pairs) for values in zip(*winners, strict=True)) / count


def comparisons() -> None:
    for searches in (2, 3, 6):
        print(f"{searches} equal searches, called different: {share_different([Search()] * searches):.1%}")
    for searches in (2, 3):
        shares = (share_different([Search(gain=gain), *[Search()] * (searches - 1)]) for gain in (2, 3, 4))
        print(f"{searches} searches, one ahead by 2, 3 and 4 sd: {' '.join(f'{share:.0%}' for share in shares)}")
    for draw in (log_normal, collapsing):
        shares = (share_different([Search(spread=spread), Search()], draw) for spread in (1, 20))
        print(f"{draw.__name__}, equal spreads and 20:1: {' '.join(f'{share:.1%}' for share in shares)}", flush=True)
    for fewest in (2, 3):
        sides = itertools.product((fewest, 4, 10), (fewest, 4, 10), (1 / 20, 1 / 4, 1, 2, 4, 20), (1, 2, 6), (1, 2))
        cases = [
            (Search(a, ratio, equals), Search(b)) + (Search(b),) * (more - 1) for a, b, ratio, equals, more in sides
        ]
        found = {case: share_different(case, count=4000) for case in cases}
        worst = max(found, key=found.__getitem__)
        print(
            f"From {fewest} seeds, the worst of {len(found)} cases: {share_different(worst):.1%} at {worst}", flush=True
        )


def confirmations() -> None:
    print("Finalists × seeds, and the baseline's: new runs; better at a gain of 1, 2, 3 and 4 standard deviations")
    for confirm in (Confirm(), Confirm(seeds=3, baseline_seeds=4), Confirm(seeds=10), Confirm(finalists=2, seeds=3)):
        shares = " ".join(f"{share_better(confirm, gain):.1%}" for gain in (1, 2, 3, 4))
        print(f"{confirm.finalists} × {confirm.seeds}, {confirm.seeds_of_baseline}: {confirm.new_runs()}; {shares}")
    print("No gain, with the default and with 10 seeds: better at a spread of 1:20, 1:1 and 20:1")
    for draw, seeds in itertools.product((normal, log_normal, collapsing), (Confirm().seeds, 10)):
        shares = " ".join(f"{share_better(Confirm(seeds=seeds), 0, ratio, draw):.1%}" for ratio in (1 / 20, 1, 20))
        print(f"{draw.__name__}, {seeds}: {shares}", flush=True)
    cases = list(itertools.product(range(1, 6), range(3, 11), RATIOS))
    found = {
        (finalists, seeds, ratio): share_better(Confirm(finalists=finalists, seeds=seeds), 0, ratio)
        for finalists, seeds, ratio in cases
    }
    worst = max(found, key=found.__getitem__)
    print(f"No gain, normal values, the worst of {len(cases)} cases: {found[worst]:.1%} at {worst}")


if __name__ == "__main__":
    comparisons()
    confirmations()
