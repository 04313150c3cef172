"""The examples as they are, in searches cut to the least that gives a verdict."""

import pytest

from tests.support.harness import ROOT

EXAMPLES = ROOT / "examples"
SMALL = ["trials=2", "confirm.seeds=2"]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("name", "overrides", "kept"),
    [
        ("dcgan", ["steps=1", "include=[{args.lr: 0.004, args.beta1: 0.0}]"], "generator_001.pt"),
        ("plugin", ["steps=100", "evaluate_every=50", "include=[{lr: 0.002, beta1: 0}]"], "state.pt"),
    ],
)
def test_an_example_reaches_a_verdict(lab, name, overrides, kept):
    lab.spec = EXAMPLES / f"{name}.yaml"
    snapshot = lab.drive(*SMALL, *overrides, with_report=True)
    confirmation = lab.result()["confirmation"]
    assert confirmation["interval"] and confirmation["difference"] < 0
    assert {run.state for run in snapshot.everything} == {"completed"} and (lab.output / "best" / kept).exists()
    assert "real images" in (lab.output / "report.html").read_text()


def test_the_manual_shows_the_script_and_its_spec_as_they_are():
    page = (ROOT / "docs/scripts.md").read_text()
    added = [line for line in (EXAMPLES / "dcgan.py").read_text().splitlines() if line.endswith("# added")]
    assert len(added) == 3 and all(line.removesuffix("# added").strip() in page for line in added)
    assert (EXAMPLES / "dcgan.yaml").read_text() in (ROOT / "README.md").read_text()
