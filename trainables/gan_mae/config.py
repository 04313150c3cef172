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
    """Pre-training or fine-tuning of a ViT. Small, base and large default to the paper's recipe."""

    data: Annotated[str, PathSetting(DATASETS), Measurement(rescore=False)] = Field(
        default="digits",
        min_length=1,
        description=f"{', '.join(DATASETS)}, or labelled images: a folder or archive with one folder per class, "
        "an .npz, or parquet. They may be divided into train and test (or val).",
    )
    stage: Annotated[Literal["pretrain", "finetune"], Measurement(rescore=False)] = Field(
        default="pretrain", description="What to train. finetune by default when `pretrained` is set."
    )
    pretrained: Annotated[Path | None, Measurement(rescore=False)] = Field(
        default=None,
        description="An earlier search's output folder. Its best encoder is fine-tuned, "
        "and gives `model`, `image_size` and `patch_size`.",
    )

    model: ModelSize = Field(default="tiny", description="ViT-S, B or L, or a tiny ViT for small images.")
    image_size: int = Field(
        default=8,
        ge=2,
        le=1024,
        description="Side of the input. By default a named dataset's own; "
        "for your own images 224, or 32 with the tiny model.",
    )
    patch_size: int = Field(
        default=4, ge=1, le=64, description="Side of a patch. By default 4, 8 from 64 pixels, and 16 from 128."
    )

    base_lr: float = Field(
        default=1.2e-2,
        gt=0,
        description="The peak learning rate is this × batch_size / 256. "
        "Beyond tiny, by default 1.4e-4, or 5e-4 for fine-tuning.",
    )
    beta1: float = Field(default=0.9, ge=0, lt=1, description="AdamW's β₁.")
    beta2: float = Field(default=0.95, ge=0, lt=1, description="AdamW's β₂. By default 0.999 for fine-tuning.")
    weight_decay: float = Field(default=0.05, ge=0, description="AdamW's decay, on weight matrices only.")
    warmup: float = Field(
        default=0.05,
        ge=0,
        lt=1,
        description="Share of the run in which the rate rises, before its cosine decay. "
        "By default 5/300 for fine-tuning the small model.",
    )
    batch_size: int = Field(
        default=32, ge=1, description="Images in one step. Beyond tiny, by default 4096, or 1024 for fine-tuning."
    )
    micro_batch_size: int = Field(
        default=256,
        ge=1,
        description="The most images in one pass of one process; gradients accumulate up to `batch_size`. "
        "By default 64 for large.",
    )
    crop_scale: float = Field(
        default=1.0,
        gt=0,
        le=1,
        description="Least share of the area that a random resized crop keeps; 1 takes the central square. "
        "By default 0.2, except for the digits.",
    )
    flip: bool = Field(
        default=False, description="Mirror images at random. On by default, except for the digits and mnist."
    )

    mask_ratio: float = Field(
        default=0.5,
        gt=0,
        lt=1,
        description="Share of the patches that are masked, rounded to whole patches. "
        "By default 0.75, except for the digits.",
    )
    normalise_targets: bool = Field(default=True, description="Give each target patch mean 0 and variance 1.")
    adversarial: bool = Field(default=True, description="Off, there is no discriminator, which gives plain MAE.")
    adversarial_weight: float = Field(
        default=0.1, ge=0, description="γ itself, or the factor on the adaptive γ. Beyond tiny, by default 1."
    )
    adaptive_weight: bool = Field(
        default=True, description="Scale γ by ‖∇L_rec‖ / ‖∇L_adv‖ on the decoder's last layer. Off, γ is fixed."
    )
    match_flops: bool = Field(
        default=False, description="Give plain MAE as many updates as cost the FLOPs of GAN-MAE's `steps`."
    )

    layer_decay: float = Field(
        default=0.75,
        gt=0,
        le=1,
        description="Fine-tuning: each layer's rate relative to the next. By default 0.65 for base and large.",
    )
    drop_path: float = Field(
        default=0.1,
        ge=0,
        lt=1,
        description="Fine-tuning: stochastic depth at the last block. By default 0.2 for large.",
    )
    label_smoothing: float = Field(default=0.1, ge=0, lt=1, description="Fine-tuning: share spread over all classes.")
    mixup: float = Field(default=0.8, ge=0, description="Fine-tuning: mixup's α; 0 turns it off.")
    cutmix: float = Field(default=1.0, ge=0, description="Fine-tuning: CutMix's α; 0 turns it off.")

    validation_samples: Annotated[int, Measurement(rescore=False)] = Field(
        default=10_000, ge=1, description="Training images held out for validation; never more than a fifth."
    )
    probe_samples: Annotated[int, Measurement()] = Field(
        default=50_000, ge=2, description="The most training images that the linear probe is fitted on."
    )
    probe_pool: Annotated[Literal["avg", "token"], Measurement()] = Field(
        default="avg", description="The probe reads the mean of the patch tokens, or the class token."
    )

    precision: Literal["auto", "bf16", "fp32"] = Field(
        default="auto", description="auto takes bf16 where the hardware has it."
    )
    workers: Annotated[int, Operational()] = Field(
        default=0,
        ge=0,
        le=256,
        description="Processes that decode and crop images, for each GPU. By default 2 for your own images.",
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
        self._default(patch_size=16 if self.image_size >= 128 else 8 if self.image_size >= 64 else 4)
        if self.pretrained:
            # A spec can be checked before the search that it builds on has run. `prepare` insists.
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

        # Two micro-batches need as much of the card as any number does.
        short = {"batch_size": min(self.batch_size, 2 * self.micro_batch_size), "workers": 0, "pretrained": None}
        with suppress(Diverged):  # which is the settings' doing
            self.model_copy(update=short | {"match_flops": False}).build(device, noise_splits(self.image_size)).train(2)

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
