"""What the search relies on, for every built-in trainer."""

import itertools
import math

import numpy as np
import pytest
import torch

from trainables import CanRescore, Diverged, HasPictures
from trainables.gan import GanConfig
from trainables.gan_mae import GanMaeConfig

TINY_GAN = {"data": "digits", "features": "pixels", "width": 1 / 32, "batch_size": 6, "fake_samples": 12, "steps": 4}

# Each trains for 4 steps.
CONFIGS = [
    *(
        GanConfig(**TINY_GAN, architecture=architecture, method=method, task=task, d_steps=1 + (method == "ssgan"))
        for architecture, method, task in itertools.product(
            ("dcgan", "cnn", "resnet"), ("distgan", "ssgan", "rpgan"), ("ms", "ss", "none")
        )
    ),
    GanConfig(**TINY_GAN, architecture="dcgan", task_form="release", flip=True, probe=True, probe_samples=30),
    GanConfig(**TINY_GAN, architecture="cnn", task_form="release", task="ss", lambda_g=0.1, loss="log", d_steps=2),
    GanConfig(**TINY_GAN, architecture="resnet", image_size=16, precision="bf16"),
    *(
        GanConfig(
            **TINY_GAN, architecture="light", method=method, ema=0.3, augment=0.7, lr_d=1e-3, d_steps=2, penalty_every=3
        )
        for method in ("distgan", "ssgan", "rpgan")
    ),
    GanConfig(**TINY_GAN, resnet_form="release", task_form="release"),
    GanMaeConfig(steps=4, batch_size=6, micro_batch_size=4, crop_scale=0.5, flip=True, probe_samples=30),
    GanMaeConfig(steps=4, batch_size=6, adversarial=False, match_flops=True, precision="bf16", probe_samples=30),
    GanMaeConfig(steps=4, batch_size=6, micro_batch_size=4, stage="finetune", drop_path=0.5),
]


def label(config):
    names = ("architecture", "method", "task", "stage")
    return "-".join([type(config).__name__, *(getattr(config, name) for name in names if hasattr(config, name))])


@pytest.fixture(params=CONFIGS, ids=label)
def config(request):
    request.param.prepare()
    return request.param


def stored(trainer, folder):
    """What the trainer saves, read back without running any code."""
    folder.mkdir()
    trainer.save(folder)
    return {file.name: torch.load(file, weights_only=True) for file in folder.glob("*.pt")}


def same(a, b):
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b, strict=True))
    return torch.equal(a, b) if isinstance(a, torch.Tensor) else a == b


@pytest.fixture
def undisturbed(config, tmp_path):
    trainer = config.build("cpu")
    trainer.train(4)
    state = stored(trainer, tmp_path / "undisturbed")
    assert state
    return state


def test_training_in_parts_with_evaluations_between_equals_training_at_once(config, undisturbed, tmp_path):
    trainer = config.build("cpu")
    for steps in (1, 3):
        torch.manual_seed(steps)  # the global generator must not matter
        losses = trainer.train(steps)
        metrics = trainer.evaluate()
        if isinstance(trainer, HasPictures):
            assert all(p.dtype == np.uint8 and p.shape[2] in (1, 3) for p in trainer.pictures().values())
        if isinstance(trainer, CanRescore):
            trainer.rescore(5)
    assert same(stored(trainer, tmp_path / "parts"), undisturbed)
    assert losses and config.objective.name in metrics
    assert all(type(value) is float and math.isfinite(value) for value in (losses | metrics).values())


def test_saving_loading_and_continuing_equals_never_stopping(config, undisturbed, tmp_path):
    first, second = config.build("cpu"), config.build("cpu")
    first.train(2)
    assert not same(stored(first, tmp_path / "half"), undisturbed)
    second.load(tmp_path / "half")
    assert second.evaluate() == first.evaluate()
    second.train(2)
    assert same(stored(second, tmp_path / "resumed"), undisturbed)


def test_another_seed_gives_another_run(config):
    other = type(config).model_validate({**config.model_dump(), "seed": config.seed + 1})
    assert other.build("cpu").train(1) != config.build("cpu").train(1)


def test_a_loss_that_is_not_finite_raises_diverged(config, tmp_path):
    def spoil(value):
        if isinstance(value, dict):
            return {key: spoil(part) for key, part in value.items()}
        return (
            value * math.nan if isinstance(value, torch.Tensor) and value.is_floating_point() and value.ndim else value
        )

    trainer = config.build("cpu")
    for name, state in stored(trainer, tmp_path / "spoilt").items():
        torch.save(spoil(state), tmp_path / "spoilt" / name)
    trainer.load(tmp_path / "spoilt")
    with pytest.raises(Diverged):
        trainer.train(2)


def test_a_config_survives_json(config):
    assert type(config).model_validate(config.model_dump(mode="json")) == config
