"""`result.json`: a search's outcome, worked out from its record."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from trainables import Objective
from tuner.analysis.confirmation import Confirmation, assess, is_pending, runs_behind
from tuner.analysis.ranking import Point, has_several_seeds, ranked_points
from tuner.record.model import FORMAT, Evaluation, Frozen, ScoreKey, Snapshot, State, Trial
from tuner.spec.model import Params


class Best(Frozen):
    trial: int
    params: Params
    value: float  # the mean over its seeds; unless `confirmed`, of their best evaluations, which is optimistic
    step: int
    confirmed: bool
    std: float | None
    seed: int  # of the run that `best/` comes from
    test: dict[str, float] | None


class BestCheckpoint(Frozen):
    """The evaluation that `best/` comes from."""

    metrics: dict[str, float]
    raw_value: float | None  # the objective without the weight average, on the same noise
    disqualification: str | None


class TrialResult(Frozen):
    number: int
    params: Params
    state: State
    reason: str | None
    value: float | None
    history: list[tuple[int, float]]


class PointResult(Frozen):
    """The trials that differ only in their seed."""

    trials: list[int]
    params: Params
    values: list[float]
    mean: float
    std: float | None
    complete: bool


class Result(Frozen):
    format: int = FORMAT
    name: str
    objective: Objective
    best: Best | None
    best_checkpoint: BestCheckpoint | None = None
    trials: list[TrialResult]
    points: list[PointResult] | None = None  # best first; only where the trials have several seeds
    confirmation: Confirmation | None


@dataclass(frozen=True)
class Winner:
    trial: Trial
    run: Trial  # whose checkpoint becomes `best/`: the trial itself, or its best confirmation run
    evaluation: Evaluation
    values: Sequence[float]  # one for each seed
    runs: Sequence[Trial]  # one for each value
    confirmed: bool

    @property
    def test_key(self) -> ScoreKey:
        return ScoreKey(self.evaluation.checkpoint, "test")


def _handed_over(snapshot: Snapshot, run: Trial) -> Evaluation:
    """The run's best evaluation. For a script it gets the checksums of the output, known only once the run ends."""
    peak = snapshot.peak(run)
    return peak.model_copy(update={"checksums": run.output.checksums}) if run.output else peak


def winner(snapshot: Snapshot) -> Winner | None:
    confirmation = assess(snapshot)
    candidates = [c for c in confirmation.candidates if c.mean is not None] if confirmation else []
    if candidates:
        candidate = min(candidates, key=lambda candidate: snapshot.cost(candidate.mean or 0))
        runs, values = runs_behind(snapshot, candidate), candidate.values
        run = runs[values.index(min(values, key=snapshot.cost))]
        return Winner(snapshot.trials[candidate.trial], run, _handed_over(snapshot, run), values, runs, confirmed=True)
    if not (points := ranked_points(snapshot)):
        return None
    point = points[0]
    evaluation = _handed_over(snapshot, point.best)
    return Winner(point.best, point.best, evaluation, point.values, point.runs, confirmed=False)


def protocol_suffix(objective: Objective) -> str:
    """The protocol in brackets, to print after the objective's name or value."""
    return f" ({objective.protocol})" if objective.protocol else ""


def is_finished(snapshot: Snapshot) -> bool:
    """Release 0.1.0 did not mark the end of the search trials, so there it is enough that all have ended."""
    is_from_first_release = bool(snapshot.trials) and snapshot.made_by_first_release.trials == len(snapshot.trials)
    is_closed = bool(snapshot.closed) or is_from_first_release
    return is_closed and all(trial.ending for trial in snapshot.trials) and not is_pending(snapshot)


def _best(snapshot: Snapshot, won: Winner) -> Best:
    test = snapshot.scores.get(won.test_key)
    return Best(
        trial=won.trial.number,
        params=won.trial.params,
        value=fmean(won.values),
        step=won.evaluation.step,
        confirmed=won.confirmed,
        std=stdev(won.values) if len(won.values) > 1 else None,
        seed=won.run.settings["seed"],
        test=(test.metrics or None) if test else None,
    )


def _best_checkpoint(snapshot: Snapshot, won: Winner) -> BestCheckpoint:
    test = snapshot.scores.get(won.test_key)
    return BestCheckpoint(
        metrics=won.evaluation.metrics,
        raw_value=test.raw_value if test else None,
        disqualification=won.evaluation.disqualification,
    )


def _trial(snapshot: Snapshot, trial: Trial) -> TrialResult:
    return TrialResult(
        number=trial.number,
        params=trial.params,
        state=trial.state,
        reason=trial.reason,
        value=snapshot.peak(trial).value if trial.has_result else None,
        history=[(evaluation.step, evaluation.value) for evaluation in trial.evaluations],
    )


def _point(point: Point) -> PointResult:
    return PointResult(
        trials=[trial.number for trial in point.trials],
        params=point.params,
        values=list(point.values),
        mean=point.mean,
        std=point.std,
        complete=point.is_complete,
    )


def summarise(snapshot: Snapshot) -> Result:
    won = winner(snapshot)
    return Result(
        name=snapshot.spec.name,
        objective=snapshot.objective,
        best=_best(snapshot, won) if won else None,
        best_checkpoint=_best_checkpoint(snapshot, won) if won else None,
        trials=[_trial(snapshot, trial) for trial in snapshot.trials],
        points=[_point(point) for point in ranked_points(snapshot)] if has_several_seeds(snapshot) else None,
        confirmation=assess(snapshot),
    )
