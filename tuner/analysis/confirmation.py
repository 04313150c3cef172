"""What a confirmation consists of, and what it shows."""

from itertools import count, islice
from statistics import fmean, stdev

from tuner.analysis.verdict import Verdict, compare
from tuner.record.model import Frozen, Score, ScoreKey, Snapshot, State, Trial
from tuner.spec.model import Params
from tuner.spec.plan import identity


class Summary(Frozen):
    mean: float
    std: float
    protocol: str | None


class SeedResult(Frozen):
    run: int
    seed: int
    state: State
    reason: str | None
    step: int | None
    value: float | None
    also: float | None


class Candidate(Frozen):
    """The baseline or a finalist. It has a mean only if every one of its seeds has a value."""

    trial: int
    params: Params
    mean: float | None
    std: float | None
    also: Summary | None
    seeds: list[SeedResult]


class Confirmation(Frozen):
    verdict: Verdict
    trial: int | None
    difference: float | None
    interval: tuple[float, float] | None
    fresh_noise: bool
    candidates: list[Candidate]  # the baseline first


def finalists(snapshot: Snapshot) -> list[Trial]:
    """The best finished trials whose settings differ, from each other and the baseline's, in more than the seed."""
    if not snapshot.spec.confirm or not snapshot.trials:
        return []
    chosen: dict[str, Trial] = {}
    finished = [trial for trial in snapshot.ranking() if trial.ending and snapshot.is_eligible(trial)]
    for trial in [snapshot.baseline, *finished]:
        chosen.setdefault(identity(trial.settings | dict.fromkeys(["seed", *trial.inactive])), trial)
        if len(chosen) > snapshot.spec.confirm.finalists:
            break
    return list(chosen.values())[1:]


def runs_of(snapshot: Snapshot, trial: Trial) -> dict[int, Trial | None]:
    """A candidate's runs by seed. No two candidates share a seed, since Dunnett's test needs independent groups."""
    used = {other.settings.get("seed") for other in snapshot.trials}
    seeds = (seed for seed in count(snapshot.spec.seed + 1000 * (trial.number + 1)) if seed not in used)
    runs = {run.params.get("seed"): run for run in snapshot.runs if run.repeats == trial.number}
    return {seed: runs.get(seed) for seed in islice(seeds, snapshot.spec.confirm.seeds if snapshot.spec.confirm else 0)}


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
        seeds.append(
            SeedResult(
                run=run.number,
                seed=seed,
                state=run.state,
                reason=(peak and peak.disqualification) or run.reason or rescored.error or also.error,
                step=peak.step if peak else None,
                value=rescored.value,
                also=also.value,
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


def _values(candidate: Candidate) -> list[float]:
    return [seed.value for seed in candidate.seeds if seed.value is not None]


def assess(snapshot: Snapshot) -> Confirmation | None:
    """None until the search has ended and every run for its present finalists is scored."""
    if not all(trial.ending for trial in snapshot.trials) or not (chosen := finalists(snapshot)):
        return None
    candidates = [found for trial in [snapshot.baseline, *chosen] if (found := _candidate(snapshot, trial))]
    if len(candidates) <= len(chosen):
        return None
    measured = [score for score in snapshot.scores.values() if score.value is not None]
    unclear = Confirmation(
        verdict="unclear",
        trial=None,
        difference=None,
        interval=None,
        fresh_noise=all(score.fresh_noise for score in measured),
        candidates=candidates,
    )
    whole = [candidate for candidate in candidates[1:] if candidate.mean is not None]
    if candidates[0].mean is None or not whole:
        return unclear
    index, difference, interval, verdict = compare(
        _values(candidates[0]), [_values(candidate) for candidate in whole], snapshot.objective.mode
    )
    return unclear.model_copy(
        update={"verdict": verdict, "trial": whole[index].trial, "difference": difference, "interval": interval}
    )
