"""Each method's defaults, and the settings that only it reads. They are not in its class, which needs torch."""

from collections.abc import Callable
from typing import Any

OWN_SETTINGS = {
    "distgan": {"loss", "lambda_p", "lambda_r"},
    "ssgan": {"loss"},
    "rpgan": {"gamma", "penalty_every"},
}

# (λd, λg) of Dist-GAN with the MS task, as released. Other data takes CIFAR-10's, and `light` takes DCGAN's.
_LAMBDAS = {"dcgan": (1.0, 0.1), "light": (1.0, 0.1), "cnn": (1.0, 0.01), "resnet": (0.5, 0.1)}
_STL_LAMBDAS = {**_LAMBDAS, "cnn": (0.5, 0.05), "resnet": (1.0, 0.01)}


def _distgan(architecture: str, task: str, data: str) -> dict[str, Any]:
    lambda_d, lambda_g = (_STL_LAMBDAS if data == "stl10" else _LAMBDAS)[architecture]
    return {
        "loss": "log" if architecture in ("dcgan", "light") else "hinge",
        "lambda_d": lambda_d,
        "lambda_g": 0.0 if task == "ss" else lambda_g,
        "beta1": 0.0 if architecture == "resnet" else 0.5,
    }


def _ssgan(architecture: str, task: str, data: str) -> dict[str, Any]:
    return {"loss": "hinge", "lambda_d": 1.0, "lambda_g": 0.2, "beta1": 0.5, "beta2": 0.999, "d_steps": 10}


def _rpgan(architecture: str, task: str, data: str) -> dict[str, Any]:
    return {
        "lr": 2e-3 if architecture == "light" else 1e-3,
        "beta1": 0.0,
        "beta2": 0.99,
        "batch_size": 16,
        "ema": 0.05,
        "augment": "auto",
        "lambda_d": 0.1,
        "lambda_g": 0.01,
    }


# These defaults are applied first, because the others depend on them.
CHOICES: dict[str, dict[str, str]] = {"distgan": {}, "ssgan": {}, "rpgan": {"architecture": "light", "task": "none"}}
DEFAULTS: dict[str, Callable[[str, str, str], dict[str, Any]]] = {"distgan": _distgan, "ssgan": _ssgan, "rpgan": _rpgan}


def for_data(side: int, images: int) -> dict[str, float]:
    """The values of `auto`."""
    # On tiny images, a shift by one pixel cuts off too much.
    return {"gamma": 0.4 / side, "augment": 1.0 if images < 20_000 and side >= 32 else 0.0}
