"""The GPU benchmark's code, on the CPU at a small size."""

import json
import re

import pytest
import torch
from PIL import Image

from benchmarks import gpu, step_subjects
from benchmarks.gpu_checks import Check, gan_mae_checks, sampling_checks, training_checks
from trainables import precision
from trainables.gan import draws, fast, trainer
from trainables.gan.loop import Loop
from trainables.gan_mae.trainer import Training

SMALL = {"width": 1 / 64, "batch_size": 4, "fake_samples": 16}
OPTIONS = "--device cpu --width 0.016 --batch-size 4 --steps 1 --trials 1 --minutes 0 --fake-samples 16"


@pytest.fixture(autouse=True)
def _few_steps(monkeypatch):
    monkeypatch.setattr("benchmarks.gpu_checks.STEPS", 4)


def failures(checks):
    with step_subjects.noise_images(8) as data:
        config = step_subjects.resnet(data, **step_subjects.SSGAN, **SMALL)
        return [check.name for check in checks(config, "cpu") if not check.passed]


def test_it_checks_then_times_then_draws_curves_and_saves_what_it_prints(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "CURVES", dict.fromkeys(gpu.CURVES, 2))
    with step_subjects.noise_images(8) as data:
        assert gpu.main([*OPTIONS.split(), "--out", str(tmp_path), "--data", data]) == 0
    pattern = r"ok +ssgan: weights.*resumed.*× as fast.*1 at once +([\d.]+) steps/s.*photos: .*step +2 +([\d.]+)"
    rate, distance = map(float, re.search(pattern, capsys.readouterr().out, re.DOTALL).groups())
    saved = json.loads((tmp_path / "gpu.json").read_text())
    assert saved["steps_a_second"]["eager"]["1"] == pytest.approx(rate, abs=0.06)
    assert saved["photos_curve"]["points"][-1]["pixel_distance"] == pytest.approx(distance, abs=0.006)
    assert sum("two processes" in check["name"] for check in saved["checks"]) == 8
    assert list(saved["seconds_a_step"]) == ["SSGAN", "Dist-GAN + MS", "photos"]
    assert Image.open(tmp_path / "resnet_cifar_release.png").size == (8 * 34 + 2, 8 * 34 + 2)


def test_a_curve_ends_with_its_run(tmp_path):
    with step_subjects.noise_images(8) as data:
        config = step_subjects.baseline("photos", data, features="pixels", steps=5, **SMALL)
        points = gpu.curve(config, "cpu", every=2, seconds=1e9, picture=tmp_path / "samples.png")["points"]
    assert [point["step"] for point in points] == [2, 4, 5]


@pytest.mark.parametrize("figure", [1.0, float("nan")])
def test_a_failed_check_is_saved_and_exits_1(figure, monkeypatch, tmp_path):
    monkeypatch.setattr(gpu, "_all_checks", lambda *_: [Check("drift", figure, 0.1)])
    assert gpu.main([*OPTIONS.split(), "--out", str(tmp_path), "--only", "checks"]) == 1
    assert json.loads((tmp_path / "gpu.json").read_text())["checks"][0]["passed"] is False


def test_a_resume_that_forgets_adams_state_fails_its_checks(monkeypatch):
    monkeypatch.setattr(Loop, "restore", lambda *_: None)
    failed = failures(training_checks)
    assert "weights when resumed" in failed
    assert any(re.fullmatch(r"default \w+, weights when resumed", name) for name in failed)


def test_a_fault_that_only_bf16_has_fails_its_checks(monkeypatch):
    forward = fast.FastConv.forward
    monkeypatch.setattr(precision, "use_bf16", lambda *_: True)
    monkeypatch.setattr(fast.FastConv, "forward", lambda s, x: forward(s, -x if s.kernels._bf16 else x))
    failed = failures(training_checks)
    assert any("gradient" in name for name in failed)
    assert all(name.startswith("default bf16") for name in failed)


def test_streaming_that_copies_no_image_fails_its_check(monkeypatch):
    upload = draws.upload
    monkeypatch.setattr(draws, "upload", lambda target, values: target.dtype == torch.uint8 or upload(target, values))
    assert failures(training_checks) == ["weights when the images are streamed"]


def test_sampling_that_does_not_repeat_fails_its_checks(monkeypatch):
    to_pixels, rng = trainer.to_pixels, torch.Generator().manual_seed(0)
    monkeypatch.setattr(trainer, "to_pixels", lambda x: to_pixels(x + 1e-4 * torch.randn(x.shape, generator=rng)))
    assert len(failures(sampling_checks)) == 2


def test_an_evaluation_in_less_than_fp32_fails_its_check(monkeypatch):
    outputs, rounded = Training.outputs, iter([torch.float16, torch.float32])  # fp16 keeps as many bits as TF32
    monkeypatch.setattr(Training, "outputs", lambda *a: [outputs(*a)[0].to(next(rounded)).float()])
    assert [check.name for check in gan_mae_checks("cpu") if not check.passed] == ["features against the CPU's"]


def test_it_needs_no_ray(lab):
    loaded = lab.python("-c", "import sys, benchmarks.gpu; print(*sys.modules)").split()
    assert "torch" in loaded and not {"ray", "optuna", "mlflow"} & set(loaded)


def test_without_a_gpu_it_exits_2(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="2"):
        gpu.main([])
    assert "has no GPU" in capsys.readouterr().err
