"""The step benchmark compares like with like."""

import re

import pytest
import torch

from benchmarks import step, step_subjects
from trainables.gan import GanConfig
from trainables.gan.draws import Draws
from trainables.gan.fast import accelerate
from trainables.gan.layers import weighted_layers
from trainables.gan.methods.ssgan import SsGan
from trainables.gan.networks import Networks

SMALL = ["--width", "0.03125", "--batch-size", "4", "--rounds", "1"]


def test_the_ratio_is_the_baselines_time_over_ours(capsys):
    step.main(SMALL)
    plain, ours, ratio = re.search(
        r"its plain form +([\d.]+) ms\n +fp32 +([\d.]+) ms +([\d.]+)×", capsys.readouterr().out
    ).groups()
    assert float(ratio) == pytest.approx(float(plain) / float(ours), rel=0.05)


def test_each_form_is_compared_with_the_fastest_baseline_of_its_own_precision(capsys, monkeypatch):
    seconds = {
        "torch-mimicry": 12,
        "torch-mimicry, channels-last": 8,
        "torch-mimicry, bf16, channels-last": 3,
        "its plain form": 20,
        "fp32": 4,
        "bf16": 2,
    }

    def made_up_times(subjects, *_):
        for subject in subjects.values():
            subject(1)
        return {name: seconds[name] for name in subjects}

    monkeypatch.setattr(step, "use_bf16", lambda *_: True)
    monkeypatch.setattr(step_subjects, "step_times", made_up_times)
    step.main(SMALL)
    assert re.findall(r"(\w+) +[\d.]+ ms +([\d.]+)× as fast as (.*)", capsys.readouterr().out) == [
        ("fp32", "2.00", "torch-mimicry, channels-last"),
        ("bf16", "1.50", "torch-mimicry, bf16, channels-last"),
        ("fp32", "5.00", "its plain form"),
    ]


def test_a_missing_peer_is_named(capsys, monkeypatch):
    monkeypatch.setattr(step_subjects, "has_peer", lambda: False)
    step.main(SMALL)
    assert "not measured: pip install --no-deps torch-mimicry" in capsys.readouterr().out


def test_with_the_peers_weights_our_discriminator_has_the_peers_loss():
    networks = step_subjects.peer_networks(1 / 16)
    peer = networks[1]
    peer(torch.zeros(1, 3, 32, 32))  # one power iteration
    config = GanConfig(**step_subjects.SSGAN, width=1 / 16, batch_size=8)
    ours = Networks(config, 32, 3)
    theirs = [layer for layer in peer.modules() if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear)]
    for layer, source in zip(weighted_layers(ours.discriminator), theirs, strict=True):
        layer.bias.data = source.bias.data
        if isinstance(source, torch.nn.Conv2d):  # with torch's spectral norm
            layer.weight.data, layer.u, layer.v = source.weight_orig.data, source.weight_u, source.weight_v
        else:  # with its own, which iterates even in evaluation
            layer.weight.data, layer.u = source.weight.data, source.sn_u[0].clone()
            layer.power_iteration()
    peer.eval()
    # The peer's in-place ReLU also reaches its shortcuts, which the SN-GAN block does not intend.
    for block in (peer.block2, peer.block3, peer.block4):
        block.activation = torch.nn.ReLU()
    draws = Draws(config, torch.randint(256, (8, 32, 32, 3), dtype=torch.uint8), 1)
    draws.move_to(0)
    batch = draws.batch(0)
    expected = peer.compute_gan_loss(peer(batch.real)[0], peer(ours.generator(batch.noise))[0])
    expected += peer.compute_ss_loss(batch.real, scale=1.0)[0]
    torch.testing.assert_close(sum(SsGan(config, accelerate(ours, 8)).discriminator(batch)), expected)
