"""Progress and the closing table. On a terminal the progress is one live line; in a log it is a line now and then."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from tuner.analysis.ranking import has_several_seeds, ranked_points, table_rows
from tuner.analysis.result import is_finished, protocol_suffix, summarise, winner
from tuner.policy import asha
from tuner.policy.forecast import Forecast, confirmation_runs
from tuner.record.folder import Command, Folder
from tuner.record.model import Snapshot, Trial
from tuner.spec.model import Params, Spec
from tuner.support.command import spelt
from tuner.support.files import nearby
from tuner.support.redact import redact
from tuner.views import comparison, words

_LIVE_SECONDS, _LOG_SECONDS = 0.2, 30  # between two updates of the progress
_TABLE_ROWS = 40
_LEADERS = _FAILURES = 5
_STYLES = {"completed": "green", "stopped": "dim", "diverged": "yellow", "failed": "red", "unfinished": "cyan"}


def _plain(text: str, style: str = "") -> Text:
    """Text that may come from a user: without secrets and control characters, and never read as markup."""
    return Text(words.one_line(redact(text)), style)


def _has_result(snapshot: Snapshot) -> bool:
    return any(trial.has_result for trial in snapshot.trials)


def _status(snapshot: Snapshot, forecast: Forecast) -> str:
    count = len(snapshot.trials)
    parts = [f"{count}/{forecast.trials} trials" if forecast.trials else words.counted(count, "trial")]
    begun = [trial for trial in snapshot.trials if trial.step and not trial.ending]
    if paused := sum(trial.key not in forecast.running for trial in begun):
        parts[0] += f", {paused} paused"
    if snapshot.runs:
        planned = max(len(snapshot.runs), confirmation_runs(snapshot))
        parts.append(f"{sum(run.ending is not None for run in snapshot.runs)}/{planned} confirmation runs")
    if running := [trial for trial in snapshot.everything if trial.key in forecast.running]:
        shown = ", ".join(f"{trial.label} at step {trial.step}" for trial in running[:2])
        parts.append(shown + (f" and {len(running) - 2} more" if len(running) > 2 else ""))
    if points := ranked_points(snapshot):
        parts.append(f"best so far {words.spread(points[0].mean, points[0].std)} (trial {points[0].best.number})")
    if forecast.seconds_left is not None:
        parts.append(f"about {words.duration(forecast.seconds_left)} left")
    return " | ".join(parts)


def _asha_plan(spec: Spec) -> str:
    rungs = ", ".join(map(str, asha.rungs(spec)))
    if not rungs:
        return "ASHA has no rung in the first half of the run, so it stops no trial."
    action = "may stop a trial" if spec.is_script else "pauses and compares trials"
    return f"ASHA {action} at step {rungs}."


class Terminal:
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, transient=True, auto_refresh=False)
        self._announced: set[tuple[str, float]] = set()  # a trial may end again after another try
        self._noted: set[str] = set()
        self._shown: Snapshot | None = None
        self._shown_at = -math.inf

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def say(self, line: str, style: str = "") -> None:
        self._console.print(_plain(line, style), soft_wrap=True)

    def introduce(self, snapshot: Snapshot, forecast: Forecast, auto: Params) -> None:
        spec, objective = snapshot.spec, snapshot.objective
        self._announced = {(trial.key, trial.ending.time) for trial in snapshot.everything if trial.ending}
        goal = "minimise" if objective.mode == "min" else "maximise"
        self.say(f"Objective: {goal} {objective.name}{protocol_suffix(objective)}")
        self.say(words.extent(spec, forecast.trials, confirmation_runs(snapshot)))
        if spec.workers > 1:
            each = "one GPU" if spec.resources.gpus else words.counted(spec.resources.threads, "thread")
            self.say(f"A trial trains in {spec.workers} processes, each with {each}.")
        if spec.asha:
            self.say(_asha_plan(spec))
        for lesson in snapshot.header.lessons:
            self.say(f"Learning from {words.counted(len(lesson.curves), 'trial')} of {lesson.folder}.")
        if auto:
            self.say(f"In this search, auto means {words.settings(auto)}.")
        if snapshot.has_evaluations:
            self.say(f"Continuing: {sum(trial.ending is not None for trial in snapshot.trials)} trials have ended.")

    def update(self, snapshot: Snapshot, forecast: Callable[[], Forecast]) -> None:
        if snapshot is self._shown or not snapshot.trials:
            return
        for trial in snapshot.everything:
            for note in trial.evaluations[-1].notes if trial.evaluations else ():
                if note not in self._noted:
                    self._noted.add(note)
                    self.say(note, "yellow")
            if trial.ending and (trial.key, trial.ending.time) not in self._announced:
                self._announced.add((trial.key, trial.ending.time))
                self._announce(snapshot, trial)
        had_result = self._shown is not None and _has_result(self._shown)
        is_first_result = not had_result and _has_result(snapshot)
        self._shown = snapshot
        pause = _LIVE_SECONDS if self._live.is_started else _LOG_SECONDS
        if is_first_result or time.monotonic() - self._shown_at >= pause:
            self._shown_at = time.monotonic()
            status = _status(snapshot, forecast())
            if self._live.is_started:
                self._live.update(_plain(status, "bold"), refresh=True)
            else:
                self.say(status)

    def _announce(self, snapshot: Snapshot, trial: Trial) -> None:
        line = f"{trial.label} {trial.state}"
        if trial.has_result:
            line += f", {snapshot.objective.name} {words.number(snapshot.peak(trial).value)}"
        self.say(f"{line}: {trial.reason}" if trial.reason else line, _STYLES[trial.state])

    def _print(self, table: Table) -> None:
        if not self._console.is_terminal:
            self._console.width = 200
        self._console.print(table)

    def show(self, table: comparison.Table) -> None:
        self.say(table.caption)
        drawn = Table(box=box.SIMPLE_HEAD)
        for title in table.header:
            drawn.add_column(_plain(title), overflow="fold")
        for row in table.rows:
            drawn.add_row(*map(_plain, row))
        self._print(drawn)

    def _table(self, snapshot: Snapshot, most: int) -> Table:
        keys = list(dict.fromkeys(key for trial in snapshot.trials for key in trial.params))
        rows = table_rows(snapshot)
        shown = [(trial, point) for rank, (trial, point) in enumerate(rows) if rank < most or trial.role == "baseline"]
        caption = f"{len(shown)} of {len(rows)} trials" if len(shown) < len(rows) else None
        table = Table(box=box.SIMPLE_HEAD, padding=0, caption=caption)
        mean_column = ["mean over seeds"] if has_several_seeds(snapshot) else []
        for name in ["trial", *mean_column, snapshot.objective.name, *keys, "steps", "state"]:
            table.add_column(_plain(f"{name} "), overflow="fold")
        for trial, point in shown:
            value = snapshot.peak(trial).value if trial.has_result else "-"
            mean = [words.point_mean(point)] if mean_column else []
            cells = [trial.number or "0 base", *mean, value, *map(trial.shown, keys), trial.step]
            table.add_row(*(_plain(words.number(cell)) for cell in cells), _plain(trial.state, _STYLES[trial.state]))
        return table

    def status(self, snapshot: Snapshot, forecast: Forecast | None, is_running: bool) -> None:
        """`forecast` is the latest one from the command that is running, or that ran last."""
        is_over = not is_running and is_finished(snapshot)
        if is_running:
            state = "running" if forecast else "starting"
        else:
            state = "finished" if is_over else "not running, and not finished. Run its command again to continue it"
        self.say(f"{snapshot.spec.name}: {state}", "bold")
        if forecast is None or is_over:
            forecast = Forecast(None if is_over else snapshot.spec.trials, frozenset(), None)
        elif not is_running:
            forecast = replace(forecast, running=frozenset())
        self.say(f"{_status(snapshot, forecast)} | {words.duration(snapshot.hours * 3600)} spent")
        if _has_result(snapshot):
            self._print(self._table(snapshot, _LEADERS))
        if is_over:
            for line in [words.headline(summarise(snapshot)), *words.findings(snapshot)]:
                self.say(line)
        for line in words.troubles(snapshot):
            self.say(line, "yellow")
        broken = [trial for trial in snapshot.everything if trial.state in ("failed", "diverged")]
        for trial in sorted(broken, key=lambda trial: (trial.state == "failed", trial.time))[-_FAILURES:]:
            self.say(f"{trial.label} {trial.state}: {words.brief(trial.reason or '')}", _STYLES[trial.state])

    def conclude(self, snapshot: Snapshot, notes: list[str], retries: int, avoided: int) -> None:
        result = summarise(snapshot)
        self._print(self._table(snapshot, _TABLE_ROWS))
        for line in notes:
            self.say(line)
        self.say(words.headline(result), "bold")
        if result.best and result.best.params:
            self.say(f"  {words.settings(result.best.params)}")
        for line in words.findings(snapshot):
            self.say(line)
        won = winner(snapshot)
        tested = snapshot.scores.get(won.test_key) if won else None
        if tested and tested.error:
            self.say(f"The best checkpoint could not be loaded and tested: {tested.error}", "red")
        for line in words.troubles(snapshot):
            self.say(line, "yellow")
        if retries:
            self.say(f"{words.counted(retries, 'failed attempt')} led to a retry in a fresh worker.", "yellow")
        if avoided:
            self.say(f"Avoided as broken: {words.counted(avoided, 'slot')}.", "yellow")

    def point_to_results(self, snapshot: Snapshot, folder: Folder, command: Command, mlflow_link: str | None) -> None:
        place = nearby(folder.path)
        self.say("")
        self.say(f"Results:  {place}/result.json, trials.csv" + (", best/ and best.yaml" if winner(snapshot) else ""))
        if command == "run":
            self.say(f"Report:   {place}/report.html")
            self.say(f"MLflow:   {mlflow_link or spelt('ui', str(place))}")
        else:
            self.say(f"Report:   {spelt('report', str(place))}")
