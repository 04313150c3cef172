"""Times a few steps of a trainer for `--estimate`. It runs in a worker, and keeps no files."""

import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from trainables import TrainerConfig
from tuner.engine import returned
from tuner.engine.group.rank import Alone
from tuner.support.files import folder_size

_WARM_UP_SECONDS, _SECONDS = 1, 5


@dataclass(frozen=True)
class Timing:
    """Times are in seconds, and sizes in bytes."""

    build: float
    step: float
    checkpoint_bytes: int
    picture_bytes: int
    memory: int
    gpu_memory: int = 0
    evaluation: float = 0
    saving: float = 0  # of the checkpoint and the pictures


class Rehearsal:
    def __init__(self, config: TrainerConfig, device: str, rank: Alone) -> None:
        """Warms up, since a first step or evaluation may load, compile or fill a cache."""
        config.prepare()
        self._config, self._device, self._rank = config, device, rank
        self._trainer, self._steps_left = rank.build(config, device), config.steps
        self._train(_WARM_UP_SECONDS, config.steps // 2)
        self._trainer.evaluate()

    def _train(self, seconds: float, most: int) -> float:
        """Train for about `seconds`, and at most `most` steps. Returns the seconds per step."""
        began, done = time.perf_counter(), 0
        while done < most:
            spent = self._rank.longest(time.perf_counter() - began)
            if spent >= seconds:
                break
            steps_that_fit = int((seconds - spent) * done / spent)
            steps = max(1, min(steps_that_fit, done, most - done))  # at most doubles, as the first timings are rough
            self._trainer.train(steps)
            done += steps
        self._steps_left -= done
        return (time.perf_counter() - began) / max(1, done)

    def _save(self) -> tuple[int, int]:
        """The bytes of a checkpoint, and of the pictures."""
        picture_bytes = sum(map(len, returned.pictures(self._trainer, []).values()))
        with tempfile.TemporaryDirectory() as folder:
            self._trainer.save(Path(folder))
            return folder_size(Path(folder)), picture_bytes

    def measure(self) -> Timing:
        step = self._train(_SECONDS, self._steps_left)
        began = time.perf_counter()
        self._trainer.evaluate()
        evaluated = time.perf_counter()
        checkpoint_bytes, picture_bytes = self._save() if self._rank.is_first else (0, 0)
        saved = time.perf_counter()
        memory = psutil.Process().memory_full_info().pss
        torch = sys.modules.get("torch")
        gpu_memory = torch.cuda.max_memory_reserved() if torch and self._device == "cuda" else 0
        del self._trainer
        freed = time.perf_counter()
        self._rank.build(self._config, self._device)
        build = time.perf_counter() - freed
        return Timing(
            build=build,
            step=step,
            evaluation=evaluated - began,
            saving=saved - evaluated,
            checkpoint_bytes=checkpoint_bytes,
            picture_bytes=picture_bytes,
            memory=memory,
            gpu_memory=gpu_memory,
        )
