"""The trainers on a stand-in accelerator, which refuses what CUDA refuses and counts what it would spend."""

import functools
import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from trainables.gan import GanConfig
from trainables.gan_mae import GanMaeConfig

pytestmark = pytest.mark.xdist_group("standin")

GAN = {"data": "digits", "features": "pixels", "width": 1 / 32, "batch_size": 6, "fake_samples": 12, "steps": 4}
GAN |= {"precision": "fp32"}
MAE = {"steps": 4, "batch_size": 6, "micro_batch_size": 4, "validation_samples": 10, "precision": "fp32"}
CONFIGS = {
    "distgan": GanConfig(**GAN, ema=0.3, flip=True, probe=True, probe_samples=12),
    "distgan as released": GanConfig(**GAN, architecture="dcgan", task_form="release"),
    "ssgan": GanConfig(**GAN, method="ssgan", architecture="cnn", task="ss", d_steps=2),
    "rpgan": GanConfig(**GAN, method="rpgan", augment=0.7, penalty_every=2),
    "rpgan in bf16": GanConfig(**GAN | {"precision": "bf16"}, method="rpgan", penalty_every=2),
    "gan_mae": GanMaeConfig(**MAE, probe_samples=20),
    "mae": GanMaeConfig(**MAE, probe_samples=20, adversarial=False),
    "finetuning": GanMaeConfig(**MAE, stage="finetune", drop_path=0.5),
}


@pytest.fixture(scope="module")
def on_standin(shared_cache):
    """Calls a function of `on_standin.py`. By name, since importing it here would register the device here."""
    with pytest.MonkeyPatch.context() as patch, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        patch.setenv("TUNER_CACHE", os.fspath(shared_cache))
        call = "getattr(import_module('tests.support.on_standin'), name)(*arguments)"

        def run(name, *arguments):
            names = {"import_module": importlib.import_module, "name": name, "arguments": arguments}
            return pool.submit(eval, call, names).result()

        yield run


@pytest.mark.parametrize("name", CONFIGS)
def test_it_trains_resumes_evaluates_and_exports_as_on_the_cpu_with_one_wait_an_interval(name, on_standin):
    seen = on_standin("whole_life", CONFIGS[name])
    assert seen["waits"] == 1
    resumed, unbroken = seen["resumed"]
    assert resumed == unbroken
    for what in ("losses", "metrics", "rescored"):
        there, on_cpu = seen.get(what, ({}, {}))
        assert there == pytest.approx(on_cpu, rel=0.03 if "bf16" in name else 0.01, abs=1e-4)
    assert seen["differing"] < 0.01


@pytest.mark.parametrize("name", ["distgan", "ssgan", "rpgan"])
def test_images_that_do_not_fit_on_the_card_are_streamed_with_the_same_result_and_no_further_wait(name, on_standin):
    resident, streamed = (on_standin("train_with_images", CONFIGS[name], fitting) for fitting in (True, False))
    assert (streamed["losses"], streamed["waits"]) == (resident["losses"], 1)
    assert streamed["images on the card"] <= 18 < resident["images on the card"] == 1797


def test_it_catches_a_tensor_on_the_wrong_device(on_standin):
    with pytest.raises(RuntimeError, match="expected all tensors on the same device"):
        on_standin("train_with_noise_left_on_the_host", CONFIGS["distgan"])
    with pytest.raises((RuntimeError, TypeError), match="numpy"):
        on_standin("waits_of", "x.numpy()")


def test_it_catches_moments_that_do_not_lie_as_their_parameter_does(on_standin):
    with pytest.raises(RuntimeError, match="must have the same strides"):
        on_standin("train_with_contiguous_moments", CONFIGS["rpgan"])


@pytest.mark.parametrize(
    ("code", "waits"),
    [
        ("float(x.sum())", 1),
        ("x.tolist()", 1),
        ("x[x > 1]", 1),
        ("x.new_tensor([1, 2])", 1),
        ("torch.ones(2).to(x.device)", 1),
        ("torch.ones(2).to(x.device, non_blocking=True)", 0),
        ("x.to('cpu', non_blocking=True)", 0),
        ("(x * 2).sum()", 0),
    ],
)
def test_it_counts_the_waits_that_cuda_has(code, waits, on_standin):
    assert on_standin("waits_of", code) == waits


@pytest.mark.parametrize("stage", ["pretrain", "finetune"])
def test_gan_maes_memory_follows_the_micro_batch_and_not_the_batch(stage, on_standin):
    @functools.cache
    def peak(batch_size, micro_batch_size):
        sizes = {"image_size": 64, "patch_size": 16, "batch_size": batch_size, "micro_batch_size": micro_batch_size}
        return on_standin("peak_bytes", GanMaeConfig(**MAE | sizes, stage=stage))

    one_image = 3 * 64 * 64 * 4
    assert peak(48, 8) - peak(16, 8) < 2 * one_image
    assert peak(48, 24) - peak(16, 8) > 16 * one_image


def test_a_step_stays_lean_and_has_no_image_sized_kernel(on_standin):
    counts = on_standin("count_baselines")
    resnet, photos = counts["resnet_cifar"], counts["photos"]
    assert counts["its last quarter"]["operations"] < resnet["operations"] <= 900
    assert photos["operations"] <= 160
    assert resnet["largest kernel"] == photos["largest kernel"] == 4
    assert resnet["GFLOP"] > photos["GFLOP"] > 0
