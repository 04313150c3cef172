"""What plug-ins really return and name."""

import io
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from pydantic import BaseModel, Field
from toy import Toy, ToyConfig

from tuner.api import _as_option
from tuner.engine import returned
from tuner.errors import BadInput
from tuner.views import words

RAMP = np.linspace(0, 255, 5 * 6 * 3).round().astype("uint8").reshape(5, 6, 3)
FIRST = torch.from_numpy(RAMP).permute(2, 0, 1)


class Showing:
    def __init__(self, picture):
        self.pictures = lambda: {"samples": picture}


@pytest.mark.parametrize(
    "picture",
    [
        RAMP,
        RAMP / 255,
        RAMP.astype("int64"),
        np.dstack([RAMP, RAMP[..., :1]]),
        FIRST,
        (FIRST / 127.5 - 1).requires_grad_(),
        FIRST[None] / 255,
        Image.fromarray(RAMP),
    ],
)
def test_a_picture_in_any_form(picture):
    (encoded,) = returned.pictures(Showing(picture), []).values()
    assert np.array_equal(Image.open(io.BytesIO(encoded)), RAMP)


def test_only_the_objective_must_be_right(lab, monkeypatch):
    evaluated = {"score": np.array([[0.5]]), "kid": torch.tensor([0.25]), "spread": np.ones(3), "who": "me", "no": None}
    pictures = {"bad": np.ones(7), "nan": torch.full((4, 4), torch.nan), "batch": torch.rand(4, 1, 8, 8)}
    monkeypatch.setattr(Toy, "train", lambda *_: {"kid": 1, "train/kid": 2, "phase": "warm"})
    monkeypatch.setattr(Toy, "evaluate", lambda _: evaluated)
    monkeypatch.setattr(Toy, "pictures", lambda _: pictures, raising=False)
    snapshot = lab.drive("trials=1", "steps=20")
    last = snapshot.baseline.evaluations[-1]
    assert last.metrics == {"score": 0.5, "kid": 0.25, "train/train/kid": 1, "train/kid": 2}
    assert list(last.pictures) == ["batch"]
    assert [note.split("'")[1] for note in words.troubles(snapshot)] == ["phase", "spread", "who", "no", "bad", "nan"]
    with pytest.raises(TypeError, match="one number as 'spread'"):
        returned.numbers(evaluated, "evaluate", [], "spread")


def test_pictures_may_even_raise():
    trainer, notes = Showing(None), []
    trainer.pictures = lambda: 1 / 0
    assert returned.pictures(trainer, notes) == {} and "ZeroDivisionError" in notes[0]


class Source(BaseModel):
    name: str = "a"
    file: Path = Path("inner.txt")


class PathsConfig(ToyConfig):
    notes: list[Path] = Field(default=[])
    by_name: dict[str, list[Path]] = Field(default={})
    labelled: tuple[str, Path] | None = None
    sources: list[Source] = Field(default=[])
    source: Source = Source()
    weights: Path = Field(default_factory=lambda values: Path(f"{values['layers']}.pt"))


def test_relative_paths_in_lists_and_defaults_are_relative_to_the_spec(lab, monkeypatch):
    monkeypatch.setattr("toy.ToyConfig", PathsConfig)
    config = {"notes": ["a"], "by_name": {"k": ["b"]}, "labelled": ["c", "d"], "sources": [{"name": "e", "file": "f"}]}
    lab.write(config=config, search={"notes": [["g", "h"]], "layers": [3]})
    plan, here = lab.plan(), lab.path
    found = plan.config({"layers": 3})
    assert (found.notes, found.by_name, found.labelled) == ([here / "a"], {"k": [here / "b"]}, ("c", here / "d"))
    assert found.sources == [Source(name="e", file=here / "f")]
    assert (found.source.file, found.weights) == (here / "inner.txt", here / "3.pt")
    assert plan.spec.space["notes"] == [[str(here / "g"), str(here / "h")]]
    assert lab.drive("trials=1").everything == lab.drive("trials=1").everything and not lab.notes


def test_a_search_that_recorded_relative_paths_continues(lab, monkeypatch):
    monkeypatch.setattr("toy.ToyConfig", PathsConfig)
    lab.write(config={"notes": ["a"]}, trials=1)
    with monkeypatch.context() as first_release:
        for module in ("load", "plan"):
            first_release.setattr(f"tuner.spec.{module}.anchor", lambda value, *_: value)
        assert lab.drive(intervals=2).baseline.settings["notes"] == ["a"]
    assert lab.drive().baseline.state == "completed"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.int64(3), "3"),
        (np.float32(0.1), "0.1"),
        (np.bool_(True), "true"),
        (range(1, 4), "[1, 2, 3]"),
        (np.array([0.1, 0.2], "float32"), "[0.1, 0.2]"),
        ({"low": np.float64(0.5), "when": {"a": {2, 1}}}, '{"low": 0.5, "when": {"a": [1, 2]}}'),
        ((Path("a"), torch.tensor(2)), '["a", 2]'),
    ],
)
def test_run_search_takes_what_a_notebook_has(value, text):
    assert _as_option("key", value) == f"key={text}"


@pytest.mark.parametrize("value", [np.nan, object()])
def test_run_search_names_an_override_that_it_cannot_take(value):
    with pytest.raises(BadInput, match="overrides: key"):
        _as_option("key", value)
