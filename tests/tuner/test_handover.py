"""A real GAN, from the Python function to the model, the samples and training the winner again."""

import json

import numpy as np
import pytest
from PIL import Image

import tuner
from tests.support.harness import free_port, wait_for
from tuner.record.folder import Folder

pytestmark = pytest.mark.xdist_group("handover")

SEARCH = """
import tuner
changes = {"steps": 120, "evaluate_every": 60, "asha": False, "confirm": None, "trials": 2, "include": [{"lr": 4e-3}]}
changes["include"][0]["ema"] = 0.05
result = tuner.run_search("quickstart", "runs/toy", changes)
print(type(result).__name__, result.best.trial)
"""


@pytest.fixture(scope="module")
def lab(module_lab):
    one_slot = json.dumps({"CPU": 1, "GPU": 0})  # each would import torch
    assert module_lab.python("-c", SEARCH, RAY_OVERRIDE_RESOURCES=one_slot).splitlines()[-1] == "Result 1"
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


def test_mlflows_link_opens_on_the_objective_and_the_settings_and_its_grid_compares_samples(lab, browser):
    ui = lab.start("-m", "tuner.ui", "runs/toy", "--port", port := free_port())
    page = browser.new_page(viewport={"width": 1800, "height": 1000})
    page.route(lambda url: not url.startswith(f"http://127.0.0.1:{port}/"), lambda route: route.abort())
    page.set_default_timeout(120_000)
    page.goto(ui.stdout.readline().split()[2])
    page.wait_for_selector('.ag-header-cell:has-text("lambda_g")')
    page.wait_for_selector('.ag-row[row-index="0"]:has-text("trial 1 (winner)")')
    assert {"best_pixel_distance", "lr", "ema", "state"} < set(page.locator(".ag-header-cell").all_inner_texts())
    assert str(lab.result()["best"]["value"])[:8] in " ".join(page.locator('.ag-row[row-index="0"]').all_inner_texts())
    assert page.get_by_text("Assistant").filter(visible=True).count() == 0

    page.locator("label:has(input[value=CHART])").click()
    card = page.locator('[data-testid="experiment-view-compare-runs-card"]', has_text="samples").first
    drawn = """card => {
        const images = [...card.querySelectorAll("img")].filter(image => image.naturalWidth);
        const canvas = document.createElement("canvas");
        return images.map(image => (canvas.getContext("2d").drawImage(image, 0, 0), canvas.toDataURL()));
    }"""
    last = wait_for(lambda: len(shown := set(card.evaluate(drawn))) == 2 and shown)
    card.get_by_role("slider").press("ArrowLeft")
    wait_for(lambda: len(set(card.evaluate(drawn)) - last) == 2)
    assert card.locator("input").input_value() == "60" and "trial 0 (baseline)" in card.inner_text()
    page.close()  # it would go on drawing
    ui.terminate()
    lab.finish(ui, 143)


def test_the_report_holds_sample_grids(lab):
    assert (lab.output / "report.html").read_text().count('<img src="data:image/png') == 7
    assert "its nearest training image" in (lab.output / "report.html").read_text()


def test_the_result_says_whether_the_winner_copies_and_what_its_average_gains(lab):
    checkpoint = lab.result()["best_checkpoint"]
    assert checkpoint["metrics"]["pixel_distance"] == lab.result()["best"]["value"] != checkpoint["raw_value"] > 0
    assert checkpoint["metrics"]["memorised"] < 0.05 and checkpoint["metrics"]["kid"] > 0


def test_a_sheet_holds_the_samples_enlarged(lab, command):
    command("sample", "runs/toy", "--count", 4, "--to", "four", "--sheet", "new/sheet.PNG")
    sheet, last = (np.asarray(Image.open(lab.path / name)) for name in ("new/sheet.PNG", "four/000003.png"))
    assert sheet.shape == (1030, 1030)
    np.testing.assert_array_equal(sheet[516:1028:64, 516:1028:64], last)


def test_a_sheet_has_full_rows_where_it_can(lab, command):
    command("sample", "runs/toy", "--count", 48, "--sheet", "wide.png")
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


def test_samples_score_as_the_checkpoint_did_and_a_single_one_is_among_them(lab, command):
    from sklearn.datasets import load_digits

    (lab.path / "real").mkdir()
    for index, digit in enumerate(load_digits().images):
        Image.fromarray(np.round(digit * 255 / 16).astype(np.uint8)).save(lab.path / f"real/{index}.png")
    lab.python("-m", "tuner.sample", "runs/toy", "--count", 2000, "--to", "many")
    command("sample", "runs/toy", "--count", 1, "--to", "one")
    assert len(list((lab.path / "many").iterdir())) == 2000
    assert [path.read_bytes() for path in (lab.path / "one").iterdir()] == [(lab.path / "many/000000.png").read_bytes()]
    printed, _ = lab.start("-m", "tuner.fid", "real", "many", "--features", "pixels").communicate()
    distance = float(printed.split()[-1])
    assert distance == pytest.approx(lab.result()["best"]["value"], rel=0.1)
    assert "new or empty folder" in lab.python("-m", "tuner.sample", "runs/toy", "--to", "many", status=2)


def test_best_yaml_trains_the_winner_again_without_ray_optuna_or_mlflow(lab):
    search_libraries = "ray optuna mlflow sqlalchemy plotly"
    lab.python("-m", "tuner.train", "runs/toy/best.yaml", "--output", "again", UNIMPORTABLE=search_libraries)
    again = json.loads((lab.path / "again/result.json").read_text())
    assert again["trials"][0]["history"] == lab.result()["trials"][1]["history"]
    assert Folder(str(lab.path / "again")).best.is_dir()
