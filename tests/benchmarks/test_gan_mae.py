import os
from unittest.mock import patch

import pytest
from PIL import Image

from benchmarks import gan_mae, gan_mae_equal_flops, processes
from tests.support.harness import InThisProcess


@pytest.fixture(autouse=True)
def _private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path))


def rows(output):
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines() if line.startswith("|")]
    return {name: values for name, *values in cells}


def test_the_step_benchmark_gives_gan_mae_over_mae(capsys):
    gan_mae.main(["--model", "tiny", "--batch-size", "2", "--rounds", "1"])
    table = rows(capsys.readouterr().out)
    mae, both, ratio = map(float, table["GFLOPs an image"])
    assert 1 < ratio == pytest.approx(both / mae, abs=0.01)
    assert len(table["Seconds a step"]) == 3


@patch.dict(os.environ)
def test_the_benchmark_of_processes_gives_a_figure_for_each_column(capsys, monkeypatch):
    monkeypatch.setitem(processes.CASES, "small", (1, {"batch_size": 4, "probe_samples": 20, "validation_samples": 20}))
    monkeypatch.setattr("tuner.engine.local.WorkerProcess", InThisProcess)  # so that only the group imports torch
    processes.main(["--cases", "small", "--rounds", "1"])
    table = rows(capsys.readouterr().out)
    figures = [float(cell.split()[0]) for cell in table["small"]]
    assert len(figures) == len(table["Case"]) and min(figures) > 0


def test_the_comparison_gives_both_methods_the_same_flops(capsys, tmp_path):
    settings = ["--steps", "10", "--seeds", "1", "--evaluations", "1", "--set", "probe_samples=50"]
    gan_mae_equal_flops.main(["digits", *settings, "--plot", str(tmp_path / "plot.png")])
    table = rows(capsys.readouterr().out)
    assert float(table["None"][0]) == 0
    assert float(table["MAE"][0]) == pytest.approx(float(table["GAN-MAE"][0]), rel=0.05)
    assert float(table["MAE"][1]) > float(table["GAN-MAE"][1])
    with Image.open(tmp_path / "plot.png") as picture:
        assert picture.format == "PNG"
