"""What a full resnet_cifar search costs in steps, FLOPs and storage. It needs no GPU and no download."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from benchmarks.plain import PlainTrainer
from trainables.gan import GanConfig
from tuner.policy.asha import expected_steps
from tuner.policy.retention import most_kept
from tuner.spec.load import load

_BATCH = 4  # FLOPs grow in proportion to the batch


class _Counter(TorchDispatchMode):
    """torch's own FlopCounterMode cannot follow the penalty's `autograd.grad`."""

    flops = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if formula := flop_registry.get(func.overloadpacket):
            self.flops += formula(*args, **(kwargs or {}), out_val=result)
        return result


def main() -> None:
    plan = load("resnet_cifar")
    spec, values = plan.spec, plan.values({})
    assert spec.confirm and spec.trials
    with tempfile.TemporaryDirectory() as images, tempfile.TemporaryDirectory() as checkpoint:
        for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(8, 32, 32, 3), dtype=np.uint8)):
            Image.fromarray(pixels).save(f"{images}/{index}.png")
        config = GanConfig.model_validate(values | {"data": images, "features": "pixels", "batch_size": _BATCH})
        with _Counter() as counter:  # type: ignore[no-untyped-call]
            PlainTrainer(config, "cpu").train(1)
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
