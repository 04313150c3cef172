"""Trainers in plain PyTorch, and the interface through which a search runs them."""

from trainables.protocol import (
    CanDistribute,
    CanExport,
    CanRescore,
    CanSample,
    CanTest,
    Diverged,
    HasAverage,
    HasPictures,
    Measurement,
    Objective,
    Operational,
    PathSetting,
    SettingError,
    Trainer,
    TrainerConfig,
)

__all__ = [
    "CanDistribute",
    "CanExport",
    "CanRescore",
    "CanSample",
    "CanTest",
    "Diverged",
    "HasAverage",
    "HasPictures",
    "Measurement",
    "Objective",
    "Operational",
    "PathSetting",
    "SettingError",
    "Trainer",
    "TrainerConfig",
]
