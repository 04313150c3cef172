"""A trainer whose curves have a closed form, and which misbehaves on request."""

import json
import math
import os
import random
import signal
import time
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, SecretStr

from trainables import Diverged, Measurement, Objective, Operational, SettingError, TrainerConfig


class Optimiser(BaseModel):
    rate: float = 1.0
    warmup: int = 0


class ToyConfig(TrainerConfig):
    x: float = Field(default=0.9, ge=-10, le=10)
    y: float = 0.9
    layers: int = Field(default=2, ge=1)
    optimiser: Optimiser = Optimiser(warmup=7)
    follows: float = Field(default_factory=lambda values: values.get("layers", 0) * 10.0)
    fault: Literal["none", "nan", "inf", "diverge", "raise", "memory", "exit", "kill", "kill_once", "collapse"] = "none"
    fault_at: int = 0
    diverge_above: float = 100.0
    message: str = "boom"
    mode: Literal["min", "max"] = "min"
    noise: float = 0.0
    ballast: int = 0
    data: Path | None = None
    samples: Annotated[int, Measurement()] = 10
    pause: Annotated[float, Operational()] = 0.0
    trace: Annotated[Path | None, Operational()] = None

    @property
    def objective(self):
        return Objective("score", self.mode, f"{self.samples} samples{self.data.read_text() if self.data else ''}")

    def prepare(self):
        if self.data and not self.data.exists():
            raise SettingError("data", f"{self.data} does not exist")

    def build(self, device):
        return Toy(self, device)

    def hopeless(self, metrics):
        return "collapsed" if self.fault == "collapse" else None


def expected(config, step):
    """The value at `step` of a run that nothing disturbed."""
    luck = random.Random(f"{config.seed} {config.x} {step}").gauss(0, config.noise)
    value = (config.x - 0.2) ** 2 + (config.y - 0.3) ** 2 + 1 / step + luck
    return value if config.mode == "min" else -value


class Toy:
    def __init__(self, config, device):
        self.config, self.device, self.step = config, device, 0

    def note(self, event):
        if self.config.trace:
            where = {"pid": os.getpid(), "cwd": str(Path.cwd()), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}
            where |= {"home": str(Path.home()), "threads": os.environ.get("OMP_NUM_THREADS"), "device": self.device}
            where |= {"graph": getattr(self.config, "graph", None)}
            with self.config.trace.open("a") as file:
                file.write(json.dumps({"event": event, "x": self.config.x, "time": time.time(), **where}) + "\n")

    def train(self, steps):
        config = self.config
        self.note("begin")
        time.sleep(config.pause)
        while config.trace and config.trace.with_suffix(".hold").exists():
            time.sleep(0.05)
        self.note("end")
        self.step += steps
        fault = config.fault if self.step > config.fault_at else "none"
        if fault == "diverge" or config.x > config.diverge_above:
            raise Diverged(config.message)
        if fault == "raise":
            raise RuntimeError(config.message)
        if fault == "memory":
            bytearray(2**60)
        if fault == "exit":
            raise SystemExit(3)
        if fault == "kill_once" and not (done := config.trace.with_suffix(".killed")).exists():
            done.touch()
            fault = "kill"
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        return {"loss": math.nan if fault == "nan" else 1 / self.step}

    def evaluate(self):
        broken = self.config.fault == "inf" and self.step > self.config.fault_at
        return {"score": -math.inf if broken else expected(self.config, self.step)}

    def rescore(self, seed):
        clean = expected(self.config.model_copy(update={"noise": 0}), self.step)
        return {"score": clean + random.Random(seed).gauss(0, self.config.noise) + 1 / self.config.samples}

    def test(self):
        self.note("test")
        return {"held_out": self.config.x}

    def save(self, directory):
        (directory / "state.json").write_text(json.dumps({"step": self.step, "x": self.config.x}))
        (directory / "ballast").write_bytes(bytes(self.config.ballast))

    def load(self, directory):
        self.step = json.loads((directory / "state.json").read_text())["step"]


class Service(BaseModel):
    accessToken: str = ""


class SecretConfig(ToyConfig):
    api_key: str = ""
    login: SecretStr | None = None
    url: str = ""
    service: Service = Service()
    headers: dict[str, str] = Field(default={})
    monkey: str = "baboon"
    class_token: Literal["learned", "none"] = "learned"
    label_key: str = "labels"

    @property
    def objective(self):
        return Objective("score", self.mode, self.url or None)


class ExportingConfig(ToyConfig):
    def build(self, device):
        return ExportingToy(self, device)


class ExportingToy(Toy):
    def export(self):
        """A module that multiplies by this trial's x."""
        import torch

        module = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.constant_(module.weight, self.config.x)
        return module, torch.ones(2, 1)
