"""Kills a search at random moments, among other faults, then checks that nothing was lost, doubled or changed."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import optuna

from benchmarks.chaos_faults import FAULTS, KILLS, Target
from benchmarks.launch import await_success
from benchmarks.walk import WalkConfig
from tuner.analysis.result import winner
from tuner.record.folder import Folder
from tuner.record.model import Snapshot, Trial
from tuner.record.study import sqlite_uri
from tuner.views.mlflow import tracking


def _undisturbed(trial: Trial) -> list[tuple[int, float]]:
    """The curve that the trial's settings give without any fault."""
    settings = {key.removeprefix("args."): value for key, value in trial.settings.items()}
    walk, curve = WalkConfig(**{key: settings[key] for key in ("x", "y", "seed")}).build("cpu"), []
    for step in range(1, trial.step + 1):
        walk.train(1)
        curve.append((step, walk.evaluate()["distance"]))
    return curve


def disagreements(folder: Folder, earlier: list[Snapshot]) -> Iterator[str]:
    final, client = folder.read(), tracking.connect(folder)
    listed = json.loads(folder.result.read_text())["trials"]
    for name, trials in (("walk", final.trials), ("walk-confirmation", final.runs)):
        study = optuna.load_study(study_name=name, storage=sqlite_uri(folder.path / "study.db")).trials
        experiment = client.get_experiment_by_name(name)
        runs = client.search_runs([experiment.experiment_id], max_results=50_000) if experiment else []
        run_of = {run.data.tags["tuner.uid"]: run for run in runs}
        if not len(trials) == len(study) == len(runs):
            yield f"{name}: {len(study)} trials in the study, but {len(runs)} runs in MLflow"
            continue
        for trial, frozen in zip(trials, study, strict=True):
            run = run_of[trial.uid]
            curves = {
                "the study": sorted(frozen.intermediate_values.items()),
                "MLflow": sorted((m.step, m.value) for m in client.get_metric_history(run.info.run_id, "distance")),
            }
            states = {trial.state, run.data.tags["state"]}
            if name == "walk":
                curves["result.json"] = [tuple(item) for item in listed[trial.number]["history"]]
                states.add(listed[trial.number]["state"])
            expected = _undisturbed(trial)
            yield from (f"{trial.label}: differs in {at}" for at, curve in curves.items() if curve != expected)
            ran_to_end = trial.step == final.spec.steps and "Optuna" not in (trial.reason or "")
            if states != {"completed" if ran_to_end else "stopped"}:
                yield f"{trial.label}: is {states} at step {trial.step} ({trial.reason})"
    for trial in (trial for snapshot in earlier for trial in snapshot.everything):
        if not _has_kept(final.latest(trial), trial):
            yield f"{trial.label}: something recorded before a kill has changed"
    won = winner(final)
    assert won
    checkpoint = folder.best / str(won.evaluation.step) if final.spec.is_script else folder.best
    if json.loads((checkpoint / "gap.json").read_text()) != won.evaluation.metrics["gap"]:
        yield "best/ is not the winner's checkpoint"


def _has_kept(now: Trial, then: Trial) -> bool:
    evaluations = now.evaluations[: len(then.evaluations)]
    if now.reached:  # it went back, so the same values have other checkpoints and times
        return [item.value for item in evaluations] == [item.value for item in then.evaluations]
    ending = now.ending if then.ending else None
    return (now.uid, now.params, evaluations, ending) == (then.uid, then.params, then.evaluations, then.ending)


def torment(scratch: Path, kills: int, seed: int, is_script: bool = False) -> list[str]:
    """After each kill comes one of the other faults."""
    target = Target(scratch, seed, is_script)
    rounds = list(islice(zip(cycle(KILLS), cycle(FAULTS)), kills))
    try:
        for victim, fault in rounds:
            KILLS[victim](target)
            FAULTS[fault](target)
        if target.driver:
            FAULTS["SIGHUP"](target)
        trials = len(target.folder.read().trials) + 4
        target.set_trials(trials)
        await_success(target.start(), scratch)
        target.check_daemons()
    finally:
        if target.driver and target.driver.poll() is None:
            target.driver.kill()
    problems = [*target.problems, *disagreements(target.folder, target.earlier)]
    final = target.folder.read()
    if len(final.trials) != trials:
        problems.append(f"{len(final.trials)} trials ran, not {trials}")
    if "Traceback" in (scratch / "log").read_text():
        problems.append("a traceback reached the terminal")
    evaluations = sum(len(trial.evaluations) for trial in final.everything)
    went_back = sum(trial.reached > 0 for trial in final.everything)
    print(f"kills: {dict(Counter(victim for victim, _ in rounds))}")
    print(f"faults: {dict(Counter(fault for _, fault in rounds))}")
    print(f"{len(final.trials)} trials, {len(final.runs)} confirmation runs, {evaluations} evaluations")
    print(f"{went_back} went back to an earlier checkpoint")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--script", action="store_true", help="the same trainer, as a script that may resume itself")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        problems = torment(Path(scratch), arguments.kills, arguments.seed, arguments.script)
    print(*problems, f"{len(problems)} problems", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
