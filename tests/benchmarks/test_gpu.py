"""The GPU benchmark's code, on the CPU at a small size."""

import re

import pytest
import torch

from benchmarks import gpu, step_subjects
from benchmarks.gpu_checks import checks
from trainables.gan.loop import Loop

SMALL = {"width": 1 / 64, "batch_size": 4, "fake_samples": 16}


def test_it_checks_then_times_then_draws_a_curve(capsys):
    options = "--device cpu --width 0.016 --batch-size 4 --steps 1 --trials 1 --curve-seconds 0 --data"
    with step_subjects.noise_images(8) as data:
        assert gpu.main([*options.split(), data]) == 0
    pattern = r"ok +ssgan: weights.*resumed.*× as fast.*1 at once +[\d.]+ steps/s.*step +10 +[\d.]+"
    assert re.search(pattern, capsys.readouterr().out, re.DOTALL)


def test_a_resume_that_forgets_adams_state_fails_its_check(monkeypatch):
    monkeypatch.setattr(Loop, "restore", lambda *_: None)
    with step_subjects.noise_images(8) as data:
        config = step_subjects.resnet(data, **step_subjects.SSGAN, **SMALL)
        failed = [name for name, figure, limit in checks(config, "cpu") if figure > limit]
    assert "weights when resumed" in failed


def test_without_a_gpu_it_exits_2(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match="2"):
        gpu.main([])
    assert "has no GPU" in capsys.readouterr().err
