"""`python -m tuner.fid`."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from pytorch_fid.fid_score import compute_statistics_of_path
from torch_fidelity import fidelity

from benchmarks.containers import CONTAINERS, pack
from tests.support.harness import ROOT
from trainables.data import files
from trainables.data.images import load_images
from trainables.gan import GanConfig
from tuner import fid
from tuner.errors import BadInput


def write(folder, images):
    folder.mkdir(parents=True)
    for index, image in enumerate(images):
        Image.fromarray(np.uint8(image).squeeze()).save(folder / f"{index}.png")
    return str(folder)


@pytest.fixture(autouse=True)
def own_folder_and_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "cache"))


def noise(count, *shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, *shape), dtype=np.uint8)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fid", "--features", "Pixels", *map(str, arguments)])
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
    assert b"images at 4 px (cropped and resized), pixels, 5/5" in result.stdout
    assert not {"ray", "optuna", "mlflow"} & imported(result)


def test_help_and_a_wrong_option_answer_without_torch():
    for arguments, status in ((["--help"], 0), (["a", "b", "--features", "vgg"], 2)):
        result = python(*arguments)
        assert result.returncode == status
        assert b"Traceback" not in result.stderr
        assert {"torch", "pydantic"} & imported(result) == {"pydantic"}


def test_samples_score_as_in_training_against_larger_originals(run, tmp_path):
    real = write(tmp_path / "real", np.random.default_rng(0).integers(256, size=(20, 12, 30)))
    trainer = GanConfig(data=real, image_size=8, architecture="dcgan", width=0.1, features="pixels").build("cpu")
    samples = np.concatenate(list(trainer.sample(30, seed=0)))
    expected = trainer.evaluator.score([samples])["pixel_distance"]
    assert float(run(real, write(tmp_path / "fake", samples)).split()[-1]) == pytest.approx(expected, abs=1e-5)


SHAPES = {
    "square": ([(32, 32)] * 3, [(32, 32)] * 3),
    "wide": ([(24, 80)] * 3, [(24, 80)] * 3),
    "unequal": ([(400, 320)] * 3, [(32, 32)] * 2),
    "each its own": ([(20, 50), (64, 64), (50, 20)], [(8, 8), (31, 300)]),
}


@pytest.mark.parametrize("shapes", SHAPES)
def test_the_distance_is_that_of_torch_fidelitys_command(shapes, run, inception_weights, tmp_path, monkeypatch, capsys):
    for name, sizes in zip(("real", "fake"), SHAPES[shapes], strict=True):
        write(
            tmp_path / name, [noise(1, *size, 3, seed=n + ord(name[0]))[0] // (n + 1) for n, size in enumerate(sizes)]
        )
    ours = run("real", "fake", "--features", "inception", "--feature-weights", inception_weights)
    theirs = [
        "--input1",
        "real",
        "--input2",
        "fake",
        "--fid",
        "--cpu",
        "--json",
        "--silent",
        "--no-cache",
        "--save-cpu-ram",
        "-b",
        "1",
    ]
    monkeypatch.setattr(sys, "argv", ["fidelity", *theirs, "--feature-extractor-weights-path", str(inception_weights)])
    fidelity.main()
    expected = json.loads(capsys.readouterr().out)["frechet_inception_distance"]
    assert expected > 0.1
    assert float(ours.split()[-1]) == pytest.approx(expected, abs=1e-4)
    assert ours.startswith("protocol: whole images, inception with weights")


def test_only_image_size_crops_and_the_protocol_says_so(run, inception_weights, tmp_path):
    wide = noise(2, 16, 48, 3)
    blacked_out = np.pad(wide[:, :, 16:32], ((0, 0), (0, 0), (16, 16), (0, 0)))
    arguments = [write(tmp_path / "a", wide), write(tmp_path / "b", blacked_out)]
    arguments += ["--features", "inception", "--feature-weights", inception_weights]
    whole, cropped = run(*arguments), run(*arguments, "--image-size", 16)
    assert float(whole.split()[-1]) > 0.1 > 1e-5 > float(cropped.split()[-1])
    assert cropped.startswith("protocol: images at 16 px (cropped and resized), ")


def test_statistics_stand_for_either_side_and_pytorch_fid_reads_them(run, tmp_path):
    real, fake = noise(60, 4, 4, 3), noise(9, 4, 4, 3, seed=1) // 2
    expected = run(write(tmp_path / "real", real), write(tmp_path / "fake", fake)).split()[-1]
    assert "60 images in real.npz" in run("--save-stats", "real", "real.npz")
    mu, sigma = compute_statistics_of_path("real.npz", None, 1, 48, "cpu")
    np.testing.assert_allclose(mu, real.reshape(60, -1).mean(axis=0) / 255, atol=1e-6)
    np.testing.assert_allclose(sigma, np.cov(real.reshape(60, -1).T / 255), atol=1e-6)
    rows = fake.reshape(9, -1) / 255
    np.savez_compressed("fake.npz", mu=rows.mean(axis=0), sigma=np.cov(rows.T))
    for sides in (("real.npz", "fake"), ("real", "fake.npz"), ("real.npz", "fake.npz"), ("fake.npz", "real")):
        assert float(run(*sides).split()[-1]) == pytest.approx(float(expected), abs=1e-5)
    assert "(cropped and resized) against stored statistics, pixels, 60/?" in run("real", "fake.npz")


def test_the_real_side_is_measured_again_only_once_it_has_changed(run, tmp_path, monkeypatch):
    read, names = files.read_pixels, []
    monkeypatch.setattr(files, "read_pixels", lambda stored, **rest: names.append(stored.name) or read(stored, **rest))
    write(tmp_path / "real", noise(3, 4, 4))
    write(tmp_path / "fake", noise(2, 4, 4, seed=1))
    first = run("real", "fake")
    assert run("real", "fake") == first
    assert Counter(name[:4] for name in names) == {"real": 3, "fake": 4}
    Image.new("L", (4, 4)).save("real/0.png")
    assert run("real", "fake").split()[-1] != first.split()[-1]


def test_every_container_gives_the_folders_scores(run, tmp_path, monkeypatch):
    for module, limit in (("sets.MANIFOLD_POINTS", 10), ("sets.EXAMINED", 5)):  # so that the choice of images counts
        monkeypatch.setattr(f"trainables.metrics.{module}", limit)
    real = noise(20, 8, 8, 3)
    for name, pixels in (("real", real), ("fake", np.concatenate([real[:8], noise(8, 8, 8, 3, seed=1)]))):
        write(tmp_path / name / "all", pixels)
    expected = run("real", "fake")
    for kind in CONTAINERS:
        assert run(pack(tmp_path / "real", kind), pack(tmp_path / "fake", kind)) == expected, kind


def test_a_datasets_name_stands_for_its_images(run):
    np.save("digits.npy", load_images("digits").pixels)
    assert run("digits", "digits.npy").split()[-1] == "0.000000"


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
        (["good", "absent"], "no such folder or file: absent"),
        (["good/0.png", "good"], "0.png is not a folder"),
        (["good", "empty"], "empty holds no"),
        (["one", "good"], "at least two"),
        (["good", "damaged"], "cannot read the image damaged/1.png"),
        (["good", "good", "--image-size", "0"], "--image-size: must lie"),
        (["good", "good", "--features", "inception", "--feature-weights", "none"], "--feature-weights: no such file"),
        (["narrow.npz", "good"], "--features: narrow.npz has 5 features, and the images 16"),
        (["narrow.npz", "other.npz"], "narrow.npz has 5 features, and other.npz 16"),
        (["good", "other.npz"], "other.npz is measured with timm/other, and the images with pixels"),
        (["oblong.npz", "good"], "oblong.npz: mu and sigma must be numbers of the shapes"),
        (["negative.npz", "good"], "negative.npz: sigma is not a covariance"),
        (["nan.npz", "good"], "nan.npz: mu or sigma holds NaN"),
        (["--save-stats", "good", "narrow.npz"], "--save-stats: narrow.npz exists already"),
        (["--save-stats", "good", "one"], "must end in .npz"),
        (["--save-stats", "good", "absent/new.npz"], "absent is not a folder"),
        (["--save-stats", "narrow.npz", "new.npz"], "holds statistics already"),
    ],
)
def test_bad_input_names_its_cause(arguments, message, run, tmp_path):
    np.savez("narrow.npz", mu=np.zeros(5), sigma=np.eye(5))
    np.savez("oblong.npz", mu=np.zeros(16), sigma=np.eye(16, 5))
    np.savez("negative.npz", mu=np.zeros(16), sigma=-np.eye(16))
    np.savez("nan.npz", mu=np.full(16, np.nan), sigma=np.eye(16))
    np.savez("other.npz", mu=np.zeros(16), sigma=np.eye(16), features="timm/other")
    for name, count in (("good", 2), ("empty", 0), ("one", 1), ("damaged", 2)):
        write(tmp_path / name, np.zeros((count, 4, 4)))
    (tmp_path / "damaged" / "1.png").write_text("not an image")
    with pytest.raises(BadInput, match=message):
        run(*arguments)
