"""Linear-probe accuracy without pre-training, and after MAE and GAN-MAE at equal FLOPs, with the tiny model."""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from matplotlib.figure import Figure

from trainables.gan_mae import GanMaeConfig

METHODS = {"MAE": False, "GAN-MAE": True}


class Run(NamedTuple):
    flops: list[float]  # at each evaluation, from step 0 on
    epochs: list[float]
    validation: list[float]
    test: tuple[float, float]  # untrained, and at the end


def run(config: GanMaeConfig, evaluations: int) -> Run:
    trainer = config.build("cuda" if torch.cuda.is_available() else "cpu")
    untrained, history = trainer.test()["probe_accuracy"], [trainer.evaluate()]
    for done in range(1, evaluations + 1):
        trainer.train(config.steps * done // evaluations - trainer.step)
        history.append(trainer.evaluate())
    flops, epochs, validation = ([at[name] for at in history] for name in ("train_flops", "epochs", "probe_accuracy"))
    return Run(flops, epochs, validation, (untrained, trainer.test()["probe_accuracy"]))


def table(runs: dict[str, list[Run]]) -> str:
    def percent(scores: list[float]) -> str:
        return f"{100 * statistics.mean(scores):.1f} ({', '.join(f'{100 * score:.1f}' for score in scores)})"

    def row(name: str, seeds: list[Run], at: int) -> str:
        validation, test = percent([each.validation[at] for each in seeds]), percent([each.test[at] for each in seeds])
        return f"| {name} | {seeds[0].flops[at] / 1e12:.4g} | {seeds[0].epochs[at]:.1f} | {validation} | {test} |"

    header = "| Pre-training | TFLOPs | Epochs | Validation, % (by seed) | Test, % (by seed) |\n|---|---|---|---|---|"
    return "\n".join([header, row("None", runs["MAE"], 0), *(row(name, seeds, -1) for name, seeds in runs.items())])


def plot(runs: dict[str, list[Run]], file: Path) -> None:
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, seeds in runs.items():
        flops = [value / 1e12 for value in seeds[0].flops]
        percent = 100 * torch.tensor([each.validation for each in seeds])
        axes.plot(flops, percent.mean(dim=0), marker="o", label=name)
        axes.fill_between(flops, percent.amin(dim=0), percent.amax(dim=0), alpha=0.2)
    axes.set(xlabel="Training TFLOPs", ylabel="Probe accuracy on validation, %")
    axes.legend(title="Mean and range over seeds")
    figure.savefig(file, dpi=110)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gan_mae_equal_flops", description=__doc__)
    parser.add_argument("data", help="a folder with one folder per class, or a dataset's name")
    parser.add_argument("--steps", type=int, default=1200, help="GAN-MAE's; MAE takes more")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--evaluations", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a trainer setting")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw accuracy against FLOPs")
    options = parser.parse_args(arguments)
    try:
        settings: dict[str, Any] = dict(pair.split("=", 1) for pair in options.set)
        settings |= {"data": options.data, "steps": options.steps, "match_flops": True}
        config = GanMaeConfig(**settings)
        config.prepare()
    except ValueError as error:
        parser.error(str(error))
    runs = {
        name: [
            run(config.model_copy(update={"adversarial": on, "seed": seed}), options.evaluations)
            for seed in range(options.seeds)
        ]
        for name, on in METHODS.items()
    }
    print(f"{config.objective.protocol}\n{table(runs)}")
    if options.plot:
        plot(runs, options.plot)


if __name__ == "__main__":
    main()
