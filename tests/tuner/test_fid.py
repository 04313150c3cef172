"""`python -m tuner.fid`."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from trainables.gan import GanConfig
from tuner import fid
from tuner.errors import BadInput


def write(folder, images):
    folder.mkdir(parents=True)
    for index, image in enumerate(images):
        Image.fromarray(np.uint8(image).squeeze()).save(folder / f"{index}.png")
    return str(folder)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fid", "--features", "Pixels", *arguments])
        fid.main()
        return capsys.readouterr().out

    return run


def python(*arguments):
    return subprocess.run([sys.executable, "-X", "importtime", "-m", "tuner.fid", *arguments], capture_output=True)


def imported(result):
    return {line.rpartition("|")[2].strip() for line in result.stderr.decode().splitlines()}


def test_the_last_word_is_the_distance_and_the_search_libraries_stay_out(tmp_path):
    images = np.random.default_rng(0).integers(200, size=(5, 4, 4, 3))
    result = python(write(tmp_path / "a", images), write(tmp_path / "b", images + 51), "--features", "pixels")
    assert float(result.stdout.split()[-1]) == pytest.approx(48 * 0.2**2, abs=1e-5)
    assert b"images at 4 px, pixels, 5/5" in result.stdout
    assert not {"ray", "optuna", "mlflow"} & imported(result)


def test_help_and_a_wrong_option_answer_without_torch():
    for arguments, status in ((["--help"], 0), (["a", "b", "--features", "vgg"], 2)):
        result = python(*arguments)
        assert result.returncode == status
        assert b"Traceback" not in result.stderr
        assert {"torch", "pydantic"} & imported(result) == {"pydantic"}


def test_samples_score_as_in_training_against_larger_originals(run, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "cache"))
    real = write(tmp_path / "real", np.random.default_rng(0).integers(256, size=(20, 12, 30)))
    trainer = GanConfig(data=real, image_size=8, architecture="dcgan", width=0.1, features="pixels").build("cpu")
    samples = np.concatenate(list(trainer.sample(30, seed=0)))
    expected = trainer.evaluator.score([samples])["pixel_distance"]
    assert float(run(real, write(tmp_path / "fake", samples)).split()[-1]) == pytest.approx(expected, abs=1e-5)


def test_it_prints_the_share_of_copies(run, tmp_path):
    real, other = np.random.default_rng(0).integers(256, size=(2, 12, 40, 40, 3))
    fake = [*real[:3, :, ::-1], *other[:9]]
    assert "memorised: 0.250\nkid: " in run(write(tmp_path / "real", real), write(tmp_path / "fake", fake))


def test_grey_is_compared_with_colour_as_colour(run, tmp_path):
    grey, red = (
        write(tmp_path / "grey", np.zeros((2, 4, 4))),
        write(tmp_path / "red", np.full((2, 4, 4, 3), [255, 0, 0])),
    )
    assert float(run(grey, red).split()[-1]) == 16


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["good", "absent"], "no such folder: absent"),
        (["good/0.png", "good"], "0.png is not a folder"),
        (["good", "empty"], "empty holds no"),
        (["one", "good"], "at least two"),
        (["good", "damaged"], "cannot read the image damaged/1.png"),
        (["good", "good", "--image-size", "0"], "--image-size: must lie"),
        (["good", "good", "--features", "inception", "--feature-weights", "none"], "--feature-weights: no such file"),
    ],
)
def test_bad_input_names_its_cause(arguments, message, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, count in (("good", 2), ("empty", 0), ("one", 1), ("damaged", 2)):
        write(tmp_path / name, np.zeros((count, 4, 4)))
    (tmp_path / "damaged" / "1.png").write_text("not an image")
    with pytest.raises(BadInput, match=message):
        run(*arguments)
