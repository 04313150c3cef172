"""A trainer that costs no compute, for measuring the search itself.

Faults are injected through the folder $WALK_TROUBLE. A file there named `prepare`, `train` or `save`, containing
`raise`, `hang` or `leak`, makes that method fail once. While a file named `broken` exists, every step fails.
"""

import json
import os
import random
import time
from pathlib import Path

from trainables import Objective, TrainerConfig

_leaked: list[bytes] = []


def _meet_trouble(place: str) -> None:
    if "WALK_TROUBLE" not in os.environ:
        return
    folder = Path(os.environ["WALK_TROUBLE"])
    if place == "train" and (folder / "broken").exists():
        raise RuntimeError("the machine is broken")
    try:
        trouble = (folder / place).rename(folder / f"met-{os.getpid()}").read_text()
    except FileNotFoundError:
        return
    if trouble == "raise":
        raise OSError("a passing error")
    if trouble == "hang":
        time.sleep(1e6)
    _leaked.append(b"")


class WalkConfig(TrainerConfig):
    x: float = 0.5
    y: float = 0.5
    sleep: float = 0.0  # seconds a step

    @property
    def objective(self) -> Objective:
        return Objective("distance", "min")

    def prepare(self) -> None:
        _meet_trouble("prepare")

    def build(self, device: str) -> Walk:
        if _leaked:  # once it has begun, every trial of this worker leaks
            _leaked.append(b"x" * 2**28)
        return Walk(self)


class Walk:
    """Each value depends on all earlier ones, so an interval that is skipped or run twice shows in the curve."""

    def __init__(self, config: WalkConfig) -> None:
        self._config, self._gap = config, 1.0

    def train(self, steps: int) -> dict[str, float]:
        time.sleep(self._config.sleep * steps)
        for _ in range(steps):
            self._gap *= random.Random(f"{self._config.seed} {self._config.x} {self._gap}").uniform(0.5, 1.1)
        _meet_trouble("train")
        return {"gap": self._gap}

    def evaluate(self) -> dict[str, float]:
        return {"distance": (self._config.x - 0.2) ** 2 + (self._config.y - 0.3) ** 2 + self._gap}

    def save(self, directory: Path) -> None:
        _meet_trouble("save")
        (directory / "gap.json").write_text(json.dumps(self._gap))

    def load(self, directory: Path) -> None:
        self._gap = json.loads((directory / "gap.json").read_text())
