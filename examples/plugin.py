"""A GAN as a plug-in. Unlike a script, it can be paused, resumed exactly, and scored again on fresh noise."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from trainables import Measurement, Objective, PathSetting, TrainerConfig
from trainables.data.images import load_images
from trainables.metrics import Distance

NOISE = 32  # the length of the generator's input
BATCH = 64
SAMPLES = 1000  # generated images in each evaluation
R1_WEIGHT = 0.5


class SmallGanConfig(TrainerConfig):
    """The settings. `Measurement` marks those that change how the objective is measured, and so cannot be searched."""

    data: Annotated[str, PathSetting(("digits",)), Measurement(rescore=False)] = "digits"  # or a folder
    size: Annotated[int, Measurement(rescore=False)] = 8
    lr: float = Field(default=0.0002, gt=0)
    beta1: float = Field(default=0.5, ge=0, lt=1)

    @property
    def objective(self) -> Objective:
        return Objective("pixel_distance", "min", load_images(self.data, self.size).name)

    def build(self, device: str) -> SmallGan:
        return SmallGan(self, device)


class SmallGan:
    """A search needs `train`, `evaluate`, `save` and `load`. `rescore`, `pictures` and `sample` are optional."""

    def __init__(self, config: SmallGanConfig, device: str) -> None:
        pixels = load_images(config.data, config.size).pixels
        self.images = torch.from_numpy(pixels).to(device)
        self.distance = Distance(config.data, "pixels", value_range=(-1, 1), device=device)
        shape, length = pixels.shape[1:], pixels[0].size
        torch.manual_seed(config.seed)
        self.generator = nn.Sequential(
            nn.Linear(NOISE, 128), nn.ReLU(), nn.Linear(128, length), nn.Tanh(), nn.Unflatten(1, shape)
        ).to(device)
        self.critic = nn.Sequential(nn.Flatten(), nn.Linear(length, 128), nn.LeakyReLU(0.2), nn.Linear(128, 1))
        self.critic.to(device)
        self.g_optimiser = torch.optim.Adam(self.generator.parameters(), config.lr, (config.beta1, 0.999))
        self.d_optimiser = torch.optim.Adam(self.critic.parameters(), config.lr, (config.beta1, 0.999))
        self.random = torch.Generator().manual_seed(config.seed)  # not the global one, so that `save` can store it

    def _generate(self, count: int, random: torch.Generator) -> Tensor:
        images: Tensor = self.generator(torch.randn(count, NOISE, generator=random).to(self.images.device))
        return images

    def train(self, steps: int) -> dict[str, float]:
        for _ in range(steps):
            reals = self.images[torch.randint(len(self.images), (BATCH,), generator=self.random)] / 127.5 - 1
            fakes = self._generate(BATCH, self.random)
            real_scores = self.critic(reals.requires_grad_())
            (gradient,) = torch.autograd.grad(real_scores.sum(), reals, create_graph=True)
            d_loss = F.softplus(-real_scores).mean() + F.softplus(self.critic(fakes.detach())).mean()
            d_loss = d_loss + R1_WEIGHT * gradient.square().sum() / BATCH
            self.d_optimiser.zero_grad()
            d_loss.backward()
            self.d_optimiser.step()
            g_loss = F.softplus(-self.critic(fakes)).mean()
            self.g_optimiser.zero_grad()
            g_loss.backward()
            self.g_optimiser.step()
        return {"d_loss": d_loss.item(), "g_loss": g_loss.item()}

    @torch.no_grad()
    def _samples(self, count: int, seed: int) -> Tensor:
        return self._generate(count, torch.Generator().manual_seed(seed))

    def evaluate(self) -> dict[str, float]:
        return self.distance.scores(self._samples(SAMPLES, 0))

    def rescore(self, seed: int) -> dict[str, float]:
        return self.distance.scores(self._samples(SAMPLES, seed + 1))

    def pictures(self) -> dict[str, Tensor]:
        return {"samples": self._samples(64, 0), "real": self.images[:64]}

    def sample(self, count: int, seed: int) -> Iterator[NDArray[np.uint8]]:
        pixels = (self._samples(count, seed) + 1) * 127.5
        yield pixels.round().byte().cpu().numpy()

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("generator", "critic", "g_optimiser", "d_optimiser")}

    def save(self, directory: Path) -> None:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        torch.save(state | {"random": self.random.get_state()}, directory / "state.pt")

    def load(self, directory: Path) -> None:
        state = torch.load(directory / "state.pt", map_location="cpu", weights_only=True)
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.random.set_state(state["random"])
