import pytest
import torch
from timm.optim import param_groups_layer_decay

from trainables import SettingError
from trainables.gan_mae import GanMaeConfig
from trainables.gan_mae.architecture import Architecture
from trainables.gan_mae.networks import build_vit
from trainables.gan_mae.optimisation import layer_scale


@pytest.fixture
def earlier(build, tmp_path):
    """A pre-training trainer, saved as a search leaves it."""
    trainer = build(image_size=12, patch_size=6, seed=5)
    trainer.train(2)
    (tmp_path / "best").mkdir()
    trainer.save(tmp_path / "best")
    return trainer


def test_layer_wise_rates_and_weight_decay(build):
    trainer = build(stage="finetune", base_lr=0.032, layer_decay=0.5, steps=1, warmup=0.5)
    trainer.train(1)  # whose middle is the peak
    groups = {each: group for group in trainer.optimisers[0].param_groups for each in group["params"]}
    expected = {
        "head.weight": (1e-3, 0.05),
        "fc_norm.weight": (1e-3, 0),
        "blocks.1.mlp.fc1.weight": (5e-4, 0.05),
        "blocks.0.attn.qkv.bias": (2.5e-4, 0),
        "patch_embed.proj.weight": (1.25e-4, 0.05),
        "pos_embed": (1.25e-4, 0),
        "cls_token": (1.25e-4, 0),
    }
    for name, values in expected.items():
        group = groups[trainer.vit.get_parameter(name)]
        assert (group["lr"], group["weight_decay"]) == pytest.approx(values), name
    assert len(groups) == len(list(trainer.vit.parameters()))


def test_layer_wise_rates_of_vit_b_equal_timms():
    with torch.device("meta"):
        vit = build_vit(Architecture("base", 224, 16), "avg", 1000)
    groups = param_groups_layer_decay(vit, layer_decay=0.65)
    expected = {each: group["lr_scale"] for group in groups for each in group["params"]}
    for name, parameter in vit.named_parameters():
        assert layer_scale(name, 12, 0.65) == pytest.approx(expected[parameter]), name


@pytest.mark.parametrize("inside", ["", "best"])
def test_pretrained_gives_the_encoder_and_its_architecture(build, earlier, tmp_path, inside):
    trainer = build(pretrained=tmp_path / inside)
    images = torch.randn(2, 3, 12, 12)
    assert (trainer.config.stage, trainer.config.sizes) == ("finetune", Architecture("tiny", 12, 6))
    tokens = earlier.vit.norm(trainer.vit.eval().forward_features(images))
    assert torch.equal(tokens, earlier.vit.forward_features(images))


def test_the_recipe_follows_the_pretrained_models_size(tmp_path):
    stored = '{"format": 1, "gan_mae": {"model": "large", "image_size": 224, "patch_size": 16}}'
    (tmp_path / "config.json").write_text(stored)
    (tmp_path / "model.safetensors").touch()
    config = GanMaeConfig(pretrained=tmp_path)
    assert (config.model, config.image_size, config.layer_decay, config.drop_path) == ("large", 224, 0.65, 0.2)


def test_another_architecture_than_the_encoders_is_refused(earlier, tmp_path):
    with pytest.raises(SettingError, match=r"patch_size: the encoder in .* has 6"):
        GanMaeConfig(pretrained=tmp_path, patch_size=4).prepare()


def test_the_protocol_notices_a_changed_encoder(earlier, tmp_path):
    config = GanMaeConfig(pretrained=tmp_path)
    before = config.objective.protocol
    earlier.train(1)
    earlier.save(tmp_path / "best")
    assert config.objective.protocol != before
    assert str(tmp_path) not in before


def test_accumulation_equals_one_large_batch(build):
    settings = {"stage": "finetune", "mixup": 0, "cutmix": 0, "drop_path": 0}
    whole, divided = build(**settings), build(**settings, micro_batch_size=3)
    assert divided.train(3) == pytest.approx(whole.train(3))
    torch.testing.assert_close(divided.optimisers[0].state_dict()["state"], whole.optimisers[0].state_dict()["state"])


@pytest.mark.parametrize("setting", ["mixup", "cutmix", "drop_path", "label_smoothing"])
def test_each_regulariser_changes_training(build, setting):
    off = {"stage": "finetune", "mixup": 0, "cutmix": 0, "drop_path": 0, "label_smoothing": 0}
    assert build(**off | {setting: 0.5}).train(3) != build(**off).train(3)


def test_a_classifier_learns_class_folders(build, write_classes, tmp_path):
    trainer = build(stage="finetune", data=write_classes(tmp_path, 20), image_size=8, workers=0, steps=20)
    trainer.train(20)
    assert (trainer.evaluate()["accuracy"], trainer.test()["accuracy"]) == (1, 1)
