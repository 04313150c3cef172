import shutil

import pytest
from playwright.sync_api import sync_playwright

from tuner.analysis import effects
from tuner.analysis.result import summarise
from tuner.errors import RunFailed
from tuner.record.store import FolderStore
from tuner.views.report import charts, render

SCRIPT = "</script><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'><b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def look(lab, browser):
    """Rebuilds the report with the command, and opens it."""
    errors, requests, page = [], [], browser.new_page()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: request.url.startswith("data:") or requests.append(request.url))

    def look():
        lab.python("-m", "tuner.report", lab.output)
        page.goto((lab.output / "report.html").as_uri())
        page.wait_for_function("() => [...document.querySelectorAll('.chart')].every(c => c.querySelector('.point'))")
        return page

    yield look
    assert (errors, requests) == ([], [(lab.output / "report.html").as_uri()])
    page.close()


def test_charts_are_drawn_offline_and_users_text_stays_text(lab, look):
    search = {"x": {"low": 0, "high": 1}, "y": {"low": 0, "high": 1}, "message": [SCRIPT, "plain"]}
    include = [{"fault": fault, "message": SCRIPT, "x": 0.3} for fault in ("diverge", "raise")]
    config = {"fault_at": 10, "noise": 0.001}
    lab.write(name=SCRIPT, search=search, include=include, config=config, trials=14, confirm={"seeds": 2})
    lab.drive("asha.grace_steps=20")  # so that the faults come before a pause
    page = look()
    titles = page.locator("figure:has(.chart) figcaption").all_inner_texts()
    assert {"Raw", "Mean of the last 5 evaluations", "x", "y", "message", "loss"} < set(titles)
    assert any("Importance" in title for title in titles) and any("×" in title for title in titles)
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


def test_a_grid_has_one_curve_for_each_value_with_its_seeds_averaged(lab):
    lab.write(
        sampler="grid", seed=[0, 1], search={"x": [0.9, 0.1]}, include=[{"y": 0.3}], config={"noise": 1}, steps=10
    )
    snapshot = lab.drive()
    traces = {trace.name: trace.y[0] for trace in charts.curves(snapshot, best=None).data}
    assert traces.keys() == {"x=0.9 (mean of 2)", "x=0.1 (mean of 2)", "y=0.3 (mean of 2)"}
    values = [trial.evaluations[0].value for trial in snapshot.trials if trial.params["x"] == 0.1]
    assert traces["x=0.1 (mean of 2)"] == pytest.approx(sum(values) / 2)


def test_an_included_point_keeps_its_colour_and_is_not_drawn_as_a_value_of_the_grid(lab, look):
    lab.write(sampler="grid", search={"x": [0.9, 0.1]}, include=[{"y": 0.3}], config={"x": 0.9, "y": 0.7}, steps=10)
    snapshot = lab.drive()
    assert sorted(x for trace in charts.setting(snapshot, None, "x").data for x in trace.x) == [0.1, 0.9]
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
    assert "<figcaption>noise × y<" in render(lab.drive(), FolderStore(lab.output))


def test_smoothing_takes_the_last_five():
    assert charts.smooth([6, 0, 0, 0, 0, 10], 5) == [6, 3, 2, 1.5, 1.2, 2]


@pytest.mark.parametrize(("low", "high", "edges"), [(0.2, 1, ["lower"]), (-1, 0.21, ["upper"]), (0, 1, [])])
def test_a_best_value_on_the_edge_gets_a_hint(lab, low, high, edges):
    lab.write(search={"x": {"low": low, "high": high}}, include=[{"x": 0.2}], trials=2, steps=10)
    snapshot = lab.drive()
    assert [edge.end for edge in effects.edges(snapshot, summarise(snapshot))] == edges


def test_compute_ranks_and_importance_follow_from_the_curves(lab):
    lab.write(search={"x": {"low": -9, "high": 9}, "layers": [1, 2]}, trials=25, steps=30, sampler="random")
    snapshot = lab.drive()
    stopped = sum(trial.state == "stopped" for trial in snapshot.trials)
    assert effects.compute(snapshot).saved_steps == 20 * stopped > 0
    assert effects.importances(snapshot)["x"] > 0.7
    assert effects.rank_agreement(lab.drive("asha=false")) == pytest.approx({10: 1, 20: 1})
