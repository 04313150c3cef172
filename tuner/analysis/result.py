"""`result.json`: a search's outcome, worked out from its record."""

from dataclasses import dataclass

from trainables import Objective
from tuner.analysis.confirmation import Candidate, Confirmation, assess
from tuner.record.model import FORMAT, Evaluation, Frozen, ScoreKey, Snapshot, State, Trial
from tuner.spec.model import Params


class Best(Frozen):
    trial: int
    params: Params
    value: float  # the confirmed mean if `confirmed`; otherwise the best evaluation, which is optimistic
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


class Result(Frozen):
    format: int = FORMAT
    name: str
    objective: Objective
    best: Best | None
    best_checkpoint: BestCheckpoint | None = None
    trials: list[TrialResult]
    confirmation: Confirmation | None


@dataclass(frozen=True)
class Winner:
    trial: Trial
    run: Trial  # whose checkpoint is handed over: the trial itself, or its best confirmation run
    evaluation: Evaluation
    candidate: Candidate | None

    @property
    def test_key(self) -> ScoreKey:
        return ScoreKey(self.evaluation.checkpoint, "test")


def winner(snapshot: Snapshot) -> Winner | None:
    confirmation = assess(snapshot)
    candidates = [c for c in confirmation.candidates if c.mean is not None] if confirmation else []
    if candidates:
        candidate = min(candidates, key=lambda candidate: snapshot.cost(candidate.mean or 0))
        run = snapshot.runs[min(candidate.seeds, key=lambda seed: snapshot.cost(seed.value or 0)).run]
        return Winner(snapshot.trials[candidate.trial], run, snapshot.peak(run), candidate)
    ranking = snapshot.ranking()
    return Winner(ranking[0], ranking[0], snapshot.peak(ranking[0]), None) if ranking else None


def _best(snapshot: Snapshot, won: Winner) -> Best:
    test = snapshot.scores.get(won.test_key)
    mean = won.candidate.mean if won.candidate else None
    return Best(
        trial=won.trial.number,
        params=won.trial.params,
        value=won.evaluation.value if mean is None else mean,
        step=won.evaluation.step,
        confirmed=mean is not None,
        std=won.candidate.std if won.candidate else None,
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


def summarise(snapshot: Snapshot) -> Result:
    won = winner(snapshot)
    return Result(
        name=snapshot.spec.name,
        objective=snapshot.objective,
        best=_best(snapshot, won) if won else None,
        best_checkpoint=_best_checkpoint(snapshot, won) if won else None,
        trials=[
            TrialResult(
                number=trial.number,
                params=trial.params,
                state=trial.state,
                reason=trial.reason,
                value=snapshot.peak(trial).value if trial.has_result else None,
                history=[(evaluation.step, evaluation.value) for evaluation in trial.evaluations],
            )
            for trial in snapshot.trials
        ],
        confirmation=assess(snapshot),
    )
