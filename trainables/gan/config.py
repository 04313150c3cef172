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
    """Dist-GAN, SSGAN or RpGAN. Many defaults depend on the method, the architecture and the data."""

    plotted_together = ("lambda_d", "lambda_g")
    starts_from = "pretrained"

    data: Annotated[str, Measurement(rescore=False), PathSetting(DATASETS)] = Field(
        default="cifar10",
        min_length=1,
        description=f"The training images: a dataset ({', '.join(DATASETS)}), or the path of your own images in a "
        "folder or in a zip, tar, .npy, .npz or parquet file.",
    )
    image_size: Annotated[int | None, Measurement(rescore=False)] = Field(
        default=None,
        description="The side of the training images in pixels: 8, 16, 32, 48, 64, 128 or 256. Default: the smallest "
        "of these that shrinks no image, but at most 64; 128 if all images are 128×128; 48 for stl10.",
    )
    flip: bool = Field(
        default=False, description="Whether to flip each training image horizontally with probability 0.5."
    )

    method: Literal["distgan", "ssgan", "rpgan"] = Field(
        default="distgan", description="The GAN method, which determines the losses and the order of the updates."
    )
    architecture: Architecture = Field(
        default="resnet",
        description="The network architecture. `dcgan` (Table 4), `cnn` (Table 5) and `resnet` (Tables 6 and 7) are "
        "from the paper by Tran et al. (2019). `light` is a small network that learns fastest. Default: "
        "`light` for RpGAN.",
    )
    resnet_form: Literal["paper", "release"] = Field(
        default="paper",
        description="Which ResNet discriminator to use: that of the paper's tables, or that of the authors' released "
        "code.",
    )
    width: float = Field(
        default=1.0,
        gt=0,
        le=8,
        description="A multiplier for the number of channels in every layer; 1.0 gives the paper's networks. Default: "
        "0.25 for `light`.",
    )
    pretrained: Path | None = Field(
        default=None, description="The output folder of an earlier search. Every trial starts from its best weights."
    )
    task: Literal["ms", "ss", "none"] = Field(
        default="ms",
        description="The self-supervised rotation task: `ms` is the multi-class minimax game, `ss` is the original "
        "task, and `none` turns it off. Default: `none` for RpGAN.",
    )
    task_form: Literal["paper", "release"] = Field(
        default="paper",
        description="Which losses the rotation task uses: those of the paper, or those of the authors' released code.",
    )
    loss: RealFakeLoss = Field(
        default="hinge",
        description="The adversarial loss of Dist-GAN and SSGAN. Default: `log` for Dist-GAN with `dcgan` or `light`, "
        "otherwise `hinge`.",
    )
    lambda_d: float = Field(
        default=0.5,
        ge=0,
        description="The weight of the rotation task in the discriminator's loss. Default: 0.1 for RpGAN and 1 for "
        "SSGAN. For Dist-GAN it is 0.5 with `resnet`, otherwise 1; on stl10 it is 0.5 with `cnn`, "
        "otherwise 1.",
    )
    lambda_g: float = Field(
        default=0.1,
        ge=0,
        description="The weight of the rotation task in the generator's loss. Default: 0.01 for RpGAN, 0.2 for SSGAN, "
        "and 0 for Dist-GAN with the `ss` task. For Dist-GAN with `ms` it is 0.01 with `cnn`, otherwise "
        "0.1; on stl10 it is 0.05 with `cnn`, 0.01 with `resnet`, otherwise 0.1.",
    )
    lambda_p: float = Field(default=0.5, ge=0, description="The weight of Dist-GAN's gradient penalty.")
    lambda_r: float = Field(
        default=1.0, ge=0, description="The weight of the distance constraint in Dist-GAN's encoder loss."
    )
    gamma: Annotated[float, Field(ge=0)] | Auto = Field(
        default="auto",
        description="The weight γ of RpGAN's R1 and R2 penalties. `auto` is 0.4 divided by the image size.",
    )
    penalty_every: int = Field(
        default=8,
        ge=1,
        le=1000,
        description="The number of steps from one computation of RpGAN's penalties to the next (lazy regularisation). "
        "The penalties are multiplied by this number.",
    )
    ema: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="The half-life of the moving average of the generator's weights, as a fraction of the steps so "
        "far; 0 turns the average off. Default: 0.05 for RpGAN.",
    )
    augment: Annotated[float, Field(ge=0, le=1)] | Auto = Field(
        default=0.0,
        description="The probability that an image is shifted before the discriminator sees it. `auto` is 1 for fewer "
        "than 20,000 images of at least 32 pixels, otherwise 0. Default: `auto` for RpGAN.",
    )

    lr: float = Field(
        default=2e-4,
        gt=0,
        description="Adam's learning rate. Default: 0.002 for RpGAN with `light`, and 0.001 for RpGAN with another "
        "architecture.",
    )
    lr_d: float = Field(
        default=2e-4, gt=0, description="The discriminator's learning rate. Default: the value of `lr`."
    )
    beta1: float = Field(
        default=0.0,
        ge=0,
        lt=1,
        description="Adam's β₁. Default: 0 for RpGAN and for Dist-GAN with `resnet`, otherwise 0.5.",
    )
    beta2: float = Field(
        default=0.9, ge=0, lt=1, description="Adam's β₂. Default: 0.9 for Dist-GAN, 0.999 for SSGAN, 0.99 for RpGAN."
    )
    batch_size: int = Field(
        default=64, ge=2, le=4096, description="The number of images in each update. Default: 16 for RpGAN."
    )
    d_steps: int = Field(
        default=1,
        ge=1,
        le=100,
        description="The number of discriminator updates in one training step. Default: 10 for SSGAN.",
    )
    precision: Literal["auto", "bf16", "fp32"] = Field(
        default="auto",
        description="The number format of the convolutions during training. `auto` is `bf16` if the hardware supports "
        "it, otherwise `fp32`.",
    )
    cuda_graph: Annotated[bool | Auto, Operational()] = Field(
        default="auto",
        description="Whether to run each step as one CUDA graph, which is several times as fast. `auto` turns it on "
        "if a short test before training gives the same result in less time. It has no effect on a CPU.",
    )
    cudnn_benchmark: Annotated[bool, Operational()] = Field(
        default=True,
        description="Whether cuDNN times its algorithms and uses the fastest. With `false`, a run on a GPU gives "
        "bit-identical results in every process.",
    )

    features: Annotated[str, Measurement()] = Field(
        default="inception",
        description="The features on which the Fréchet distance is computed: `inception` (the FID), `timm/<model>`, "
        "or `pixels` (the flattened image, in [0, 1]).",
    )
    feature_weights: Annotated[Path | None, Measurement(rescore=True)] = Field(
        default=None, description="A local file with the weights of the feature network. Default: they are downloaded."
    )
    feature_size: Annotated[int | None, Measurement()] = Field(
        default=None,
        ge=8,
        le=1024,
        description="The side in pixels to which images are resized for a timm model. Default: the size that the "
        "model was trained at.",
    )
    real_samples: Annotated[int, Measurement()] = Field(
        default=10_000,
        ge=2,
        description="The number of real images used to compute the distance. If there are fewer, all are used.",
    )
    fake_samples: Annotated[int, Measurement()] = Field(
        default=5_000, ge=2, description="The number of generated images used to compute the distance."
    )
    probe: Annotated[bool, Operational()] = Field(
        default=False,
        description="Whether to also report the accuracy of a linear probe: logistic regression on the output of the "
        "discriminator's last convolution. It needs labelled images.",
    )
    probe_samples: Annotated[int, Operational()] = Field(
        default=50_000,
        ge=2,
        description="The maximum number of training images that the linear probe uses. The same limit applies to its "
        "test images.",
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
        method_settings = set().union(*defaults.OWN_SETTINGS.values())
        inactive = method_settings - defaults.OWN_SETTINGS[self.method]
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
        """The config with each `auto` replaced by its value. A search does this once for all its trials."""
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
            _ = self.build("cpu").networks  # raises if the weights do not fit the networks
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
    """The name of the features in lower case. Raises `ValueError` if it is unknown."""
    spelt = name.lower()
    is_timm_model = spelt.startswith("timm/") and spelt != "timm/"
    if spelt not in ("inception", "pixels") and not is_timm_model:
        raise ValueError("must be inception, pixels or timm/<model>, such as timm/resnet18.a1_in1k")
    return spelt
