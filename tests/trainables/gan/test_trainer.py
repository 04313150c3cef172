import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from trainables import CanExport, CanRescore, CanSample, Diverged, HasPictures, Objective, SettingError
from trainables.data.batches import to_pixels
from trainables.gan import GanConfig

pytestmark = pytest.mark.xdist_group("trained")

DIGITS = {"data": "digits", "architecture": "dcgan", "width": 0.25, "features": "pixels", "fake_samples": 2000}


def digits(**settings):
    return GanConfig(**{**DIGITS, **settings})


@pytest.fixture(scope="module")
def trained(shared_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TUNER_CACHE", str(shared_cache))
        trainer = digits(lr=8e-3, beta1=0.2, beta2=0.99).build("cpu")
        trainer.train(250)
    return trainer


def test_it_learns_the_digits(trained):
    assert trained.evaluate()["pixel_distance"] < 2 < 8 < digits().build("cpu").evaluate()["pixel_distance"]


def test_it_offers_pictures_samples_rescoring_and_export(trained):
    assert all(isinstance(trained, kind) for kind in (HasPictures, CanSample, CanRescore, CanExport))


def test_the_protocol_names_the_counts_really_used():
    assert digits().objective == Objective("pixel_distance", "min", "digits, pixels, 1797/2K")


def test_rescoring_uses_other_noise_even_with_the_runs_own_seed(trained):
    distances = [scores["pixel_distance"] for scores in (trained.evaluate(), trained.rescore(0), trained.rescore(1))]
    assert len(set(distances)) == 3
    assert distances == pytest.approx([distances[0]] * 3, rel=0.15)


def test_a_single_sample_is_the_first_of_many(trained):
    (one,), many = trained.sample(1, seed=3), np.concatenate(list(trained.sample(70, seed=3)))
    assert many.shape == (70, 8, 8, 1)
    np.testing.assert_array_equal(one, many[:1])


def test_the_exported_generator_gives_the_scored_distribution_at_any_batch_size(trained):
    module, example = trained.export()
    traced = torch.export.export(module, (example,), dynamic_shapes=({0: torch.export.Dim("batch")},)).module()
    noise = torch.rand(2000, 128, generator=torch.Generator().manual_seed(0)) * 2 - 1
    images = traced(noise)
    torch.testing.assert_close(traced(noise[:1]), images[:1])
    distance = trained.evaluator.score([to_pixels(images).numpy()])["pixel_distance"]
    assert distance == pytest.approx(trained.evaluate()["pixel_distance"], rel=0.15)


def test_a_checkpoint_samples_and_exports_without_data_or_features(tmp_path, write_images):
    write_images(tmp_path / "images")
    config = digits(data=str(tmp_path / "images"), features="inception", batch_size=4)
    trainer, later = config.build("cpu"), config.model_copy(update={"fake_samples": 7}).build("cpu")
    trainer.train(1)
    trainer.save(tmp_path)
    shutil.rmtree(tmp_path / "images")
    later.load(tmp_path)
    np.testing.assert_array_equal(next(later.sample(3, 0)), next(trainer.sample(3, 0)))
    module, example = later.export()
    assert module(example).shape == (2, 3, 8, 8)


def test_only_pictures_with_fakes_change_in_training(trained):
    before, after = digits().build("cpu").pictures(), trained.pictures()
    unchanged = {name: np.array_equal(before[name], after[name]) for name in after}
    assert list(unchanged.items()) == [
        ("samples", False),
        ("real", True),
        ("rotated", True),
        ("mixed", False),
        ("nearest", False),
    ]


def test_the_probe_reads_the_digits_from_the_discriminator():
    assert digits(probe=True).build("cpu").evaluate()["probe_accuracy"] > 0.85


def test_the_probe_needs_class_folders_before_any_trial(tmp_path, write_images):
    write_images(tmp_path)
    with pytest.raises(SettingError, match="one folder per class"):
        digits(data=str(tmp_path), probe=True).prepare()


def test_images_that_are_not_finite_raise_diverged():
    trainer = digits().build("cpu")
    trainer.networks.generator[0].bias.data[0] = math.nan
    with pytest.raises(Diverged, match="not finite"):
        trainer.evaluate()


def test_a_generator_that_ignores_its_noise_is_hopeless(trained, tmp_path):
    trained.save(tmp_path)
    collapsed = trained.config.build("cpu")
    collapsed.load(tmp_path)
    collapsed.networks.generator[0].weight.data.zero_()
    assert "collapsed" in trained.config.hopeless(collapsed.evaluate())


@pytest.mark.parametrize("architecture", ["dcgan", "cnn", "resnet"])
@pytest.mark.parametrize("width", [1 / 16, 0.5])
def test_a_generator_that_has_barely_started_is_not_hopeless(architecture, width):
    config = digits(architecture=architecture, width=width, fake_samples=64)
    assert config.hopeless(config.build("cpu").evaluate()) is None


@pytest.mark.parametrize(("count", "cause"), [(0, "holds no"), (1, "at least two")])
def test_too_little_data_fails_in_prepare(count, cause, tmp_path, write_images):
    write_images(tmp_path, count)
    with pytest.raises(SettingError, match=f"data: .*{cause}"):
        digits(data=str(tmp_path)).prepare()


def test_pixels_too_large_for_memory_are_refused(tmp_path, write_images):
    write_images(tmp_path)
    with pytest.raises(SettingError, match="features: pixels cannot compare 5000 images"):
        digits(data=str(tmp_path), image_size=128, fake_samples=5000).prepare()


def test_a_checkpoint_in_format_1_gives_its_images_and_trains_on():
    stored = Path(__file__).parent / "format_1"  # never regenerated
    trainer = digits(width=1 / 32, batch_size=6, steps=40, lr=0.01, precision="fp32").build("cpu")
    trainer.load(stored)
    images = np.concatenate(next(trainer.sample(6, 0)))[..., 0]
    np.testing.assert_allclose(images.astype(int), np.asarray(Image.open(stored / "samples.png")), atol=1)
    assert trainer.train(1)["loss_g"] == pytest.approx(0.6703, abs=1e-3)


def test_it_continues_for_five_steps_as_the_release_that_stored_it_did():
    stored = Path(__file__).parent / "format_1"
    trainer = digits(width=1 / 32, batch_size=6, steps=40, lr=0.01, precision="fp32").build("cpu")
    trainer.load(stored)
    trainer.train(5)
    images = trainer.generator(torch.linspace(-1, 1, 6 * 128).view(6, 128).sin())
    np.testing.assert_allclose(images, np.load(stored / "after_five_steps.npy"), atol=1e-5)


@pytest.mark.parametrize("architecture", ["dcgan", "cnn", "resnet", "light"])
def test_rpgan_learns_the_digits_with_every_architecture(architecture):
    trainer = digits(method="rpgan", architecture=architecture, width=0.125, precision="fp32").build("cpu")
    distance = untrained = trainer.evaluate()["pixel_distance"]
    while distance >= 4 and trainer.step < 600:
        trainer.train(100)
        distance = trainer.evaluate()["pixel_distance"]
    # No single image, however good, gets below the digits' total variance of 4.7.
    assert distance < 4 < 8 < untrained
