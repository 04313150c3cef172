"""The outcome in plain words, for the terminal and the report."""

import math
import textwrap
from typing import Any

from tuner.analysis.average import AverageShare, average_share
from tuner.analysis.confirmation import Candidate, Confirmation
from tuner.analysis.ranking import Point
from tuner.analysis.result import Best, BestCheckpoint, Result, Winner, protocol_suffix, summarise, winner
from tuner.record.model import Snapshot, Trial
from tuner.spec.model import Params, Spec
from tuner.support.redact import redact

_SHOWN_METRICS = ("memorised", "kid", "precision", "recall")
_MOST_NOTES = 10


def number(value: Any, digits: int = 4) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def spread(mean: float, std: float | None) -> str:
    return number(mean) if std is None else f"{number(mean)} ± {std:.2g}"


def point_mean(point: Point | None) -> str:
    if point is None:
        return "–"
    return spread(point.mean, point.std) + ("" if point.is_complete else " (incomplete)")


def settings(params: Params) -> str:
    return ", ".join(f"{key}={number(value)}" for key, value in params.items())


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit that suits a duration: its name, and its length in seconds."""
    for name, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return name, length
    return "s", 1


def duration(seconds: float) -> str:
    unit, size = time_unit(seconds)
    return f"{seconds / size:.0f} {unit}"


def size(count: float) -> str:
    """A number of bytes, in MB or GB."""
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def one_line(text: str) -> str:
    """Without line breaks and control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def brief(reason: str) -> str:
    """The reason as one short sentence. A CUDA error is a whole paragraph, and the trial's log has all of it."""
    short = textwrap.shorten(redact(reason), 200, placeholder=" …")
    return short if short.endswith((".", "…")) else f"{short}."


def who(trial: int) -> str:
    return f"trial {trial}" if trial else "the baseline"


def budget(spec: Spec) -> str:
    given = []
    if spec.max_hours:
        given.append(f"max_hours ({spec.max_hours:g})")
    if spec.total_steps:
        given.append(f"total_steps ({spec.total_steps:,})")
    return " and ".join(given)


def extent(spec: Spec, trials: int | None, runs: int) -> str:
    """What a search may cost at most."""
    if spec.has_budget:
        count = f"Up to {counted(trials, 'trial')}" if trials else "Trials"
        confirming = f", and {counted(runs, 'confirmation run')}" if runs else ""
        return f"{count} of {spec.steps:,} steps{confirming}, all within {budget(spec)}."
    assert trials
    search, confirm = trials * spec.steps, runs * spec.steps
    extra = f": {search:,} for the search and {confirm:,} for the confirmation" if confirm else ""
    return f"{trials} × {spec.steps:,} steps. At most {search + confirm:,} steps in all{extra}."


def too_few_hours(spec: Spec, needed: float) -> str:
    return (
        f"max_hours: {spec.max_hours:g} is too small for {spec.least_work()[1]}. At the measured pace, it needs at "
        f"least {needed:g}. Raise it. Nothing is lost."
    )


def limits(snapshot: Snapshot, possible_trials: int | None) -> list[str]:
    """What ended a search, unless it was `trials`."""
    spec, count = snapshot.spec, len(snapshot.trials)
    lines = []
    if possible_trials == count and count < (spec.trials or math.inf):
        lines.append(f"The space is used up: every point has been tried, in {counted(count, 'trial')}.")
    if snapshot.baseline.state == "completed" and 1 < snapshot.baseline.step < spec.steps:
        printed = snapshot.baseline.step
        lines.append(
            f"A run prints {printed} values. With steps: {printed} for the same training, ASHA would save more."
        )
    if spec.has_budget:
        steps = sum(map(snapshot.steps_spent, snapshot.everything))
        lines.append(f"The search has used {snapshot.hours:.3g} hours and {steps:,} steps, of {budget(spec)}.")
        if any(not trial.ending for trial in snapshot.everything):
            lines.append("The budget ran out before the end. Raise it, and the same command finishes the search.")
        elif possible_trials != count:
            beyond = " by more than the cost of confirming a new finalist" if spec.confirm else ""
            lines.append(f"To continue the search, raise the budget{beyond}, and run the same command.")
    return lines


def headline(result: Result) -> str:
    best, objective = result.best, result.objective
    if best is None:
        return "No trial has given a result."
    protocol = protocol_suffix(objective)
    if best.std is None:
        return f"Best: {who(best.trial)}, {objective.name} {number(best.value)} at step {best.step}{protocol}"
    if best.confirmed and result.confirmation:
        values = next(item.values for item in result.confirmation.candidates if item.trial == best.trial)
    else:
        values = result.points[0].values if result.points else []
    are_all_new = best.confirmed and best.trial != 0  # the baseline's seeds may include its run in the search
    seeds = f"{len(values)} new seeds" if are_all_new else f"{len(values)} seeds"
    return f"Best: {who(best.trial)}, {objective.name} {spread(best.value, best.std)} over {seeds}{protocol}"


def _verdict(confirmation: Confirmation, name: str) -> str:
    if confirmation.identical_runs:
        return (
            "Unclear: different seeds gave identical runs, so they prove nothing. Either the trainer ignores its seed, "
            f"or {name} is too coarse to tell runs apart. Difference in {name}: {confirmation.difference:+.3g}."
        )
    if confirmation.interval is None:
        lacking = "the baseline" if confirmation.candidates[0].mean is None else "every finalist"
        return f"Unclear: no comparison can be made, as {lacking} has a seed that gave no value."
    finalist = f"trial {confirmation.trial}"
    sentence = {
        "better": f"Better: {finalist} beats the baseline.",
        "worse": f"Worse: even the best finalist, {finalist}, loses to the baseline.",
        "unclear": f"Unclear: the gap between {finalist} and the baseline could be luck. More seeds could settle it.",
    }[confirmation.verdict]
    low, high = confirmation.interval
    return f"{sentence} Difference in {name}: {confirmation.difference:+.3g}, 95% interval {low:+.3g} to {high:+.3g}."


def _mishaps(candidate: Candidate) -> list[str]:
    lines = []
    for seed in candidate.seeds:
        if seed.reason:
            what = "could not be scored" if seed.state == "completed" else seed.state
            effect = "it has no value, so no mean is given" if seed.value is None else "its value counts"
            lines.append(f"Seed {seed.seed} of {who(candidate.trial)} {what} ({seed.reason}); {effect}.")
    return lines


def _checkpoint_findings(checkpoint: BestCheckpoint, name: str) -> list[str]:
    lines = []
    if checkpoint.disqualification:
        lines.append(
            f"The best checkpoint wins only because every other is disqualified too: {checkpoint.disqualification}."
        )
    if shown := {key: checkpoint.metrics[key] for key in _SHOWN_METRICS if key in checkpoint.metrics}:
        lines.append(f"The best checkpoint has {settings(shown)}.")
    if checkpoint.raw_value is not None:
        averaged, raw = number(checkpoint.metrics[name]), number(checkpoint.raw_value)
        lines.append(f"Its {name} is {averaged} with the weight average, and {raw} without it.")
    return lines


def _average_finding(share: AverageShare) -> str:
    basis = "in this one checkpoint"
    if share.interval:
        basis = "95% interval {:.3g} to {:.3g}".format(*share.interval)
    line = f"Of the lead of {share.lead:.3g} over the baseline, the weight average gives {share.from_average:.3g}"
    return f"{line} ({basis}), or {share.from_average / share.lead:.0%}." if share.lead > 0 else f"{line} ({basis})."


def _script_findings(snapshot: Snapshot, won: Winner) -> list[str]:
    run, peak, name = won.run, won.evaluation, snapshot.objective.name
    if run.output and not run.output.checksums:
        return ["best/ is empty: the script wrote nothing to {output}. Pass {output} as the folder that it saves to."]
    last = run.evaluations[-1]
    line = f"best/ is the {{output}} of {run.label} as the script left it, after step {last.step}."
    if last.step != peak.step:
        line += f" At that step {name} was {number(last.value)}. Its best, {number(peak.value)}, came at step "
        line += f"{peak.step}: those weights are there only if the script kept them."
    return [line]


def _confirmation_findings(spec: Spec, result: Result, confirmation: Confirmation) -> list[str]:
    lines = [_verdict(confirmation, result.objective.name)]
    if confirmation.earlier_verdict:
        lines.append(
            f"The verdict has changed from {confirmation.earlier_verdict} to {confirmation.verdict}. The runs are "
            "the same, but release 0.1.0 assumed that all candidates vary equally between seeds."
        )
    for candidate in confirmation.candidates:
        lines += _mishaps(candidate)
    for candidate in confirmation.candidates:
        is_baseline_or_best = result.best and candidate.trial in (0, result.best.trial)
        if is_baseline_or_best and (also := candidate.also):
            lines.append(f"Scored again, {who(candidate.trial)}: {spread(also.mean, also.std)} ({also.protocol})")
    if spec.is_script:
        lines.append("Each run counts by the best value that it printed, so all values are slightly optimistic.")
    elif not confirmation.fresh_noise:
        lines.append("The runs were scored without rescore(), so each value is optimistic: it is the run's best one.")
    return lines


def _unconfirmed_finding(spec: Spec, best: Best, trials: int) -> str:
    picked = "evaluations" if best.std is None else "means"
    line = f"This value is optimistic: it is the best of many noisy {picked}."
    if trials <= 1:
        return line
    if spec.confirm:
        return f"{line} It has not been confirmed on new seeds."
    return f"{line} Add `confirm` to the spec to test it on new seeds."


def findings(snapshot: Snapshot) -> list[str]:
    """The lines after the headline, starting with the verdict."""
    spec, result = snapshot.spec, summarise(snapshot)
    best, lines = result.best, []
    if result.confirmation:
        lines += _confirmation_findings(spec, result, result.confirmation)
    if best and not best.confirmed:
        lines.append(_unconfirmed_finding(spec, best, len(result.trials)))
    if result.best_checkpoint:
        lines += _checkpoint_findings(result.best_checkpoint, result.objective.name)
    if share := average_share(result):
        lines.append(_average_finding(share))
    if best and best.test:
        lines.append(f"On held-out data, never used for choosing: {settings(best.test)}")
    if spec.is_script and (won := winner(snapshot)):
        lines += _script_findings(snapshot, won)
    return lines


def failure(trial: Trial) -> str:
    traceback = trial.ending.traceback if trial.ending else None
    return f"{trial.label} {trial.state}: {trial.reason}\n{traceback or ''}".rstrip()


def troubles(snapshot: Snapshot) -> list[str]:
    """Lines about failed and diverged runs, the trainer's notes, and accepted changes to its code."""
    lines = []
    for noun, group in (("trial", snapshot.trials), ("confirmation run", snapshot.runs)):
        states = [trial.state for trial in group]
        failed, diverged = states.count("failed"), states.count("diverged")
        if failed:
            lines.append(f"{failed} of {counted(len(group), noun)} failed. The errors are under logs/.")
        if diverged:
            lines.append(f"{diverged} of {counted(len(group), noun)} diverged.")
    notes = dict.fromkeys(note for run in snapshot.everything for item in run.evaluations for note in item.notes)
    lines += list(notes)[:_MOST_NOTES]
    for change in snapshot.header.code_changes:
        lines.append(
            f"The trainer's code was changed ({', '.join(change.files)}) after {counted(change.trials, 'trial')} had "
            "started, and accepted with --accept-changes. Results from before and after may not be comparable."
        )
    return lines
