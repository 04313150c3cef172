"""A real GAN, from the Python function to the model, the samples and training the winner again."""

import json

import numpy as np
import pytest
from PIL import Image

import tuner
from tuner.record.folder import Folder

pytestmark = pytest.mark.xdist_group("handover")

SEARCH = """
import tuner
changes = {"steps": 120, "evaluate_every": 60, "asha": False, "confirm": None, "trials": 2, "include": [{"lr": 4e-3}]}
changes["include"][0]["ema"] = 0.05
result = tuner.run_search("quickstart", "runs/toy", changes)
print(type(result).__name__, result.best.trial)
"""
WITHOUT_SEARCH_LIBRARIES = """
import runpy, sys
sys.modules.update(dict.fromkeys(["ray", "optuna", "mlflow", "sqlalchemy", "plotly"]))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


@pytest.fixture(scope="module")
def lab(module_lab):
    assert module_lab.python("-c", SEARCH).splitlines()[-1] == "Result 1"
    return module_lab


def test_the_function_raises_on_bad_input():
    with pytest.raises(tuner.BadInput, match=r"config\.width"):
        tuner.run_search("quickstart", overrides={"config.width": -1})


def test_the_registered_model_generates_images_in_a_new_process(lab):
    script = """
import mlflow, torch
model = mlflow.pytorch.load_model("models:/quickstart@best")
print([tuple(model(torch.rand(count, 128) * 2 - 1).shape) for count in (1, 70)])
print(mlflow.models.get_model_info("models:/quickstart@best").signature.inputs.inputs[0].shape)
"""
    variables = {"MLFLOW_TRACKING_URI": f"sqlite:///{lab.output}/mlflow.db", "MLFLOW_DISABLE_TELEMETRY": "true"}
    assert lab.python("-c", script, **variables).splitlines()[:2] == ["[(1, 1, 8, 8), (70, 1, 8, 8)]", "(-1, 128)"]


def test_mlflow_and_the_report_hold_sample_grids(lab):
    grids = sorted(path.name for path in lab.output.glob("mlartifacts/trials/*/artifacts/pictures/samples/*"))
    assert grids == ["step-0000060.png"] * 2 + ["step-0000120.png"] * 2
    assert (lab.output / "report.html").read_text().count('<img src="data:image/png') == 7
    assert "its nearest training image" in (lab.output / "report.html").read_text()


def test_the_result_says_whether_the_winner_copies_and_what_its_average_gains(lab):
    checkpoint = lab.result()["best_checkpoint"]
    assert checkpoint["metrics"]["pixel_distance"] == lab.result()["best"]["value"] != checkpoint["raw_value"] > 0
    assert checkpoint["metrics"]["memorised"] < 0.05 and checkpoint["metrics"]["kid"] > 0


def test_a_sheet_holds_the_samples_enlarged(lab):
    lab.python("-m", "tuner.sample", "runs/toy", "--count", 4, "--to", "four", "--sheet", "new/sheet.PNG")
    sheet, last = (np.asarray(Image.open(lab.path / name)) for name in ("new/sheet.PNG", "four/000003.png"))
    assert sheet.shape == (1030, 1030)
    np.testing.assert_array_equal(sheet[516:1028:64, 516:1028:64], last)


def test_a_sheet_has_full_rows_where_it_can(lab):
    lab.python("-m", "tuner.sample", "runs/toy", "--count", 48, "--sheet", "wide.png")
    assert Image.open(lab.path / "wide.png").size == (8 * 130 + 2, 6 * 130 + 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "give --to FOLDER"),
        ("--sheet a.txt", "must be a file that ends in .png"),
        ("--sheet a.png --count 2000", "at most 1,024"),
        ("--sheet in/a.png --to in", "Put it elsewhere"),
    ],
)
def test_a_wrong_sheet_is_refused(lab, options, cause):
    assert cause in lab.python("-m", "tuner.sample", "runs/toy", *options.split(), status=2)


def test_the_winner_trains_on_from_its_weights(lab):
    options = ["--set", "config.pretrained=runs/toy", "--set", "steps=1", "--set", "config.lr=1e-6"]
    lab.python("-m", "tuner.train", "runs/toy/best.yaml", "--output", "longer", *options)
    longer = json.loads((lab.path / "longer/result.json").read_text())
    assert longer["best"]["value"] == pytest.approx(lab.result()["best"]["value"], rel=0.01)


def test_samples_score_as_the_checkpoint_did_and_a_single_one_is_among_them(lab):
    from sklearn.datasets import load_digits

    (lab.path / "real").mkdir()
    for index, digit in enumerate(load_digits().images):
        Image.fromarray(np.round(digit * 255 / 16).astype(np.uint8)).save(lab.path / f"real/{index}.png")
    lab.python("-m", "tuner.sample", "runs/toy", "--count", 2000, "--to", "many")
    lab.python("-m", "tuner.sample", "runs/toy", "--count", 1, "--to", "one")
    assert len(list((lab.path / "many").iterdir())) == 2000
    assert [path.read_bytes() for path in (lab.path / "one").iterdir()] == [(lab.path / "many/000000.png").read_bytes()]
    distance = float(lab.python("-m", "tuner.fid", "real", "many", "--features", "pixels").split()[-1])
    assert distance == pytest.approx(lab.result()["best"]["value"], rel=0.1)
    assert "new or empty folder" in lab.python("-m", "tuner.sample", "runs/toy", "--to", "many", status=2)


def test_best_yaml_trains_the_winner_again_without_ray_optuna_or_mlflow(lab):
    lab.python("-c", WITHOUT_SEARCH_LIBRARIES, "tuner.train", "runs/toy/best.yaml", "--output", "again")
    again = json.loads((lab.path / "again/result.json").read_text())
    assert again["trials"][0]["history"] == lab.result()["trials"][1]["history"]
    assert Folder(str(lab.path / "again")).best.is_dir()
