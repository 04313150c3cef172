"""The toy trainer on a machine that misbehaves.

A file in the folder $TROUBLE names the place, such as `train`, and holds the trouble, such as `hang`. It strikes once.
"""

import os
import time
from pathlib import Path
from typing import Annotated, Literal

from toy import Toy, ToyConfig

from trainables import Operational

LEAKED = []


def meet(place):
    folder = Path(os.environ["TROUBLE"])
    if os.environ.get("CUDA_VISIBLE_DEVICES", "none") == os.environ.get("FULL_CARD"):
        raise RuntimeError("CUDA out of memory")
    try:
        trouble = (folder / place).rename(folder / f"{place}.met").read_text()
    except FileNotFoundError:
        return
    if trouble.startswith("raise "):
        raise RuntimeError(trouble.removeprefix("raise "))
    if trouble == "hang":
        time.sleep(1e6)
    while trouble == "spin":
        pass
    if trouble == "download":
        for _ in range(40):
            with (folder / "download").open("a") as file:
                file.write("data")
            time.sleep(0.1)
    if trouble == "segfault":
        import ctypes

        ctypes.string_at(0)
    while trouble == "fill memory" and len(LEAKED) < 100:
        LEAKED.append(b"x" * 2**27)
        time.sleep(0.1)


class TroubledConfig(ToyConfig):
    leak: int = 0
    graph: Annotated[bool | Literal["auto"], Operational()] = "auto"

    def preflight(self, device):
        meet("preflight")

    def speed_settings(self, device):
        meet("speed")
        return {"graph": True}

    def prepare(self):
        meet("prepare")

    def build(self, device):
        LEAKED.append(b"x" * self.leak)
        return Troubled(self, device)


class Troubled(Toy):
    def train(self, steps):
        print(f"x={self.config.x} at step {self.step}")
        if self.step:
            meet("train")
        elif "FULL_CARD" in os.environ:
            meet("first step")
        return super().train(steps)

    def save(self, directory):
        meet("save")
        super().save(directory)
