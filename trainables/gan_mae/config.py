"""GAN-MAE's settings. Importing and validating them needs neither torch nor the data."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from trainables.data import DATASETS, SHAPES
from trainables.gan_mae.architecture import Architecture, ModelSize, find_checkpoint, weights_digest
from trainables.protocol import Diverged, Measurement, Objective, Operational, PathSetting, SettingError, TrainerConfig

if TYPE_CHECKING:
    from trainables.gan_mae.finetuning import FineTuning
    from trainables.gan_mae.pretraining import PreTraining
    from trainables.gan_mae.splits import Splits
    from trainables.gan_mae.trainer import Training

_ONLY_FOR = {
    "pretrain": (
        "mask_ratio",
        "normalise_targets",
        "adversarial",
        "adversarial_weight",
        "adaptive_weight",
        "match_flops",
        "probe_samples",
        "probe_pool",
    ),
    "finetune": ("pretrained", "layer_decay", "drop_path", "label_smoothing", "mixup", "cutmix"),
}


class GanMaeConfig(TrainerConfig):
    """Pre-training or fine-tuning of a ViT. For `small`, `base` and `large`, the defaults are those of the paper."""

    data: Annotated[str, PathSetting(DATASETS), Measurement(rescore=False)] = Field(
        default="digits",
        min_length=1,
        description=f"The labelled images: a dataset ({', '.join(DATASETS)}), or the path of a folder or archive with "
        "one folder per class, or of an .npz or parquet file. Your images may be split into train and "
        "test (or val).",
    )
    stage: Annotated[Literal["pretrain", "finetune"], Measurement(rescore=False)] = Field(
        default="pretrain",
        description="Whether to pre-train an encoder or to fine-tune a classifier. Default: `finetune` if "
        "`pretrained` is set.",
    )
    pretrained: Annotated[Path | None, Measurement(rescore=False)] = Field(
        default=None,
        description="The output folder of an earlier search. Its best encoder is fine-tuned, and determines `model`, "
        "`image_size` and `patch_size`.",
    )

    model: ModelSize = Field(
        default="tiny",
        description="The size of the ViT: `small`, `base` and `large` are ViT-S, ViT-B and ViT-L, and `tiny` is for "
        "small images.",
    )
    image_size: int = Field(
        default=8,
        ge=2,
        le=1024,
        description="The side of the input images in pixels. Default: a named dataset's own size; for your own "
        "images, 32 with `tiny` and 224 with a larger model.",
    )
    patch_size: int = Field(
        default=4,
        ge=1,
        le=64,
        description="The side of a patch in pixels. Default: 4 for images below 64 pixels, 8 below 128, otherwise 16.",
    )

    base_lr: float = Field(
        default=1.2e-2,
        gt=0,
        description="The base learning rate. The peak learning rate is `base_lr` × `batch_size` / 256. Default: for "
        "models larger than `tiny`, 1.4e-4 in pre-training and 5e-4 in fine-tuning.",
    )
    beta1: float = Field(default=0.9, ge=0, lt=1, description="AdamW's β₁.")
    beta2: float = Field(default=0.95, ge=0, lt=1, description="AdamW's β₂. Default: 0.999 in fine-tuning.")
    weight_decay: float = Field(
        default=0.05, ge=0, description="AdamW's weight decay, which applies to weight matrices only."
    )
    warmup: float = Field(
        default=0.05,
        ge=0,
        lt=1,
        description="The fraction of the run during which the learning rate rises, before its cosine decay. Default: "
        "5/300 when fine-tuning `small`.",
    )
    batch_size: int = Field(
        default=32,
        ge=1,
        description="The number of images in one step. Default: for models larger than `tiny`, 4096 in pre-training "
        "and 1024 in fine-tuning.",
    )
    micro_batch_size: int = Field(
        default=256,
        ge=1,
        description="The maximum number of images in one forward pass of one process. Gradients accumulate up to "
        "`batch_size`. Default: 64 for `large`.",
    )
    crop_scale: float = Field(
        default=1.0,
        gt=0,
        le=1,
        description="The smallest fraction of the image's area that a random resized crop keeps; 1 takes the central "
        "square. Default: 0.2 for all data except `digits`.",
    )
    flip: bool = Field(
        default=False,
        description="Whether to flip training images horizontally at random. Default: `true` for all data except "
        "`digits` and `mnist`.",
    )

    mask_ratio: float = Field(
        default=0.5,
        gt=0,
        lt=1,
        description="The fraction of the patches that are masked, rounded to whole patches. Default: 0.75 for all "
        "data except `digits`.",
    )
    normalise_targets: bool = Field(
        default=True, description="Whether each target patch is normalised to mean 0 and variance 1."
    )
    adversarial: bool = Field(
        default=True, description="Whether to train with a discriminator. `false` gives plain MAE."
    )
    adversarial_weight: float = Field(
        default=0.1,
        ge=0,
        description="The weight γ of the adversarial loss. With `adaptive_weight`, it multiplies the adaptive weight. "
        "Default: 1 for models larger than `tiny`.",
    )
    adaptive_weight: bool = Field(
        default=True,
        description="Whether γ is scaled by ‖∇L_rec‖ / ‖∇L_adv‖, the ratio of the two losses' gradients at the "
        "decoder's last layer. With `false`, γ is constant.",
    )
    match_flops: bool = Field(
        default=False,
        description="Whether plain MAE gets extra updates, so that it uses as many FLOPs as GAN-MAE does in `steps` "
        "steps.",
    )

    layer_decay: float = Field(
        default=0.75,
        gt=0,
        le=1,
        description="The layer-wise learning rate decay in fine-tuning: each layer's rate as a fraction of the next "
        "layer's. Default: 0.65 for `base` and `large`.",
    )
    drop_path: float = Field(
        default=0.1,
        ge=0,
        lt=1,
        description="The stochastic depth rate of the last block in fine-tuning. Default: 0.2 for `large`.",
    )
    label_smoothing: float = Field(
        default=0.1,
        ge=0,
        lt=1,
        description="The label smoothing in fine-tuning: the fraction of each label that is spread over all classes.",
    )
    mixup: float = Field(default=0.8, ge=0, description="The α of mixup in fine-tuning; 0 turns mixup off.")
    cutmix: float = Field(default=1.0, ge=0, description="The α of CutMix in fine-tuning; 0 turns CutMix off.")

    validation_samples: Annotated[int, Measurement(rescore=False)] = Field(
        default=10_000,
        ge=1,
        description="The number of training images that are held out for validation. At most a fifth of them are held "
        "out.",
    )
    probe_samples: Annotated[int, Measurement()] = Field(
        default=50_000, ge=2, description="The maximum number of training images that the linear probe is fitted on."
    )
    probe_pool: Annotated[Literal["avg", "token"], Measurement()] = Field(
        default="avg",
        description="The input of the linear probe: `avg` is the mean of the patch tokens, and `token` is the class "
        "token.",
    )

    precision: Literal["auto", "bf16", "fp32"] = Field(
        default="auto",
        description="The number format during training. `auto` is `bf16` if the hardware supports it, otherwise "
        "`fp32`.",
    )
    workers: Annotated[int, Operational()] = Field(
        default=0,
        ge=0,
        le=256,
        description="The number of processes per GPU that decode and crop images. Default: 2 for your own images.",
    )

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        self._default(stage="finetune" if self.pretrained else "pretrain")
        self._default_architecture()
        recipe = self._recipe()
        self._default(**recipe)
        if self.image_size % self.patch_size:
            raise SettingError(
                "patch_size",
                f"{self.patch_size} does not divide the image size, {self.image_size}. Change it or image_size.",
            )
        if self.stage == "pretrain" and self.sizes.patches < 2:
            raise SettingError("patch_size", "one patch covers the image, so none can be masked. Make it smaller.")
        other = "finetune" if self.stage == "pretrain" else "pretrain"
        for key in _ONLY_FOR[other]:
            if getattr(self, key) != recipe.get(key, GanMaeConfig.model_fields[key].default):
                raise SettingError(key, f"it has an effect only with stage: {other}, and the stage is {self.stage}.")
        return self

    def _default(self, **values: Any) -> None:
        # The model is frozen, and these values must not count as set.
        self.__dict__.update({key: value for key, value in values.items() if key not in self.model_fields_set})

    def _default_architecture(self) -> None:
        own_size = SHAPES[self.data][0] if self.data in DATASETS else None
        self._default(image_size=own_size or (32 if self.model == "tiny" else 224))
        if self.image_size >= 128:
            self._default(patch_size=16)
        else:
            self._default(patch_size=8 if self.image_size >= 64 else 4)
        if self.pretrained:
            # A spec can be checked before the search that it builds on has run. `prepare` checks it again.
            with suppress(SettingError):
                self._default(**asdict(find_checkpoint(self.pretrained)[1]))

    def _recipe(self) -> dict[str, Any]:
        """The defaults that differ from the fields' own, which suit pre-training the tiny model on the digits."""
        recipe: dict[str, Any] = {}
        if self.data != "digits":
            recipe |= {"crop_scale": 0.2, "flip": self.data != "mnist", "mask_ratio": 0.75}
        if self.data not in DATASETS:
            recipe |= {"workers": 2}
        if self.model != "tiny":  # Table 9
            recipe |= {"base_lr": 1.4e-4, "batch_size": 4096, "adversarial_weight": 1.0}
        if self.model == "large":
            recipe |= {"micro_batch_size": 64}
        if self.stage == "finetune":  # Table 10
            paper = {"base_lr": 5e-4, "batch_size": 1024}
            by_model: dict[ModelSize, dict[str, Any]] = {
                "tiny": {},
                "small": paper | {"warmup": 5 / 300},
                "base": paper | {"layer_decay": 0.65},
                "large": paper | {"layer_decay": 0.65, "drop_path": 0.2},
            }
            recipe |= {"beta2": 0.999} | by_model[self.model]
        return recipe

    @property
    def sizes(self) -> Architecture:
        return Architecture(self.model, self.image_size, self.patch_size)

    @property
    def visible_patches(self) -> int:
        """At least one patch is visible, and at least one masked."""
        patches = self.sizes.patches
        return min(max(round(patches * (1 - self.mask_ratio)), 1), patches - 1)

    @property
    def objective(self) -> Objective:
        from trainables.gan_mae.splits import load_splits

        splits = load_splits(self.data, self.validation_samples)
        protocol = f"{splits.name}, {len(splits.validation)} held out for validation"
        if self.stage == "pretrain":
            fitted = min(self.probe_samples, len(splits.train))
            return Objective("probe_accuracy", "max", f"{protocol}, {self.probe_pool} probe fitted on {fitted}")
        start = f"encoder {weights_digest(find_checkpoint(self.pretrained)[0])}" if self.pretrained else "scratch"
        return Objective("accuracy", "max", f"{protocol}, from {start}")

    def preflight(self, device: str) -> None:
        from trainables.gan_mae.splits import noise_splits

        # More than two micro-batches need no more GPU memory than two.
        short = {"batch_size": min(self.batch_size, 2 * self.micro_batch_size), "workers": 0, "pretrained": None}
        config = self.model_copy(update=short | {"match_flops": False})
        with suppress(Diverged):  # caused by the settings, not by the device
            config.build(device, noise_splits(self.image_size)).train(2)

    def prepare(self) -> None:
        if self.pretrained:
            for key, stored in asdict(find_checkpoint(self.pretrained)[1]).items():
                if getattr(self, key) != stored:
                    raise SettingError(key, f"the encoder in {self.pretrained} has {stored}. Leave the setting out.")

        from trainables.gan_mae.splits import load_splits

        load_splits.cache_clear()  # the folder may have changed
        load_splits(self.data, self.validation_samples)

    def auto_values(self, device: str) -> dict[str, Any]:
        from trainables.precision import best_precision

        return {"precision": best_precision(device)}

    def build(self, device: str, splits: Splits | None = None) -> Training:
        return self._training()(self, device, splits)

    def build_distributed(self, device: str, rank: int, world_size: int) -> Training:
        from trainables.gan_mae.parallel import Group

        return self._training()(self, device, group=Group(rank, world_size))

    def _training(self) -> type[PreTraining] | type[FineTuning]:
        from trainables.gan_mae.finetuning import FineTuning
        from trainables.gan_mae.pretraining import PreTraining

        return PreTraining if self.stage == "pretrain" else FineTuning
