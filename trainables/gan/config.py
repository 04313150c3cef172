"""The GAN's settings. Reading them needs neither torch nor the data."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from trainables.data import DATASETS, SIZES
from trainables.gan.methods import defaults
from trainables.protocol import Measurement, Objective, Operational, PathSetting, TrainerConfig

if TYPE_CHECKING:
    from trainables.gan.trainer import GanTrainer

Architecture = Literal["dcgan", "cnn", "resnet", "light"]
RealFakeLoss = Literal["log", "hinge"]
Auto = Literal["auto"]

COLLAPSED_BELOW = 0.01
COPIES_ABOVE = 0.5


class GanConfig(TrainerConfig):
    """Dist-GAN, SSGAN or RpGAN. Many defaults follow the method, the networks and the data."""

    plotted_together = ("lambda_d", "lambda_g")
    starts_from = "pretrained"

    data: Annotated[str, Measurement(rescore=False), PathSetting(DATASETS)] = Field(
        default="cifar10",
        min_length=1,
        description=f"{', '.join(DATASETS)}, or your images: a folder, zip, tar, .npy, .npz or parquet.",
    )
    image_size: Annotated[int | None, Measurement(rescore=False)] = Field(
        default=None,
        description="8, 16, 32, 48, 64, 128 or 256 pixels. Default: the smallest of these that shrinks no image, "
        "up to 64; 128 if all images have that size; 48 for stl10.",
    )
    flip: bool = Field(default=False, description="Mirror half of the training images left to right.")

    method: Literal["distgan", "ssgan", "rpgan"] = Field(default="distgan", description="The GAN's losses and updates.")
    architecture: Architecture = Field(
        default="resnet",
        description="The paper's networks (Table 4; 5; 6 and 7), or `light` ones, which learn soonest. "
        "Default: light for RpGAN.",
    )
    resnet_form: Literal["paper", "release"] = Field(
        default="paper", description="The ResNet's D as in the paper's tables, or as in its authors' released code."
    )
    width: float = Field(
        default=1.0, gt=0, le=8, description="Scales every channel count; 1.0 is the paper's. Default: 0.25 for light."
    )
    pretrained: Path | None = Field(
        default=None, description="An earlier search's output folder, whose best weights every trial starts from."
    )
    task: Literal["ms", "ss", "none"] = Field(
        default="ms",
        description="The rotation task: the multi-class minimax game, the original one, or none. "
        "Default: none for RpGAN.",
    )
    task_form: Literal["paper", "release"] = Field(
        default="paper", description="The task's losses as in the paper, or as in its authors' released code."
    )
    loss: RealFakeLoss = Field(
        default="hinge",
        description="The real/fake loss of Dist-GAN and SSGAN. "
        "Default: log for Dist-GAN with dcgan or light, else hinge.",
    )
    lambda_d: float = Field(
        default=0.5,
        ge=0,
        description="Weight of the task in D's loss. Default: 0.5 for Dist-GAN with resnet (on stl10: with cnn), "
        "0.1 for RpGAN, else 1.",
    )
    lambda_g: float = Field(
        default=0.1,
        ge=0,
        description="Weight of the task in G's loss. Default: 0.2 for SSGAN, 0.01 for RpGAN. For Dist-GAN, 0 with ss; "
        "with ms 0.1, but 0.01 for cnn, and on stl10 0.05 for cnn and 0.01 for resnet.",
    )
    lambda_p: float = Field(default=0.5, ge=0, description="Dist-GAN: weight of the gradient penalty.")
    lambda_r: float = Field(default=1.0, ge=0, description="Dist-GAN: weight of the encoder's distance constraint.")
    gamma: Annotated[float, Field(ge=0)] | Auto = Field(
        default="auto", description="RpGAN: weight of the R1 and R2 penalties. auto follows the image size."
    )
    penalty_every: int = Field(
        default=8, ge=1, le=1000, description="RpGAN: the penalties run on one step in this many, times this number."
    )
    ema: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Half-life of the generator's weight average, as a share of the steps so far; 0: no average. "
        "Default: 0.05 for RpGAN.",
    )
    augment: Annotated[float, Field(ge=0, le=1)] | Auto = Field(
        default=0.0,
        description="Probability that an image is shifted before D sees it. auto follows the number of images. "
        "Default: auto for RpGAN.",
    )

    lr: float = Field(
        default=2e-4, gt=0, description="Adam's learning rate. Default for RpGAN: 0.002 with light, else 0.001."
    )
    lr_d: float = Field(default=2e-4, gt=0, description="D's learning rate. Default: `lr`.")
    beta1: float = Field(
        default=0.0,
        ge=0,
        lt=1,
        description="Adam's first beta. Default: 0 for RpGAN and for Dist-GAN with resnet, else 0.5.",
    )
    beta2: float = Field(
        default=0.9,
        ge=0,
        lt=1,
        description="Adam's second beta. Default: 0.9 for Dist-GAN, 0.999 for SSGAN, 0.99 for RpGAN.",
    )
    batch_size: int = Field(default=64, ge=2, le=4096, description="Images in each update. Default: 16 for RpGAN.")
    d_steps: int = Field(default=1, ge=1, le=100, description="D updates in one step. Default: 10 for SSGAN.")
    precision: Literal["auto", "bf16", "fp32"] = Field(
        default="auto", description="Of the convolutions in training; auto takes bf16 where the hardware has it."
    )
    cuda_graph: Annotated[bool | Auto, Operational()] = Field(
        default="auto",
        description="Replay each step as one CUDA graph, which is several times as fast. "
        "auto: where the preflight finds the same result in less time. Ignored on a CPU.",
    )
    cudnn_benchmark: Annotated[bool, Operational()] = Field(
        default=True,
        description="Let cuDNN time its algorithms and take the fastest. "
        "Off, a run on a GPU repeats to the last bit in every process.",
    )

    features: Annotated[str, Measurement()] = Field(
        default="inception",
        description="What the Fréchet distance compares: inception, timm/<model>, or pixels (flattened, in [0, 1]).",
    )
    feature_weights: Annotated[Path | None, Measurement(rescore=True)] = Field(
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
        self._default(defaults.CHOICES[self.method])
        self._default(defaults.DEFAULTS[self.method](self.architecture, self.task, self.data))
        self._default({"lr_d": self.lr, "width": 0.25 if self.architecture == "light" else 1.0})
        return self

    def _default(self, values: Mapping[str, Any]) -> None:
        for key, value in values.items():
            if key not in self.model_fields_set:
                object.__setattr__(self, key, value)

    def inactive_settings(self) -> set[str]:
        inactive = set().union(*defaults.OWN_SETTINGS.values()) - defaults.OWN_SETTINGS[self.method]
        if self.task == "none":
            inactive |= {"lambda_d", "lambda_g", "task_form"}
        if self.architecture != "resnet":
            inactive.add("resnet_form")
        return inactive

    def auto_values(self, device: str) -> dict[str, Any]:
        from trainables.gan.evaluation import Evaluator
        from trainables.precision import best_precision

        images, side, _, _ = Evaluator(self).images.pixels.shape
        return {"precision": best_precision(device), "image_size": side, **defaults.for_data(side, images)}

    def without_auto(self, device: str) -> Self:
        """A search has done this already, alike for all its trials."""
        if "auto" not in (self.precision, self.gamma, self.augment):
            return self
        return self.resolving(self.auto_values(device))

    def resolving(self, auto: Mapping[str, Any]) -> Self:
        return self.model_copy(update={key: value for key, value in auto.items() if getattr(self, key) == "auto"})

    def preflight(self, device: str) -> None:
        from trainables.gan.preflight import take_steps

        take_steps(self, device)

    def speed_settings(self, device: str) -> dict[str, Any]:
        from trainables.gan.preflight import graph_pays

        return {"cuda_graph": graph_pays(self, device)} if self.cuda_graph == "auto" else {}

    def start_digests(self) -> dict[str, str]:
        from trainables.gan.pretrained import digest

        return {str(self.pretrained): digest(self.pretrained)} if self.pretrained else {}

    @property
    def objective(self) -> Objective:
        from trainables.gan.evaluation import Evaluator

        return Evaluator(self).objective

    def prepare(self) -> None:
        from trainables.gan.evaluation import Evaluator

        if self.pretrained:
            _ = self.build("cpu").networks  # which refuses weights that do not fit
        Evaluator(self).prepare()

    def build(self, device: str) -> GanTrainer:
        from trainables.gan.trainer import GanTrainer

        return GanTrainer(self, device)

    def hopeless(self, metrics: Mapping[str, float]) -> str | None:
        # Recall alone would not do: it is also 0 early in a healthy run.
        diversity = metrics.get("diversity", 1.0)
        if diversity < COLLAPSED_BELOW:
            return f"the generator collapsed: its images have {diversity:.2%} of the real ones' variance"
        return None

    def disqualification(self, metrics: Mapping[str, float]) -> str | None:
        memorised = metrics.get("memorised", 0.0)
        return f"{memorised:.0%} of its images are near-copies of training images" if memorised > COPIES_ABOVE else None


def spell_features(name: str) -> str:
    """The name of a kind of features in its one spelling."""
    spelt = name.lower()
    if spelt not in ("inception", "pixels") and not (spelt.startswith("timm/") and spelt != "timm/"):
        raise ValueError("must be inception, pixels or timm/<model>, such as timm/resnet18.a1_in1k")
    return spelt
