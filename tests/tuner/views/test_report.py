import html
import json
import os
import random
import re
import shlex

import pytest

from benchmarks.views import made_up
from tests.support.harness import MARKUP as SCRIPT
from trainables import Objective
from tuner.analysis.equal_steps import sections
from tuner.errors import RunFailed
from tuner.record.store import FolderStore
from tuner.spec.space import Range, from_unit
from tuner.views.report import charts, setting_charts
from tuner.views.report.page import render


@pytest.fixture
def look(lab, command, open_page):
    """Rebuilds the report with the command, and opens it."""

    def look():
        command("report", lab.output)
        return open_page(lab.output / "report.html")

    return look


@pytest.fixture
def read(lab, command):
    def read():
        command("report", lab.output)
        return html.unescape((lab.output / "report.html").read_text().partition("<script>")[0])

    return read


def test_charts_are_drawn_offline_and_users_text_stays_text(lab, look):
    search = {"x": {"low": 0, "high": 1}, "y": {"low": 0, "high": 1}, "message": [SCRIPT, "plain"]}
    include = [{"fault": fault, "message": SCRIPT, "x": 0.3} for fault in ("diverge", "raise")]
    config = {"fault_at": 10, "noise": 0.001}
    lab.write(name=SCRIPT, search=search, include=include, config=config, trials=14, confirm={"seeds": 2})
    lab.drive("asha.grace_steps=20")  # so that the faults come before a pause
    page = look()
    titles = page.locator("figure:has(.chart) figcaption").all_inner_texts()
    assert {"Raw", "Mean of the last 5 evaluations", "x", "y", "message", "loss"} < set(titles)
    assert any("×" in title for title in titles)
    assert page.locator(".effects tr").count() == 3
    assert page.locator("h1").inner_text() == SCRIPT
    assert f"RuntimeError: {SCRIPT}" in page.locator("#trials").inner_text()
    assert SCRIPT in page.locator(".xtick").all_text_contents()
    assert page.evaluate("window.hacked") is None
    assert "Better: trial" in page.locator("#verdict").inner_text()
    assert page.locator("#trials tr").count() == 15


def test_a_running_search_has_a_report(lab, look):
    lab.drive(intervals=2)
    with lab.open():
        assert "not finished" in look().locator("body").inner_text()


def test_a_search_of_only_failures_has_a_report(lab, look):
    with pytest.raises(RunFailed):
        lab.drive("config.fault=raise")
    assert look().locator("#verdict").inner_text() == "No trial has given a result."


def test_a_grid_has_one_curve_for_each_value_with_the_mean_and_the_spread_of_its_seeds(lab):
    lab.write(
        sampler="grid", seed=[0, 1], search={"x": [0.9, 0.1]}, include=[{"y": 0.3}], config={"noise": 0.01}, steps=10
    )
    snapshot = lab.drive()
    traces = {trace.name: trace.y for trace in charts.curves(snapshot, best=None).data}
    names = {"x=0.9 (mean of 2)", "x=0.1 (mean of 2)", "y=0.3 (mean of 2)"}
    assert traces.keys() == names | {f"{name}: band" for name in names}
    values = [trial.evaluations[0].value for trial in snapshot.trials if trial.params["x"] == 0.1]
    mean, std = sum(values) / 2, abs(values[0] - values[1]) / 2**0.5
    assert traces["x=0.1 (mean of 2)"] == pytest.approx([mean])
    assert traces["x=0.1 (mean of 2): band"] == pytest.approx([mean - std, mean + std])


def test_an_included_point_keeps_its_colour_and_is_not_drawn_as_a_value_of_the_grid(lab, look):
    lab.write(sampler="grid", search={"x": [0.9, 0.1]}, include=[{"y": 0.3}], config={"x": 0.9, "y": 0.7}, steps=10)
    snapshot = lab.drive()
    figure = setting_charts.setting(snapshot, None, sections(snapshot)[0], "x", None)
    assert sorted(x for trace in figure.data for x in trace.x) == ["0.1", "0.9"]
    curves, metric = charts.curves(snapshot, None), charts.metric(snapshot, None, "score")
    assert [(t.name, t.line.color) for t in metric.data] == [(t.name, t.line.color) for t in curves.data]
    rows = look().locator("table").last.locator("tr").all_inner_texts()[1:]
    assert sorted(row.split("\t")[2:4] for row in rows) == [["0.1", "0.7"], ["0.9", "0.3"], ["0.9", "0.7"]]


def test_points_that_share_an_included_value_are_not_averaged(lab):
    lab.write(sampler="grid", search={"x": [0.5, 0.1]}, include=[{"y": 0.3}, {"y": 0.3, "x": 0.2}], config={"x": 0.5})
    names = {trace.name for trace in charts.curves(lab.drive(), best=None).data}
    assert names == {"x=0.5", "x=0.1", "y=0.3", "x=0.2, y=0.3"}


def test_the_trainer_chooses_the_two_settings_on_the_plane(lab, monkeypatch):
    monkeypatch.setattr("toy.ToyConfig.plotted_together", ("noise", "y"))
    lab.write(search={key: {"low": 0, "high": 1} for key in ("x", "y", "noise")}, trials=3, steps=10)
    assert "<figcaption>noise × y, at step 10<" in render(lab.drive(), FolderStore(lab.output), lab.output)


def test_smoothing_takes_the_last_five():
    assert charts.smooth([6, 0, 0, 0, 0, 10], 5) == [6, 3, 2, 1.5, 1.2, 2]


def test_the_report_names_the_setting_that_matters_and_draws_trials_at_one_step(lab, read):
    search = {"x": {"low": 0, "high": 1}, "follows": {"low": 0, "high": 1}}
    lab.write(search=search, trials=20, config={"noise": 0.003, "follows": 0.5})
    snapshot, page = lab.drive(), read()
    findings = dict(re.findall(r'<tr><td>(x|follows)</td><td class="reason">(.*?)[:;]', page))
    assert findings == {"x": "matters", "follows": "no measurable effect"}
    assert "At step 10 of 60: 20 trials" in page and "a stopped trial has no final rank" in page
    figure = json.loads(re.search(r'>follows</figcaption>.*?json">(.*?)</script>', page, re.DOTALL)[1])
    drawn = [y for trace in figure["data"] if trace["mode"] == "markers" for y in trace["y"]]
    assert sorted(drawn) == sorted(trial.evaluations[0].value for trial in snapshot.trials)


@pytest.mark.parametrize(("low", "high", "end"), [(0.4, 1, "lower"), (-10, -9, "upper")])
def test_a_best_value_on_the_edge_gets_a_hint(lab, read, low, high, end):
    lab.write(search={"x": {"low": low, "high": high}}, trials=14, steps=10, config={"x": (low + high) / 2})
    lab.drive()
    assert f"{end} edge of its range" in read()


def test_an_edge_that_the_trainer_does_not_allow_to_widen_gets_no_hint(lab, read, monkeypatch):
    monkeypatch.setattr("toy.expected", lambda config, step: config.x)
    lab.write(search={"x": {"low": -10, "high": -9}}, trials=14, steps=10, config={"x": -9.5})
    assert lab.drive().header.hard_edges == (("x", "lower"),)
    assert "edge of its range" not in read()
    lab.drive("search.x.low=-9.99")
    assert "lower edge of its range" in read()


def test_the_hint_for_a_leader_that_still_improves_is_a_command_that_works(lab, read):
    lab.output = lab.path / "my runs" / "toy: #1"
    lab.write(trials=3, config={"x": 0.2, "y": 0.3})
    lab.drive()
    python, *arguments = shlex.split(re.search("still improving.*?<code>(.*?)</code>", read())[1])
    lab.python(*arguments, XDG_STATE_HOME=os.environ["XDG_STATE_HOME"])
    longer = json.loads((lab.path / "my runs/toy: #1-longer/result.json").read_text())
    assert (python, longer["best"]["step"], longer["best"]["value"]) == ("python", 120, pytest.approx(1 / 120))


def test_a_large_search_draws_under_twice_the_points_of_a_small_one_and_keeps_each_best_value():
    def points(trials):
        snapshot = made_up(trials, 300)
        drawn = [y for trace in charts.curves(snapshot, 1).data for y in trace.y if y is not None]
        assert {snapshot.peak(trial).value for trial in snapshot.trials} <= set(drawn)
        return len(drawn)

    assert points(160) < 2 * points(16)


SPACES = [
    Range(low=0.0, high=1.0),
    Range(low=1e-9, high=1e3, log=True),
    Range(low=1, high=3),
    Range(low=0.0, high=1.0, step=0.25),
    [0.9, 0.99, 0.999],
    [None, "a", 1, True, [1, 2], {"b": 1}],
    [7],
]
VALUES = [
    lambda rng: rng.gauss(0, 1),
    lambda rng: rng.choice([0.0, 1.0]),
    lambda rng: float(rng.random() < 0.05),
    lambda rng: 1 + rng.random() * 1e-15,
    lambda rng: 10 ** rng.uniform(-150, 150),
    lambda rng: -(10 ** rng.uniform(-3, 30)),
]


def odd_search(rng):
    """Any mix of spaces, values, lengths, states and seeds, with settings that are lacking or outside the space."""
    snapshot, value = made_up(rng.choice([2, 9, 30]), 5), rng.choice(VALUES)
    space = {f"x{index}": rng.choice(SPACES) for index in range(rng.randint(1, 3))}
    sampler = "grid" if all(isinstance(item, list) for item in space.values()) else "random"

    def odd(trial):
        params = {k: rng.choice(d) if isinstance(d, list) else from_unit(d, rng.random()) for k, d in space.items()}
        if rng.random() < 0.15:
            params[rng.choice(list(space))] = rng.choice([0, -1, None, "auto", 1e30])
        inactive = tuple(key for key in space if rng.random() < 0.1)
        params = {key: item for key, item in params.items() if key not in inactive and rng.random() < 0.97}
        state = rng.choice(["completed"] * 4 + ["stopped", "diverged", "failed", None])
        kept = trial.evaluations if state == "completed" else trial.evaluations[: rng.randrange(5)]
        changes = ({"value": value(rng), "disqualification": rng.choice([None] * 9 + ["copies"])} for _ in kept)
        return trial.model_copy(
            update={
                "params": params,
                "settings": params | {"seed": rng.randrange(3) if sampler == "grid" else 0},
                "inactive": inactive,
                "ending": state and trial.ending.model_copy(update={"state": state}),
                "evaluations": tuple(item.model_copy(update=new) for item, new in zip(kept, changes, strict=True)),
            }
        )

    objective = Objective("value", rng.choice(["min", "max"]))
    spec = snapshot.spec.model_copy(update={"search": space, "sampler": sampler})
    header = snapshot.header.model_copy(update={"spec": spec, "objective": objective})
    return snapshot.model_copy(update={"header": header, "trials": tuple(map(odd, snapshot.trials))})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_an_odd_search_has_a_report_without_a_figure_that_is_no_number(seed, tmp_path):
    page = render(odd_search(random.Random(seed)), FolderStore(tmp_path), tmp_path)
    text = re.sub(r"<(script|style).*?</\1>", "", page, flags=re.DOTALL)
    assert "All trials" in text and not re.search(r"\b(nan|inf)\b", text)
