"""What a confirmation consists of, and what it shows."""

from collections.abc import Iterator, Sequence
from itertools import chain, count, islice
from statistics import fmean, stdev

from pydantic import Field

from tuner.analysis.ranking import apart_from_seed, ranked_points
from tuner.analysis.verdict import Verdict, compare, pooled_verdict
from tuner.record.model import Frozen, Score, ScoreKey, Snapshot, State, Trial
from tuner.spec.model import Params
from tuner.spec.plan import identity


class Summary(Frozen):
    mean: float
    std: float
    protocol: str | None


class SeedResult(Frozen):
    run: int | None  # None: the baseline's own run in the search
    seed: int
    state: State
    reason: str | None
    step: int | None
    value: float | None
    also: float | None
    raw_value: float | None = Field(default=None, exclude_if=lambda value: value is None)  # without the weight average


class Candidate(Frozen):
    """The baseline or a finalist. It has a mean only if every one of its seeds has a value."""

    trial: int
    params: Params
    mean: float | None
    std: float | None
    also: Summary | None
    seeds: list[SeedResult]

    @property
    def values(self) -> list[float]:
        return [seed.value for seed in self.seeds if seed.value is not None]

    @property
    def raw_values(self) -> list[float]:
        """Empty unless every seed has one."""
        values = [seed.raw_value for seed in self.seeds if seed.raw_value is not None]
        return values if len(values) == len(self.seeds) else []


class Confirmation(Frozen):
    verdict: Verdict
    trial: int | None
    difference: float | None
    interval: tuple[float, float] | None
    fresh_noise: bool
    candidates: list[Candidate]  # the baseline first
    identical_runs: bool = False  # so the seed had no effect, and there is no interval
    earlier_verdict: Verdict | None = None  # what release 0.1.0 said of the same runs, if that differs


def _stand_ins(snapshot: Snapshot) -> Iterator[Trial]:
    """One trial for each point, best first. A trial that has confirmation runs stays, even if a grid gains seeds."""
    repeated = {run.repeats for run in snapshot.runs}
    for point in ranked_points(snapshot):
        yield next((trial for trial in point.trials if trial.number in repeated), point.best)


def _has_first_release_finalists(snapshot: Snapshot) -> bool:
    """Whether release 0.1.0 picked the finalists from these trials. It ranked single runs, and its choice is kept."""
    made = snapshot.made_by_first_release
    return made.trials == len(snapshot.trials) and any(run.repeats for run in snapshot.runs[: made.runs])


def finalists(snapshot: Snapshot) -> list[Trial]:
    """A trial for each of the best finished points, other than the baseline's."""
    if not snapshot.spec.confirm or not snapshot.trials:
        return []
    ranked = snapshot.ranking() if _has_first_release_finalists(snapshot) else _stand_ins(snapshot)
    finished = (trial for trial in ranked if trial.ending and snapshot.is_eligible(trial))
    chosen: dict[str, Trial] = {}
    for trial in chain([snapshot.baseline], finished):
        chosen.setdefault(apart_from_seed(trial), trial)
        if len(chosen) > snapshot.spec.confirm.finalists:
            break
    return list(chosen.values())[1:]


def baseline_is_a_seed(snapshot: Snapshot) -> bool:
    """Whether the baseline's run in the search counts as one of its confirmation runs.

    That run was not selected for its value, so it is unbiased, unless it was cut short.
    """
    cut_short = bool(snapshot.trials) and snapshot.baseline.state in ("stopped", "failed")
    return snapshot.header.reuses_baseline and not cut_short


def runs_of(snapshot: Snapshot, trial: Trial) -> dict[int, Trial | None]:
    """A candidate's runs by seed. No two candidates share a seed, since the test needs independent groups."""
    confirm = snapshot.spec.confirm
    assert confirm
    is_baseline = trial.role == "baseline"
    used = {other.settings.get("seed") for other in snapshot.trials}
    first_seed = snapshot.spec.seed + 1000 * (trial.number + 1)
    unused = (seed for seed in count(first_seed) if seed not in used)
    seeds = list(islice(unused, confirm.seeds_of_baseline if is_baseline else confirm.seeds))
    runs = {run.params.get("seed"): run for run in snapshot.runs if run.repeats == trial.number}
    if is_baseline and baseline_is_a_seed(snapshot):
        return {trial.settings["seed"]: trial} | {seed: runs.get(seed) for seed in seeds[:-1]}
    return {seed: runs.get(seed) for seed in seeds}


def measurements(snapshot: Snapshot, run: Trial) -> dict[str, ScoreKey]:
    """The scores that a finished run needs: `rescored` under the search's own protocol, and `also` if it is set."""
    if not snapshot.is_eligible(run) or not snapshot.spec.confirm:
        return {}
    checkpoint = snapshot.peak(run).checkpoint
    keys = {"rescored": ScoreKey(checkpoint, "rescore")}
    if changes := snapshot.spec.confirm.also:
        keys["also"] = ScoreKey(checkpoint, "rescore", identity(changes))
    return keys


def _summary(scores: list[Score]) -> Summary | None:
    values = [score.value for score in scores if score.value is not None]
    if len(values) < len(scores):
        return None
    return Summary(mean=fmean(values), std=stdev(values), protocol=scores[0].protocol)


def _candidate(snapshot: Snapshot, trial: Trial) -> Candidate | None:
    seeds, rescored_scores, also_scores = [], [], []
    for seed, run in runs_of(snapshot, trial).items():
        if run is None or not run.ending:
            return None
        keys = measurements(snapshot, run)
        if any(key not in snapshot.scores for key in keys.values()):
            return None
        scores = {name: snapshot.scores[key] for name, key in keys.items()}
        rescored, also = scores.get("rescored", Score()), scores.get("also", Score())
        rescored_scores.append(rescored)
        also_scores.append(also)
        peak = snapshot.peak(run) if run.has_result else None
        disqualification = peak.disqualification if peak else None
        seeds.append(
            SeedResult(
                run=run.number if run.role == "confirmation" else None,
                seed=seed,
                state=run.state,
                reason=disqualification or run.reason or rescored.error or also.error,
                step=peak.step if peak else None,
                value=rescored.value,
                also=also.value,
                raw_value=rescored.raw_value,
            )
        )
    summary = _summary(rescored_scores)
    return Candidate(
        trial=trial.number,
        params=trial.params,
        mean=summary.mean if summary else None,
        std=summary.std if summary else None,
        also=_summary(also_scores),
        seeds=seeds,
    )


def runs_behind(snapshot: Snapshot, candidate: Candidate) -> list[Trial]:
    return [snapshot.baseline if seed.run is None else snapshot.runs[seed.run] for seed in candidate.seeds]


def are_identical(runs: Sequence[Trial]) -> bool:
    """Whether the runs reported the same metrics throughout. Their scores would differ anyway, on fresh noise."""
    first, *others = ([item.metrics for item in run.evaluations] for run in runs)
    return bool(others) and all(other == first for other in others)


def _earlier_verdict(snapshot: Snapshot, baseline: Candidate, others: list[Candidate]) -> Verdict | None:
    runs = [seed.run for candidate in [baseline, *others] for seed in candidate.seeds]
    if any(run is None or run >= snapshot.made_by_first_release.runs for run in runs):
        return None
    return pooled_verdict(baseline.values, [other.values for other in others], snapshot.objective.mode)


def assess(snapshot: Snapshot) -> Confirmation | None:
    """None until the search has ended and every run for its present finalists is scored."""
    if not all(trial.ending for trial in snapshot.trials) or not (chosen := finalists(snapshot)):
        return None
    assessed = [_candidate(snapshot, trial) for trial in [snapshot.baseline, *chosen]]
    candidates = [candidate for candidate in assessed if candidate is not None]
    if len(candidates) < len(assessed):
        return None
    unclear = Confirmation(
        verdict="unclear",
        trial=None,
        difference=None,
        interval=None,
        fresh_noise=snapshot.scores_on_fresh_noise,
        candidates=candidates,
    )
    baseline = candidates[0]
    others = [candidate for candidate in candidates[1:] if candidate.mean is not None]
    if baseline.mean is None or not others:
        return unclear
    comparison = compare(baseline.values, [other.values for other in others], snapshot.objective.mode)
    best = others[comparison.finalist]
    has_no_spread = comparison.interval is None
    identical = has_no_spread or any(are_identical(runs_behind(snapshot, side)) for side in (baseline, best))
    verdict = "unclear" if identical else comparison.verdict
    earlier = _earlier_verdict(snapshot, baseline, others)
    return unclear.model_copy(
        update={
            "verdict": verdict,
            "trial": best.trial,
            "difference": comparison.difference,
            "interval": None if identical else comparison.interval,
            "identical_runs": identical,
            "earlier_verdict": None if earlier == verdict else earlier,
        }
    )


def is_pending(snapshot: Snapshot) -> bool:
    """Whether there are finalists, but no verdict yet."""
    return bool(finalists(snapshot)) and assess(snapshot) is None
