"""`Distance`, as a user's script calls it."""

import math
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, TensorDataset

from trainables import SettingError
from trainables.metrics import Distance, reference
from trainables.metrics.features import load_features
from trainables.metrics.sets import compare, open_set


@pytest.fixture
def folders(tmp_path, write_images):
    """The real folder, the generated pixels, and what `tuner.fid` says of the two."""
    write_images(tmp_path / "real", 20)
    fakes = write_images(tmp_path / "fake", 12, seed=1)
    real, fake = open_set(str(tmp_path / "real")), open_set(str(tmp_path / "fake"))
    return tmp_path / "real", fakes, compare(real, fake, lambda: load_features("pixels"), None).scores


def first(pixels):
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def one_buffer(pixels):
    buffer = torch.empty(4, 3, 8, 8)
    return (buffer.copy_(batch / 255) for batch in first(pixels).split(4))


FORMS = {
    "array": lambda pixels: pixels,
    "uint8 tensor": first,
    "0 to 1": lambda pixels: first(pixels) / 255,
    "0 to 1, channels last": lambda pixels: pixels / 255,
    "tanh, with gradients": lambda pixels: (first(pixels) / 127.5 - 1).requires_grad_(),
    "half": lambda pixels: (first(pixels) / 127.5 - 1).half(),
    "batches": lambda pixels: (batch / 127.5 - 1 for batch in first(pixels).split(5)),
    "single images": lambda pixels: list(first(pixels)),
    "PIL": lambda pixels: [Image.fromarray(image) for image in pixels],
    "loader": lambda pixels: DataLoader(TensorDataset(first(pixels), torch.zeros(12)), 5),
    "one buffer": one_buffer,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_the_same_images_gives_the_scores_of_tuner_fid(folders, form):
    real, fakes, expected = folders
    scores = Distance(real, "pixels").scores(form(fakes))
    assert scores == pytest.approx({name: expected[name] for name in scores}, rel=1e-4, abs=1e-6)
    assert list(scores)[:4] == ["pixel_distance", "kid", "precision", "recall"]


@pytest.mark.parametrize(("low", "high"), [(0.3, 0.9), (-0.05, 0.05), (0, 0.04), (-0.03, 1), (0, 255), (-2, 2)])
def test_a_range_that_is_in_doubt_is_asked_for(folders, low, high):
    real, fakes, expected = folders
    images = low + fakes / 255 * (high - low)
    with pytest.raises(ValueError, match=r"does not tell their range.*value_range="):
        Distance(real, "pixels")(images)
    assert Distance(real, "pixels", value_range=(low, high))(images) == pytest.approx(expected["pixel_distance"])


def test_the_range_is_judged_on_all_batches(folders):
    real, fakes, _ = folders
    fakes[:6] = fakes[:6] // 2 + 128  # alone, these would pass for 0 to 1
    distance = Distance(real, "pixels")
    assert distance(iter(np.split(fakes / 127.5 - 1, 2))) == pytest.approx(distance(fakes))


def test_the_real_side_is_computed_once_for_all_scripts(folders, monkeypatch):
    real, fakes, expected = folders
    Distance(real, "pixels")(fakes)
    monkeypatch.setattr(reference, "radii", None)
    assert Distance(str(real), "Pixels")(fakes) == pytest.approx(expected["pixel_distance"])


def test_real_images_may_be_a_tensor_and_of_another_size_or_colour(tmp_path, write_images):
    grey = write_images(tmp_path, 10, (16, 16))
    small = np.stack([np.asarray(Image.fromarray(image).resize((8, 8), Image.Resampling.BICUBIC)) for image in grey])
    for real in (tmp_path, torch.from_numpy(grey)):
        distance = Distance(real, "pixels")
        assert distance(small) == pytest.approx(0, abs=1e-5)
        assert distance(small[..., None].repeat(3, axis=3)) == pytest.approx(0, abs=1e-5)
        assert distance.protocol.endswith("at 8 px, pixels, 10/10")


def test_a_diverged_generator_gives_nan(folders):
    real, fakes, _ = folders
    images = fakes / 255
    images[7, 0, 0, 0] = math.nan
    assert math.isnan(Distance(real, "pixels", value_range=(0, 1))(images))


@pytest.mark.parametrize(
    ("shape", "cause"), [((1, 3, 8, 8), "at least two"), ((0, 3, 8, 8), "at least two"), ((5, 4, 8, 8), "the shape")]
)
def test_images_that_cannot_be_scored_are_refused(folders, shape, cause):
    with pytest.raises(ValueError, match=cause):
        Distance(folders[0], "pixels")(torch.zeros(shape, dtype=torch.uint8))


def test_a_wrong_folder_is_refused_before_any_training(tmp_path):
    with pytest.raises(SettingError, match="no such folder"):
        Distance(tmp_path / "phtos", "pixels")


def test_it_neither_disturbs_the_script_nor_is_disturbed_by_it(folders, tmp_path):
    real, fakes, _ = folders
    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.pt")
    state = torch.get_rng_state()
    distance = Distance(real, "timm/test_resnet", feature_weights=tmp_path / "weights.pt", feature_size=32)
    plain = distance(fakes)
    with torch.autocast("cpu", torch.bfloat16):
        assert distance(fakes) == plain
    assert torch.equal(torch.get_rng_state(), state)


def test_it_needs_no_ray_and_keeps_torchs_newer_precision_switches(folders):
    script = f"""
import sys, torch
from trainables.metrics import Distance
torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision = "tf32", "ieee"
Distance({str(folders[0])!r}, "pixels")(torch.rand(4, 3, 8, 8) * 2 - 1)
print(torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision)
print({{"ray", "mlflow", "optuna", "tuner"}} & set(sys.modules))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout == "tf32 ieee\nset()\n", printed.stderr


def test_oblong_images_are_compared_whole_unless_image_size_asks_for_a_square(tmp_path, write_images):
    wide = write_images(tmp_path, 4, (8, 24, 3))
    blacked_out = np.pad(wide[:, :, 8:16], ((0, 0), (0, 0), (8, 8), (0, 0)))
    for real in (tmp_path, wide):
        whole = Distance(real, "pixels")
        assert whole(wide) < 1e-5 < 50 < whole(blacked_out)
        assert " at 24x8 px, " in whole.protocol
        assert Distance(real, "pixels", image_size=8)(blacked_out) < 1e-5
    assert Distance(tmp_path, "pixels")(wide[:, :, 4:20]) < 1e-5
