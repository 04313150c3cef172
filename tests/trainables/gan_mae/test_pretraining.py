import copy
import math
from pathlib import Path

import numpy as np
import pytest
import timm
import torch

from trainables import Diverged
from trainables.gan_mae.passes import Passes


def weights(network):
    return copy.deepcopy(network.state_dict())


def record_steps(trainer):
    """For each optimiser step from now on: its gradients, and the parts of the network that it changed."""
    steps, before = [], {}

    def start(*_):
        before.update(weights(trainer.network))

    def finish(*_):
        network = trainer.network
        gradients = {name: each.grad.clone() for name, each in network.named_parameters() if each.grad is not None}
        changed = {key.split(".")[0] for key, now in network.state_dict().items() if not torch.equal(now, before[key])}
        steps.append((gradients, changed))

    for optimiser in trainer.optimisers:
        optimiser.register_step_pre_hook(start)
        optimiser.register_step_post_hook(finish)
    return steps


def test_the_g_step_leaves_the_head_and_the_d_step_the_decoder(build):
    trainer = build()
    steps = record_steps(trainer)
    trainer.train(2)
    assert [changed for _, changed in steps] == [{"encoder", "decoder"}, {"encoder", "head"}] * 2
    assert all({name.split(".")[0] for name in gradients} == changed for gradients, changed in steps)


def test_plain_mae_has_no_discriminator_step(build):
    trainer = build(adversarial=False)
    steps = record_steps(trainer)
    assert set(trainer.train(2)) == {"reconstruction_loss"}
    assert [changed for _, changed in steps] == [{"encoder", "decoder"}] * 2


@pytest.mark.parametrize("micro_batch_size", [4, 3])
def test_accumulation_equals_one_large_batch(build, micro_batch_size):
    settings = {"adaptive_weight": False, "adversarial_weight": 0.5, "crop_scale": 0.3, "flip": True}
    whole, divided = build(**settings), build(**settings, micro_batch_size=micro_batch_size)
    expected, steps = record_steps(whole), record_steps(divided)
    assert divided.train(3) == pytest.approx(whole.train(3), rel=1e-4)
    # Gradients, as Adam would hide a wrong scale.
    torch.testing.assert_close([step[0] for step in steps], [step[0] for step in expected], rtol=1e-3, atol=1e-5)


def test_positions_stay_fixed(build):
    trainer = build()
    before = trainer.network.positions.clone()
    trainer.train(2)
    assert torch.equal(trainer.network.positions, before)


def test_both_rates_warm_up_and_then_follow_a_cosine(build):
    trainer, rates = build(steps=5, warmup=0.2, base_lr=0.032), []
    for _ in range(5):
        trainer.train(1)
        (rate,) = {group["lr"] for optimiser in trainer.optimisers for group in optimiser.param_groups}
        rates.append(rate)
    decay = [math.cos(math.pi * sixteenths / 16) ** 2 for sixteenths in (1, 3, 5, 7)]
    assert rates == pytest.approx([0.001 * share for share in (0.5, *decay)])


def test_matched_mae_spends_the_flops_of_gan_mae_to_within_one_update(build):
    gan_mae, mae, unmatched = build(), build(adversarial=False, match_flops=True), build(adversarial=False)
    updates = record_steps(mae)
    for trainer in (gan_mae, mae, unmatched):
        trainer.train(3)
        trainer.train(7)
    budget, spent, ten = (trainer.evaluate()["train_flops"] for trainer in (gan_mae, mae, unmatched))
    assert budget - ten / 10 < spent <= budget
    assert spent == len(updates) * ten / 10
    assert 0 < mae.optimisers[0].param_groups[0]["lr"] < 0.01 * mae.optimisers[0].param_groups[0]["peak_lr"]


def test_training_lowers_the_reconstruction_loss_and_teaches_the_discriminator(build):
    trainer = build(steps=100, batch_size=32)
    early, _, late = (trainer.train(steps) for steps in (10, 80, 10))
    assert late["reconstruction_loss"] < 0.7 * early["reconstruction_loss"]
    assert late["discriminator_accuracy"] > 0.6


def test_bf16_computes_nearly_the_same_step(build):
    half, full = build(precision="bf16").train(1), build().train(1)
    assert half != full
    assert half == pytest.approx(full, rel=0.1)


def test_a_broken_encoder_is_never_scored(build):
    trainer = build()
    torch.nn.init.constant_(trainer.vit.norm.weight, math.inf)
    with pytest.raises(Diverged, match="not finite"):
        trainer.evaluate()


@pytest.mark.parametrize(("logit", "flagged"), [(1e3, False), (-1e3, True)])
def test_picture_rows_are_original_masked_reconstructed_and_flagged(build, logit, flagged):
    trainer = build()
    torch.nn.init.constant_(trainer.network.head.bias, logit)
    picture = trainer.pictures()["reconstructions"].astype(int)
    original, masked, rebuilt, judged = (picture[2 + 34 * row :][:32, 2:34] for row in range(4))
    hidden = masked != original
    assert np.array_equal(original[::4, ::4], trainer.splits.validation.image(0))
    assert (masked[hidden] == 128).all()
    assert 0.4 < hidden.mean() <= 0.5
    assert np.array_equal(rebuilt[masked != 128], original[masked != 128])
    assert (rebuilt != original).any()
    assert (judged[..., 0] > rebuilt[..., 0]).any() == flagged


@pytest.mark.parametrize(
    "settings", [{"probe_pool": "avg"}, {"probe_pool": "token"}, {"stage": "finetune"}, {"precision": "bf16"}]
)
def test_timm_loads_a_checkpoint_and_gives_the_same_outputs(build, tmp_path, settings):
    trainer = build(**settings)
    trainer.train(2)
    trainer.save(tmp_path)
    model = timm.create_model(f"local-dir:{tmp_path}", pretrained=True).eval()
    preprocess = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    shown = trainer.splits.test[:5]
    images = torch.stack([preprocess(shown.image(index)) for index in range(5)])
    torch.testing.assert_close(model(images), trainer.outputs(shown)[0])


def test_the_exported_encoder_traces_with_any_batch_size(build):
    trainer = build()
    module, example = trainer.export()
    program = torch.export.export(module, (example,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    images = torch.randn(5, 3, 8, 8)
    torch.testing.assert_close(program.module()(images), trainer.vit(images))


def test_rescoring_validates_on_other_images_and_fits_the_probe_without_them(build, monkeypatch):
    trainer = build(probe_samples=300)
    trainer.train(10)
    read, outputs = [], trainer.outputs
    monkeypatch.setattr(trainer, "outputs", lambda split: read.append(set(split.members)) or outputs(split))
    first, again, other = (trainer.rescore(seed) for seed in (1, 1, 2))
    (fitted, scored), splits = read[:2], trainer.splits
    assert (len(fitted), len(scored)) == (300, len(splits.validation))
    assert not scored & (fitted | set(splits.validation.members))
    assert first == again and read[4] != fitted and read[5] == scored
    for rescored in (first, other):
        assert rescored == pytest.approx(trainer.evaluate(), abs=0.1)


def test_d_gets_the_same_images_from_the_host_as_it_would_from_the_device(build, monkeypatch):
    """They wait there in bf16, which is what D's first layer makes of them anyway."""
    trainer = build(precision="bf16", micro_batch_size=3)
    made, judged = [], []
    generator, discriminator = Passes.generator, Passes.discriminator
    monkeypatch.setattr(Passes, "generator", lambda *a: made.append(generator(*a)) or made[-1])
    monkeypatch.setattr(Passes, "discriminator", lambda *a: judged.append(a[1]) or discriminator(*a))
    trainer.train(1)
    assert [len(patches) for patches in judged] == [3, 3, 2]
    for (_, corrupted, _), patches in zip(made, judged, strict=True):
        assert torch.equal(trainer.passes.judge(patches), trainer.passes.judge(corrupted))


STORED = Path(__file__).parent / "format_1"  # never regenerated
IMAGES = torch.linspace(-1, 1, 2 * 3 * 64).view(2, 3, 8, 8).mul(9).sin()


def test_a_checkpoint_in_format_1_scores_and_continues_as_in_the_release_that_stored_it(build):
    trainer = build(steps=40, batch_size=6, micro_batch_size=4, probe_samples=200)
    trainer.load(STORED)
    before, after = np.load(STORED / "features.npy")
    np.testing.assert_allclose(trainer.export()[0](IMAGES), before, atol=1e-5)
    assert trainer.evaluate()["probe_accuracy"] == pytest.approx(0.850, abs=0.01)
    losses = {"reconstruction_loss": 1.2792, "adversarial_loss": -1.1866, "gamma": 0.0770}
    losses |= {"discriminator_loss": 0.5826, "discriminator_accuracy": 0.7083}
    assert trainer.train(5) == pytest.approx(losses, abs=1e-3)
    np.testing.assert_allclose(trainer.export()[0](IMAGES), after, atol=1e-4)


def test_its_encoder_can_be_fine_tuned(build):
    stored, trainer = build(), build(pretrained=STORED)
    stored.load(STORED)
    torch.testing.assert_close(trainer.vit.blocks.state_dict(), stored.vit.blocks.state_dict(), rtol=0, atol=0)
