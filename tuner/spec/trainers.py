"""Finds the config class that the spec's `trainer` names."""

import importlib
import inspect
import sys
from contextlib import redirect_stdout
from pathlib import Path

from trainables import TrainerConfig
from tuner.errors import BadInput, describe
from tuner.spec.messages import near_miss

BUILT_IN = {
    "gan": "trainables.gan:GanConfig",
    "gan_mae": "trainables.gan_mae:GanMaeConfig",
    "script": "trainables.script:ScriptConfig",
}


def split_name(trainer: str) -> tuple[str, str]:
    """The module and the class."""
    module_name, colon, class_name = BUILT_IN.get(trainer, trainer).partition(":")
    if not colon or not all(part.isidentifier() for part in [*module_name.split("."), class_name]):
        raise BadInput(
            f"trainer: {trainer!r} is not {', '.join(BUILT_IN)} or module:Class.{near_miss(trainer, BUILT_IN)}"
        )
    if module_name.endswith(".py"):
        raise BadInput(f"trainer: name the module without .py: {module_name.removesuffix('.py')}:{class_name}")
    return module_name, class_name


def find_config(trainer: str, folder: str | None) -> type[TrainerConfig]:
    module_name, class_name = split_name(trainer)
    if folder and trainer not in BUILT_IN and folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):  # stdout belongs to --check's JSON
            module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise BadInput(f"trainer: cannot import {module_name}: {describe(error)}") from None
    config = getattr(module, class_name, None)
    if config is None:
        raise BadInput(f"trainer: {module!r} has no {class_name}.{near_miss(class_name, dir(module))}")
    if not (isinstance(config, type) and issubclass(config, TrainerConfig)):
        raise BadInput(f"trainer: {class_name} must be a subclass of trainables.TrainerConfig")
    if inspect.isabstract(config):
        raise BadInput(f"trainer: {class_name} must define {' and '.join(sorted(config.__abstractmethods__))}")
    return config


def import_root(module_name: str) -> Path:
    """The entry of `sys.path` through which a module was imported."""
    file = Path(str(sys.modules[module_name].__file__))
    return file.parents[module_name.count(".") + (file.stem == "__init__")]


def is_installed(root: Path) -> bool:
    return root.name in ("site-packages", "dist-packages")


def own_code(trainer: str) -> Path | None:
    """The folder from which the user's trainer was imported, or None if it is built in or installed."""
    if trainer in BUILT_IN:
        return None
    folder = import_root(trainer.partition(":")[0])
    return None if is_installed(folder) else folder
