import subprocess
import sys
from importlib.resources import files

import pytest
from pydantic import ValidationError
from ruamel.yaml import YAML

from trainables.gan import GanConfig
from trainables.gan.loop import METHODS
from trainables.gan.methods import defaults
from trainables.gan.methods.distgan import reconstruction_weight
from trainables.gan.networks import Networks
from tuner.errors import BadInput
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
    def rates(config, *steps):
        method = METHODS[config.method](config, Networks(config, 8, 1))
        return [config.lr * method.lr_factor(step) for step in steps]

    resnet, dcgan = (GanConfig(steps=1000, width=0.01, architecture=name) for name in ("resnet", "dcgan"))
    steps = (0, 500, 625, 750, 900)
    assert [reconstruction_weight(resnet, step) for step in steps] == pytest.approx([0.05, 0.05, 0.025, 0, 0])
    assert rates(resnet, *steps) == pytest.approx([1e-4, 1e-4, 7.5e-5, 5e-5, 2e-5])
    assert (reconstruction_weight(dcgan, 900), *rates(dcgan, 900)) == (0.05, 2e-4)
    assert rates(GanConfig(steps=1000, width=0.01, method="ssgan"), 900) == [2e-4]


@pytest.mark.parametrize("method", ["distgan", "ssgan"])
def test_the_papers_methods_have_no_average_no_augmentation_and_one_learning_rate(method):
    config = GanConfig(method=method, lr=0.003)
    assert (config.ema, config.augment, config.lr_d) == (0, 0, 0.003)


def test_check_shows_what_follows_the_data_as_auto():
    config = load("photos_cpu").resolved().config
    assert [config[key] for key in ("gamma", "augment", "precision")] == ["auto"] * 3


def test_auto_follows_the_image_size_and_the_number_of_images(tmp_path, write_images):
    write_images(tmp_path, shape=(32, 32, 3))
    small, large = (
        GanConfig(method="rpgan", data=str(tmp_path), image_size=side).without_auto("cpu") for side in (32, 64)
    )
    assert (small.gamma, large.gamma) == (0.0125, 0.00625)
    assert (small.augment, defaults.for_data(32, 50_000)["augment"]) == (1, 0)


@pytest.mark.parametrize(
    ("key", "value"), [("gamma", -1), ("gamma", True), ("gamma", "high"), ("augment", 2), ("ema", -1)]
)
def test_a_wrong_number_is_refused_in_one_line(key, value):
    with pytest.raises(BadInput) as refusal:
        load("photos_cpu", [f"config.{key}={value}"])
    assert [problem.split(": ")[1] for problem in refusal.value.problems] == [f"config.{key}"]


OTHER_VALUES = {
    "loss": "log",
    "lambda_d": 3.0,
    "lambda_g": 3.0,
    "lambda_p": 3.0,
    "lambda_r": 300.0,
    "gamma": 3.0,
    "penalty_every": 3,
    "task_form": "release",
    "resnet_form": "release",
}


@pytest.mark.parametrize(("task", "architecture"), [("none", "cnn"), ("ms", "resnet")])
@pytest.mark.parametrize("method", METHODS)
def test_a_setting_is_declared_inactive_exactly_if_it_has_no_effect(method, task, architecture):
    base = {"data": "digits", "width": 1 / 32, "batch_size": 4, "d_steps": 1, "precision": "fp32"}
    base |= {"method": method, "task": task, "architecture": architecture}

    def losses(**changes):
        return GanConfig(**base, **changes).build("cpu").train(2)

    unchanged = losses()
    without_effect = {key for key, value in OTHER_VALUES.items() if losses(**{key: value}) == unchanged}
    assert without_effect == GanConfig(**base).inactive_settings()


@pytest.mark.parametrize("name", sorted(SPACES))
def test_every_search_tries_the_average_and_no_figure_does(name):
    plan, space = load(name), SPACES[name]
    baseline, search = plan.config({}), plan.spec.search
    if name.startswith("photos"):
        assert baseline.ema > 0
        return
    assert (baseline.lr, baseline.ema, baseline.augment) == (2e-4, 0, 0)
    if name.startswith("figure"):
        assert {"task": "none"} in space["include"] and "ema" not in search
    else:
        assert space["confirm"] and search["ema"].low > 0
        assert baseline.task == "none" or search["lambda_d"].low == 0.05


def test_the_release_twin_differs_in_the_model_alone():
    twin, original = SPACES["resnet_cifar_release"], SPACES["resnet_cifar"]
    assert twin == original | {"config": original["config"] | {"resnet_form": "release", "task_form": "release"}}


def test_the_ss_twin_differs_in_the_task_alone():
    twin = SPACES["resnet_cifar_ss"]
    assert twin["config"]["task"] == "ss"
    assert {**twin, "config": {**twin["config"], "task": "ms"}} == SPACES["resnet_cifar"]


def test_the_twin_without_a_task_differs_in_that_and_its_weights_alone():
    twin, original = SPACES["resnet_cifar_none"], SPACES["resnet_cifar"]
    search = {key: value for key, value in original["search"].items() if not key.startswith("lambda_")}
    assert twin == original | {"config": original["config"] | {"task": "none"}, "search": search}
