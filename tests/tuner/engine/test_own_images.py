"""What a search says about the user's images, and how one goes on that an earlier release began on them."""

import shutil

import numpy as np
import pytest
from PIL import Image

from trainables.data import sources
from trainables.data.survey import Survey
from trainables.gan import GanConfig
from tuner.errors import BadInput


@pytest.fixture
def photos(lab, monkeypatch):
    """Four images of 28 pixels, and a search on them."""
    monkeypatch.setenv("TUNER_CACHE", str(lab.path / "cache"))
    (lab.path / "photos").mkdir()
    for index, image in enumerate(np.random.default_rng(0).integers(256, size=(4, 28, 28), dtype=np.uint8)):
        Image.fromarray(image).save(lab.path / f"photos/{index}.png")
    config = {"data": "photos", "features": "pixels", "method": "rpgan", "width": 0.05, "fake_samples": 4}
    search = {"lr": {"low": 1e-4, "high": 1e-2}}
    lab.write(trainer="gan", config=config, search=search, trials=1, steps=2, evaluate_every=1, sampler="random")
    return lab.path / "photos"


def test_a_search_says_once_what_it_has_read(lab, photos):
    (photos / "notes.txt").touch()
    for trials in (2, 3):  # the second time from the cache
        lab.drive(f"trials={trials}")
        assert [line for line in lab.said if line.startswith("Read ")] == [
            f"Read 4 grey images from {photos} (4 PNG): 28×28 pixels, resized to 32×32. Skipped: 1 .txt."
        ]
    assert "image_size: 32" in (lab.output / "best.yaml").read_text()


def test_a_stored_search_keeps_the_size_that_it_did_not_record(lab, photos, monkeypatch):
    with monkeypatch.context() as first_release:
        first_release.setattr(Survey, "own_size", 64)
        first_release.setattr(GanConfig, "auto_values", lambda *_: {"gamma": 0.1, "augment": 0, "precision": "fp32"})
        stored = lab.drive(intervals=1)
    assert stored.baseline.settings["image_size"] is None
    for overrides in (["trials=2"], ["trials=3", "config.image_size=64"]):
        continued = lab.drive(*overrides)
        assert continued.objective == stored.objective
        assert continued.trials[-1].settings["image_size"] == 64
        assert "image_size: 64" in (lab.output / "best.yaml").read_text()
        assert len(continued.baseline.evaluations) == 2
    with pytest.raises(BadInput, match=r"config\.image_size: was 64 and is now 32"):
        lab.drive("config.image_size=32")


def test_where_the_folder_now_yields_other_images_the_refusal_says_how_to_go_on(lab, photos, monkeypatch):
    Image.new("L", (28, 28)).save(photos / "scan.tif")
    with monkeypatch.context() as first_release:
        first_release.setattr(sources, "is_image", lambda name: name.endswith(".png"))
        lab.drive()
    with pytest.raises(BadInput, match=r"from min pixel_distance \(4 images .*\(5 images .* move the TIFF"):
        lab.drive("trials=2")
    shutil.move(photos / "scan.tif", lab.path)
    assert len(lab.drive("trials=2").trials) == 2
