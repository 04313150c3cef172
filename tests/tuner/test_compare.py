import json
import shutil
from statistics import fmean, stdev

import numpy as np
import pytest
from scipy.stats import ttest_ind
from toy import Toy

from benchmarks.verdict import Search, share_different
from tests.support.harness import MARKUP
from tuner.errors import BadInput
from tuner.views import paper
from tuner.views.comparison import Table


@pytest.fixture
def search(lab):
    """Runs a confirmed search whose winner has this `y`, which is best at 0.3. Returns the winner's values."""

    def search(folder, y=0.3, intervals=None, config=(), **keys):
        lab.output = lab.path / folder
        config = {"y": y, "noise": 0.01} | dict(config)
        defaults = {"name": folder, "trials": 2, "steps": 20, "search": {"x": [0.2]}, "confirm": {"seeds": 4}}
        lab.write(config=config, **defaults | {"seed": sum(folder.encode())} | keys)
        lab.drive(intervals=intervals)
        confirmation = lab.result()["confirmation"]
        return confirmation and [seed["value"] for seed in confirmation["candidates"][1]["seeds"]]

    return search


@pytest.fixture
def compare(lab, command):
    def compare(*folders):
        compare.printed = command("compare", *folders, "--to", "out")
        return json.loads((lab.path / "out/compare.json").read_text())

    return compare


def test_three_searches_get_their_means_and_a_verdict_for_each_pair(lab, search, compare):
    values = {"a": search("a", y=0.8), "b": search("b"), "c": search("c")}
    found = compare("a", "b", "c")
    assert [(item["name"], item["mean"], item["std"]) for item in found["searches"]] == [
        (name, fmean(own), stdev(own)) for name, own in values.items()
    ]
    assert [item["spent"]["steps"] for item in found["searches"]] == [40] * 3
    verdicts = [(pair["a"], pair["b"], pair["verdict"]) for pair in found["pairs"]]
    assert verdicts == [("a", "b", "better"), ("a", "c", "better"), ("b", "c", "unclear")]
    for pair in found["pairs"]:
        a, b = values[pair["a"]], values[pair["b"]]
        test = ttest_ind(b, a, equal_var=False)
        low, high = test.confidence_interval(1 - 0.05 / 3 / 2)  # three pairs, and each winner is the better of two
        assert pair["difference"] == pytest.approx(fmean(b) - fmean(a))
        assert pair["interval"] == pytest.approx([low, high], abs=1e-9 if test.df <= 5 else 0.06 * (high - low))
    assert "” beats “a”. Its lead over “" in compare.printed and "budgets differ" not in compare.printed
    assert compare("b", "a")["pairs"][0]["verdict"] == "worse"
    assert "| a | b | +0.2" in (lab.path / "out/compare.md").read_text()
    assert "{a} & b & $+0.2" in (lab.path / "out/compare.tex").read_text()


def test_a_higher_value_is_better_where_the_objective_is_maximised(search, compare):
    search("a", y=0.8, config={"mode": "max"})
    search("b", config={"mode": "max"})
    (pair,) = compare("a", "b")["pairs"]
    assert pair["difference"] > 0 and pair["verdict"] == "better" and "“b” beats “a”." in compare.printed


@pytest.mark.parametrize(
    "searches",
    [
        [Search()] * 2,
        [Search()] * 5,
        [Search(seeds=3, spread=20, equals=2), Search(seeds=3)],
        [Search(seeds=2, spread=4), Search(seeds=10)],
        [Search(equals=6), Search()],
    ],
    ids=["two", "five", "unequal spreads", "unequal seeds", "one has many finalists"],
)
def test_equal_searches_are_called_different_at_most_once_in_twenty(searches):
    assert share_different(searches, count=2000) <= 0.05


def test_a_real_gap_is_usually_found():
    assert share_different([Search(gain=4), Search()], count=500) > 0.9


def test_there_is_no_verdict_without_confirmation_and_other_budgets_are_named(search, compare):
    search("a", y=0.8)
    search("b", confirm=None, steps=40)
    found = compare("a", "b")
    assert (found["pairs"][0]["verdict"], found["pairs"][0]["interval"], found["searches"][1]["std"]) == (None,) * 3
    for phrase in ("No verdict", "“b” has no confirmed winner", "The budgets differ in steps: “a” 20, “b” 40"):
        assert phrase in compare.printed


def test_identical_runs_are_no_evidence(search, compare):
    search("a", y=0.8, config={"noise": 0})
    search("b")
    assert compare("a", "b")["pairs"][0]["verdict"] == "unclear" and "identical runs" in compare.printed


def test_what_cannot_be_compared_is_refused_and_nothing_is_written(lab, search, compare, monkeypatch):
    search("a")
    search("more-samples", config={"samples": 20})
    search("unconfirmed-yet", intervals=6)
    monkeypatch.setattr("toy.Toy", type("Plain", (Toy,), {"rescore": None}))
    search("no-rescore")
    for others, cause in [
        (["more-samples"], r"a measures min score \(10 samples\), but more-samples measures min score \(20 samples\)"),
        (["no-rescore"], "no-rescore has no rescore"),
        (["unconfirmed-yet"], "unconfirmed-yet: has not finished"),
        (["nowhere"], "is not the output folder of a search"),
        (["./a/"], "given twice"),
        ([], "is not a grid"),
    ]:
        with pytest.raises(BadInput, match=cause):
            compare("a", *others)
    assert not (lab.path / "out").exists()


def test_searches_from_the_first_release_with_one_name_go_by_their_folders(lab, compare):
    stored = lab.unpack("run_finished")
    shutil.copytree(lab.output, lab.path / "copy")
    found = compare(lab.output, "copy")
    assert [(item["name"], item["mean"]) for item in found["searches"]] == [
        (name, stored["best"]["value"]) for name in ("toy", "copy")
    ]
    assert found["pairs"][0]["verdict"] == "unclear"


def test_a_grid_with_seeds_gets_the_same_table_also_in_its_report(lab, search, compare, command):
    search("grid", sampler="grid", search={"x": [0.2, 0.21, 0.7]}, seed=[0, 1, 2], trials=None, confirm=None)
    found = compare("grid")
    assert [(pair["a"], pair["b"], pair["verdict"]) for pair in found["pairs"] if pair["a"] != "x=0.9"] == [
        ("x=0.2", "x=0.21", "unclear"),
        ("x=0.2", "x=0.7", "worse"),
        ("x=0.21", "x=0.7", "worse"),
    ]
    assert {pair["verdict"] for pair in found["pairs"] if pair["a"] == "x=0.9"} == {None}  # the baseline has one seed
    command("report", "grid")
    rows = [line for line in (lab.path / "out/compare.md").read_text().splitlines() if line.startswith("| x=")]
    assert len(rows) == 4 + 6 and all(row in (lab.output / "report.html").read_text() for row in rows)


def test_the_page_is_drawn_offline_with_samples_and_users_text_stays_text(lab, search, open_page, monkeypatch):
    class Drawing(Toy):
        def pictures(self):
            return {"samples": np.full((2, 2), self.config.y)}

    monkeypatch.setattr("toy.Toy", Drawing)
    search("a", y=0.8, name=MARKUP, config={"message": MARKUP})
    search("b")
    lab.python("-m", "tuner.compare", "a", "b")
    page = open_page(lab.path / "runs/comparison/compare.html")
    assert page.locator(".headline").inner_text() == f"“b” beats “{MARKUP}”."
    assert MARKUP in page.locator(".xtick").all_text_contents() and page.evaluate("window.hacked") is None
    assert page.locator(".chart").count() == 4
    assert len({image.get_attribute("src") for image in page.locator(".strip img").all()}) == 2
    assert page.locator("table").last.locator("tr").all_inner_texts()[1:] == ["y\t0.8\t0.3", f"message\t{MARKUP}\tboom"]


def test_users_text_stays_text_in_a_papers_tables():
    tables = [Table("lambda_d", ["", "mean"], [["[a|b] *_c_* <i>", "1 ± 2"], [r"\input{x} 5% & λ$", "-1.5"]])]
    assert paper.markdown(tables, []).splitlines()[::4] == ["lambda_d", r"| \[a\|b\] \*\_c\_\* \<i\> | 1 ± 2 |"]
    row = r"{{\textbackslash}input\{x\} 5\% \& \ensuremath{\lambda}\$} & $-1.5$ \\"
    assert row in paper.latex(tables, []) and r"1 \ensuremath{\pm} 2" in paper.latex(tables, [])
