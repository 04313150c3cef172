"""The GAN's settings. Reading them needs neither torch nor the data."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from trainables.data import DATASETS, SIZES
from trainables.protocol import Measurement, Objective, Operational, PathSetting, TrainerConfig

if TYPE_CHECKING:
    from trainables.gan.trainer import GanTrainer

Architecture = Literal["dcgan", "cnn", "resnet"]

COLLAPSED_BELOW = 0.01

# (λd, λg) of Dist-GAN with the MS task, as released. Data other than STL-10 takes CIFAR-10's.
_LAMBDAS = {"dcgan": (1.0, 0.1), "cnn": (1.0, 0.01), "resnet": (0.5, 0.1)}
_STL_LAMBDAS = {**_LAMBDAS, "cnn": (0.5, 0.05), "resnet": (1.0, 0.01)}


class GanConfig(TrainerConfig):
    """Dist-GAN or SSGAN. Loss, betas, λ and `d_steps` default to the paper's for the data, networks and method."""

    data: Annotated[str, Measurement(), PathSetting(DATASETS)] = Field(
        default="cifar10", min_length=1, description="digits, cifar10, cifar100, stl10, or a folder of images."
    )
    image_size: Annotated[int | None, Measurement()] = Field(
        default=None,
        description="8, 16, 32, 48, 64 or 128 pixels. Default: the images' own if it is one of these, else 64; "
        "48 for stl10.",
    )
    flip: bool = Field(default=False, description="Mirror half of the training images left to right.")

    architecture: Architecture = Field(default="resnet", description="The networks of Table 4, 5, or 6 and 7.")
    width: float = Field(default=1.0, gt=0, le=8, description="Scales every channel count; 1.0 is the paper's.")
    method: Literal["distgan", "ssgan"] = Field(default="distgan", description="The GAN that the task is added to.")
    task: Literal["ms", "ss", "none"] = Field(
        default="ms", description="The rotation task: the multi-class minimax game, the original one, or none."
    )
    task_form: Literal["paper", "release"] = Field(
        default="paper", description="The task's losses as in the paper, or as in its authors' released code."
    )
    loss: Literal["log", "hinge"] = Field(
        default="hinge", description="The real/fake loss. Default: log for Dist-GAN with dcgan, else hinge."
    )
    lambda_d: float = Field(
        default=0.5,
        ge=0,
        description="Weight of the task in D's loss. Default: 0.5 for Dist-GAN with resnet (on stl10: with cnn), "
        "else 1.",
    )
    lambda_g: float = Field(
        default=0.1,
        ge=0,
        description="Weight of the task in G's loss. Default: 0.2 for SSGAN. For Dist-GAN, 0 with ss; with ms 0.1, "
        "but 0.01 for cnn, and on stl10 0.05 for cnn and 0.01 for resnet.",
    )
    lambda_p: float = Field(default=0.5, ge=0, description="Dist-GAN: weight of the gradient penalty.")
    lambda_r: float = Field(default=1.0, ge=0, description="Dist-GAN: weight of the encoder's distance constraint.")

    lr: float = Field(default=2e-4, gt=0, description="Adam's learning rate, for every network.")
    beta1: float = Field(
        default=0.0, ge=0, lt=1, description="Adam's first beta. Default: 0 for Dist-GAN with resnet, else 0.5."
    )
    beta2: float = Field(
        default=0.9, ge=0, lt=1, description="Adam's second beta. Default: 0.9 for Dist-GAN, 0.999 for SSGAN."
    )
    batch_size: int = Field(default=64, ge=2, le=4096, description="Images in each update.")
    d_steps: int = Field(
        default=1, ge=1, le=100, description="D updates in one step. Default: 1 for Dist-GAN, 10 for SSGAN."
    )
    precision: Literal["auto", "bf16", "fp32"] = Field(
        default="auto", description="Of the convolutions in training; auto takes bf16 where the hardware has it."
    )
    cuda_graph: Annotated[bool, Operational()] = Field(
        default=False, description="Replay each step as one CUDA graph. Has never run on a GPU; ignored on a CPU."
    )

    features: Annotated[str, Measurement()] = Field(
        default="inception",
        description="What the Fréchet distance compares: inception, timm/<model>, or pixels (flattened, in [0, 1]).",
    )
    feature_weights: Annotated[Path | None, Measurement()] = Field(
        default=None, description="A local file with the feature network's weights. Default: download them."
    )
    feature_size: Annotated[int | None, Measurement()] = Field(
        default=None, ge=8, le=1024, description="The side that a timm model sees. Default: the one it was trained at."
    )
    real_samples: Annotated[int, Measurement()] = Field(
        default=10_000, ge=2, description="Real images in the distance; all of them where there are fewer."
    )
    fake_samples: Annotated[int, Measurement()] = Field(
        default=5_000, ge=2, description="Generated images in the distance."
    )
    probe: Annotated[bool, Operational()] = Field(
        default=False, description="Also report logistic regression's accuracy on D's last convolution. Needs labels."
    )
    probe_samples: Annotated[int, Operational()] = Field(
        default=50_000, ge=2, description="The most training images, and test images, that the probe uses."
    )

    @field_validator("image_size")
    @classmethod
    def _supported_size(cls, size: int | None) -> int | None:
        if size is not None and size not in SIZES:
            raise ValueError(f"must be one of {', '.join(map(str, SIZES))}")
        return size

    @field_validator("features")
    @classmethod
    def _known_features(cls, name: str) -> str:
        return spell_features(name)

    @model_validator(mode="after")
    def _resolve_defaults(self) -> Self:
        for key, value in self._published().items():
            if key not in self.model_fields_set:
                object.__setattr__(self, key, value)
        return self

    def _published(self) -> dict[str, Any]:
        if self.method == "ssgan":
            return {"loss": "hinge", "lambda_d": 1.0, "lambda_g": 0.2, "beta1": 0.5, "beta2": 0.999, "d_steps": 10}
        lambda_d, lambda_g = (_STL_LAMBDAS if self.data == "stl10" else _LAMBDAS)[self.architecture]
        return {
            "loss": "log" if self.architecture == "dcgan" else "hinge",
            "lambda_d": lambda_d,
            "lambda_g": 0.0 if self.task == "ss" else lambda_g,
            "beta1": 0.0 if self.architecture == "resnet" else 0.5,
        }

    @property
    def objective(self) -> Objective:
        from trainables.gan.evaluation import Evaluation

        return Evaluation(self).objective

    def prepare(self) -> None:
        from trainables.gan.evaluation import Evaluation

        Evaluation(self).prepare()

    def build(self, device: str) -> GanTrainer:
        from trainables.gan.trainer import GanTrainer

        return GanTrainer(self, device)

    def hopeless(self, metrics: Mapping[str, float]) -> str | None:
        # Recall alone would not do: it is also 0 early in a healthy run.
        diversity = metrics.get("diversity", 1.0)
        if diversity < COLLAPSED_BELOW:
            return f"the generator collapsed: its images have {diversity:.2%} of the real ones' variance"
        return None


def spell_features(name: str) -> str:
    """The name of a kind of features in its one spelling."""
    spelt = name.lower()
    if spelt not in ("inception", "pixels") and not (spelt.startswith("timm/") and spelt != "timm/"):
        raise ValueError("must be inception, pixels or timm/<model>, such as timm/resnet18.a1_in1k")
    return spelt
