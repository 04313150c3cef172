"""What a full resnet_cifar search costs in steps, FLOPs and storage. It needs no GPU and no download."""

import tempfile
from pathlib import Path

from benchmarks import standin
from benchmarks.plain import PlainTrainer
from benchmarks.step_subjects import noise_images
from trainables.gan import GanConfig
from tuner.policy.asha import expected_steps
from tuner.policy.retention import most_kept
from tuner.spec.load import load

_BATCH = 4  # FLOPs grow in proportion to the batch


def main() -> None:
    plan = load("resnet_cifar")
    spec, values = plan.spec, plan.values({})
    assert spec.confirm and spec.trials
    with noise_images(8) as images, tempfile.TemporaryDirectory() as checkpoint:
        config = GanConfig.model_validate(values | {"data": images, "features": "pixels", "batch_size": _BATCH})
        plain = PlainTrainer(config, standin.DEVICE)
        with standin.measured() as counter:
            plain.train(1)
        trainer = config.build("cpu")
        trainer.train(1)
        trainer.save(Path(checkpoint))
        size = sum(file.stat().st_size for file in Path(checkpoint).iterdir())
    flops = counter.flops * GanConfig.model_validate(values).batch_size / _BATCH
    runs = spec.confirm.new_runs()
    print(f"one step in the plain form: {flops:.3g} FLOPs")
    for name, steps in {
        "one full trial": spec.steps,
        "search, as expected": spec.steps + expected_steps(spec, spec.trials - 1),
        "search, at most": spec.trials * spec.steps,
        "confirmation": runs * spec.steps,
    }.items():
        print(f"{name}: {steps:,.0f} steps, {steps * flops:.2g} FLOPs")
    kept = most_kept(spec, spec.trials, slots=1)
    print(f"checkpoint: {size / 1e6:.0f} MB; at most {kept} are kept: {kept * size / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
