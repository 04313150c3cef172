import subprocess
import sys

import pytest
from pydantic import ValidationError

from trainables import SettingError
from trainables.data import DATASETS, SHAPES
from trainables.gan_mae import GanMaeConfig


def test_validating_needs_no_heavy_import_and_no_files():
    code = (
        "import sys; from trainables.gan_mae import GanMaeConfig; GanMaeConfig(data='absent', pretrained='absent');"
        "print({'torch', 'numpy', 'sklearn', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_pretraining_defaults_are_table_9():
    config = GanMaeConfig(data="imagenet", model="Base")
    assert (config.beta1, config.beta2, config.weight_decay, config.base_lr) == (0.9, 0.95, 0.05, 1.4e-4)
    assert (config.batch_size, config.warmup, config.crop_scale) == (4096, 40 / 800, 0.2)
    assert (config.sizes.patches, config.visible_patches, config.adversarial_weight) == (196, 49, 1)


@pytest.mark.parametrize(
    ("model", "layer_decay", "drop_path", "epochs"),
    [("small", 0.75, 0.1, 300), ("base", 0.65, 0.1, 100), ("large", 0.65, 0.2, 100)],
)
def test_finetuning_defaults_are_table_10(model, layer_decay, drop_path, epochs):
    config = GanMaeConfig(data="imagenet", model=model, stage="finetune")
    assert (config.beta1, config.beta2, config.weight_decay, config.base_lr) == (0.9, 0.999, 0.05, 5e-4)
    assert (config.layer_decay, config.drop_path, config.warmup) == (layer_decay, drop_path, 5 / epochs)
    assert (config.batch_size, config.label_smoothing) == (1024, 0.1)


def test_a_given_value_beats_the_recipe_even_where_it_is_the_fields_own_default():
    assert GanMaeConfig(model="base", batch_size=32).batch_size == 32


@pytest.mark.parametrize("data", DATASETS)
def test_a_named_dataset_keeps_its_size(data):
    assert GanMaeConfig(data=data, model="base").image_size == SHAPES[data][0]


@pytest.mark.parametrize(
    "settings",
    [{}, {"data": "folder", "model": "large"}, {"data": "cifar10", "pretrained": "absent", "model": "large"}],
)
def test_a_dump_validates_to_the_same_config(settings):
    config = GanMaeConfig(**settings)
    assert GanMaeConfig.model_validate(config.model_dump(mode="json")) == config


@pytest.mark.parametrize(("ratio", "visible"), [(0.01, 3), (0.5, 2), (0.99, 1)])
def test_any_mask_ratio_leaves_patches_of_both_kinds(ratio, visible):
    assert GanMaeConfig(mask_ratio=ratio).visible_patches == visible


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"patch_size": 3}, "patch_size: 3 does not divide the image size, 8"),
        ({"data": "folder", "model": "base", "image_size": 200}, "16 does not divide the image size, 200"),
        ({"patch_size": 8}, "none can be masked"),
        ({"layer_decay": 0.5}, "layer_decay: it has an effect only with stage: finetune"),
        ({"pretrained": "earlier", "mask_ratio": 0.6}, "mask_ratio: it has an effect only with stage: pretrain"),
        ({"pretrained": "earlier", "stage": "pretrain"}, "pretrained: it has an effect only"),
    ],
)
def test_settings_that_cannot_work_together_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        GanMaeConfig(**settings)


@pytest.mark.parametrize(
    ("description", "message"),
    [
        (None, "is not a folder"),
        ("", "holds no encoder"),
        ('{"architecture": "resnet18"}', "holds no encoder"),
        ('{"format": 99, "gan_mae": {}}', "newer release"),
    ],
)
def test_pretrained_must_name_a_gan_mae_search(tmp_path, description, message):
    if description is not None:
        (tmp_path / "run/best").mkdir(parents=True)
        (tmp_path / "run/best/config.json").write_text(description)
        (tmp_path / "run/best/model.safetensors").touch()
    with pytest.raises(SettingError, match=f"pretrained: .*{message}"):
        GanMaeConfig(pretrained=tmp_path / "run").prepare()
