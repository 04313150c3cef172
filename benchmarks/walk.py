"""A trainer that costs no compute, for measuring the search itself."""

import json
import random
import time
from pathlib import Path

from trainables import Objective, TrainerConfig


class WalkConfig(TrainerConfig):
    x: float = 0.5
    y: float = 0.5
    sleep: float = 0.0  # seconds a step

    @property
    def objective(self) -> Objective:
        return Objective("distance", "min")

    def build(self, device: str) -> "Walk":
        return Walk(self)


class Walk:
    """Each value depends on all earlier ones, so an interval that is skipped or run twice shows in the curve."""

    def __init__(self, config: WalkConfig) -> None:
        self._config, self._gap = config, 1.0

    def train(self, steps: int) -> dict[str, float]:
        time.sleep(self._config.sleep * steps)
        for _ in range(steps):
            self._gap *= random.Random(f"{self._config.seed} {self._config.x} {self._gap}").uniform(0.5, 1.1)
        return {"gap": self._gap}

    def evaluate(self) -> dict[str, float]:
        return {"distance": (self._config.x - 0.2) ** 2 + (self._config.y - 0.3) ** 2 + self._gap}

    def save(self, directory: Path) -> None:
        (directory / "gap.json").write_text(json.dumps(self._gap))

    def load(self, directory: Path) -> None:
        self._gap = json.loads((directory / "gap.json").read_text())
