"""The settings at each convolution and matrix product. They act only on a GPU, but can be read anywhere."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.overrides import TorchFunctionMode

from trainables.gan import GanConfig
from trainables.gan_mae import GanMaeConfig
from trainables.precision import full_precision, training_algorithms

GAN = GanConfig(data="digits", width=0.125, features="pixels", fake_samples=64, probe=True, probe_samples=64)


class Convolutions(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.tf32, self.deterministic = set(), set()
        self.benchmark = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (torch.conv2d, torch.conv_transpose2d):
            self.tf32.add(torch.backends.cudnn.allow_tf32)
            self.deterministic.add(torch.backends.cudnn.deterministic)
            self.benchmark.add(torch.backends.cudnn.benchmark)
        if function in (torch.nn.functional.linear, torch.matmul, torch.Tensor.matmul, torch.cdist):
            self.tf32.add(torch.backends.cuda.matmul.allow_tf32)
        return function(*args, **kwargs or {})


@pytest.fixture
def as_in_nvidias_containers():
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(
    ("config", "action"),
    [
        (GAN, "evaluate"),
        (GAN, "export"),
        (GanMaeConfig(probe_samples=64), "evaluate"),
        (GanMaeConfig(stage="finetune"), "test"),
    ],
)
def test_what_is_reported_or_handed_over_is_repeatable_and_free_of_tf32(config, action, as_in_nvidias_containers):
    trainer = config.build("cpu")
    with Convolutions() as seen:
        getattr(trainer, action)()
    assert (seen.tf32, seen.deterministic, seen.benchmark) == ({False}, {True}, {False})
    assert torch.backends.cudnn.allow_tf32 and torch.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize(
    ("config", "benchmark"), [(GAN, True), (GAN.model_copy(update={"cudnn_benchmark": False}), False)]
)
def test_the_gan_trains_with_the_fastest_repeatable_algorithms_and_leaves_the_settings_as_they_were(config, benchmark):
    trainer = config.build("cpu")
    with Convolutions() as seen:
        trainer.train(1)
    assert (seen.deterministic, seen.benchmark) == ({True}, {benchmark})
    assert not torch.backends.cudnn.deterministic and not torch.backends.cudnn.benchmark


@pytest.mark.parametrize("settings", [full_precision, lambda: training_algorithms(benchmark=True)])
def test_threads_that_overlap_keep_their_settings_and_leave_the_scripts_as_they_were(settings):
    def read():
        return torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark

    def work(delay):
        time.sleep(delay)
        with settings():
            time.sleep(0.1)
            return read()

    before, alone = read(), work(0)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [0, 0.05])) == [alone, alone]
    assert read() == before != alone
