import subprocess
import sys
from importlib.resources import files

import pytest
from pydantic import ValidationError
from ruamel.yaml import YAML

from trainables.gan import GanConfig, schedules
from tuner.spec.load import load

SPACES = {
    file.name.removesuffix(".yaml"): space
    for file in files("search_spaces").iterdir()
    if file.name.endswith(".yaml") and (space := YAML(typ="safe").load(file.read_bytes()))["trainer"] == "gan"
}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"architecture": "dcgan"}, ("log", 1, 0.1, 0.5, 0.9, 1)),
        ({"architecture": "cnn"}, ("hinge", 1, 0.01, 0.5, 0.9, 1)),
        ({"architecture": "resnet"}, ("hinge", 0.5, 0.1, 0, 0.9, 1)),
        ({"architecture": "CNN", "data": "STL10"}, ("hinge", 0.5, 0.05, 0.5, 0.9, 1)),
        ({"architecture": "resnet", "data": "stl10"}, ("hinge", 1, 0.01, 0, 0.9, 1)),
        ({"architecture": "resnet", "task": "ss"}, ("hinge", 0.5, 0, 0, 0.9, 1)),
        ({"method": "ssgan"}, ("hinge", 1, 0.2, 0.5, 0.999, 10)),
        ({"method": "ssgan", "beta1": 0, "d_steps": 1}, ("hinge", 1, 0.2, 0, 0.999, 1)),
    ],
)
def test_defaults_are_the_published_settings(given, expected):
    dumped = GanConfig(**given).model_dump()
    assert tuple(dumped[key] for key in ("loss", "lambda_d", "lambda_g", "beta1", "beta2", "d_steps")) == expected
    assert type(dumped["beta1"]) is float


@pytest.mark.parametrize("wrong", [{"image_size": 30}, {"features": "vgg"}, {"features": "timm/"}, {"beta2": 1}])
def test_a_wrong_setting_is_refused_by_name(wrong):
    with pytest.raises(ValidationError) as refusal:
        GanConfig(**wrong)
    assert [error["loc"] for error in refusal.value.errors()] == [tuple(wrong)]


def test_reading_a_config_imports_nothing_heavy():
    code = "import sys, trainables.gan; trainables.gan.GanConfig(); print(*{'torch', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_schedules_follow_the_release():
    resnet, dcgan = GanConfig(steps=1000), GanConfig(steps=1000, architecture="dcgan")
    steps = (0, 500, 625, 750, 900)
    assert [schedules.rebuilt_weight(resnet, step) for step in steps] == pytest.approx([0.05, 0.05, 0.025, 0, 0])
    assert [schedules.learning_rate(resnet, step) for step in steps] == pytest.approx([1e-4, 1e-4, 7.5e-5, 5e-5, 2e-5])
    assert (schedules.rebuilt_weight(dcgan, 900), schedules.learning_rate(dcgan, 900)) == (0.05, 2e-4)
    assert schedules.learning_rate(GanConfig(steps=1000, method="ssgan"), 900) == 2e-4


@pytest.mark.parametrize("name", sorted(SPACES))
def test_every_bundled_space_is_valid_and_starts_from_the_papers_learning_rate(name):
    assert load(name).config({}).lr == 2e-4
    space = SPACES[name]
    assert {"task": "none"} in space["include"] if space.get("sampler") == "grid" else space["confirm"]


def test_the_ss_twin_differs_in_the_task_alone():
    twin = SPACES["resnet_cifar_ss"]
    assert twin["config"]["task"] == "ss"
    assert {**twin, "config": {**twin["config"], "task": "ms"}} == SPACES["resnet_cifar"]
