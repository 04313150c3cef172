import numpy as np
import pytest
import torch

from trainables import SettingError
from trainables.gan import GanConfig

TINY = {"data": "digits", "features": "pixels", "architecture": "cnn", "width": 1 / 32, "batch_size": 6, "lr": 0.01}
TINY |= {"fake_samples": 30, "ema": 0.5}


def same(a, b):
    return all(torch.equal(*pair) for pair in zip(a.parameters(), b.parameters(), strict=True))


@pytest.fixture
def earlier(tmp_path):
    trainer = GanConfig(**TINY).build("cpu")
    trainer.train(4)
    (tmp_path / "run" / "best").mkdir(parents=True)
    trainer.save(tmp_path / "run" / "best")
    return trainer


@pytest.mark.parametrize("path", ["run", "run/best", "run/best/checkpoint.pt"])
def test_a_run_starts_at_step_0_from_the_weights_that_were_scored(earlier, tmp_path, path):
    later = GanConfig(**TINY, pretrained=tmp_path / path).build("cpu")
    assert (later.step, later.evaluate()) == (0, earlier.evaluate())
    assert same(later.networks.discriminator, earlier.networks.discriminator)
    assert same(later.networks.encoder, earlier.networks.encoder)


def test_it_moves_to_other_data_another_method_and_another_task(earlier, tmp_path, write_images):
    write_images(tmp_path / "new", shape=(8, 8))
    changes = {"data": str(tmp_path / "new"), "method": "rpgan", "pretrained": tmp_path / "run"}
    later = GanConfig(**TINY | changes).build("cpu")
    assert same(later.networks.generator, earlier.generator)
    assert same(later.networks.discriminator.body, earlier.networks.discriminator.body)
    assert later.train(1).keys() == {"loss_d", "loss_g"}


def test_it_resumes_exactly_and_no_longer_needs_the_earlier_search(earlier, tmp_path):
    first, second = (GanConfig(**TINY, pretrained=tmp_path / "run").build("cpu") for _ in range(2))
    first.train(2)
    first.save(tmp_path)
    (tmp_path / "run/best/checkpoint.pt").unlink()
    second.load(tmp_path)
    assert first.train(2) == second.train(2)
    np.testing.assert_array_equal(next(first.sample(6, 0)), next(second.sample(6, 0)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"width": 1 / 16}, "has another generator. Use the architecture and width in its best.yaml"),
        ({"architecture": "light"}, "has another generator"),
        ({"image_size": 16}, "grey images of 8 pixels, and the data has grey images of 16 pixels. Set image_size to 8"),
    ],
)
def test_weights_that_do_not_fit_are_refused_before_any_trial(earlier, tmp_path, changes, cause):
    with pytest.raises(SettingError, match=f"pretrained: .*{cause}"):
        GanConfig(**TINY | changes, pretrained=tmp_path / "run").prepare()


def test_so_is_a_folder_without_a_gans_checkpoint(tmp_path):
    def refusal(path):
        with pytest.raises(SettingError, match="pretrained: ") as raised:
            GanConfig(**TINY, pretrained=path).prepare()
        return raised.value.cause

    assert "no such folder" in refusal(tmp_path / "missing")
    assert "holds no checkpoint" in refusal(tmp_path)
    (tmp_path / "checkpoint.pt").write_bytes(b"cut off")
    assert "cannot read" in refusal(tmp_path)
    torch.save({"format": 1, "encoder": {}}, tmp_path / "checkpoint.pt")
    assert "not from the gan trainer" in refusal(tmp_path)
