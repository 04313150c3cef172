"""cuDNN's settings at each convolution. They act only on a GPU, but can be read anywhere."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from trainables.gan import GanConfig
from trainables.gan_mae import GanMaeConfig

GAN = GanConfig(data="digits", width=0.125, features="pixels", fake_samples=64, probe=True, probe_samples=64)


class Convolutions(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.tf32, self.deterministic = set(), set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (torch.conv2d, torch.conv_transpose2d):
            self.tf32.add(torch.backends.cudnn.allow_tf32)
            self.deterministic.add(torch.backends.cudnn.deterministic)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("config", "action"), [(GAN, "evaluate"), (GAN, "export"), (GanMaeConfig(probe_samples=64), "evaluate")]
)
def test_what_is_reported_or_handed_over_is_repeatable_and_free_of_tf32(config, action):
    trainer = config.build("cpu")
    with Convolutions() as seen:
        getattr(trainer, action)()
    assert (seen.tf32, seen.deterministic) == ({False}, {True})
    assert torch.backends.cudnn.allow_tf32


def test_the_gan_trains_repeatably_and_leaves_the_setting_as_it_was():
    trainer = GAN.build("cpu")
    with Convolutions() as seen:
        trainer.train(1)
    assert seen.deterministic == {True}
    assert not torch.backends.cudnn.deterministic
