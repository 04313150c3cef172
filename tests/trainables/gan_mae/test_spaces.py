import pytest
from ruamel.yaml import YAML

from trainables.gan_mae import GanMaeConfig
from tuner.spec.load import bundled

IMAGENET = 1_281_167


@pytest.mark.parametrize(
    ("name", "images", "epochs"),
    [
        ("quickstart", 1435, 33),
        ("quickstart_finetune", 1435, 17),
        ("figure4_cpu", 1435, 33),
        ("cifar", 50_000, 200),
        ("imagenet", IMAGENET, 800),
        ("imagenet_mae", IMAGENET, 800),
        ("imagenet_finetune", IMAGENET, 100),
        ("figure4", IMAGENET, 200),
    ],
)
def test_a_space_runs_for_the_epochs_that_it_says(name, images, epochs):
    text = bundled()[f"gan_mae_{name}"].read_text(encoding="utf-8")
    spec = YAML(typ="safe").load(text)
    config = GanMaeConfig(**spec["config"])
    trained_on = images - min(config.validation_samples, images // 5)
    assert round(spec["steps"] * config.batch_size / trained_on) == epochs
    assert f"{epochs} epochs" in text.splitlines()[0]
