"""Does speed cost quality? Trains the quickstart's GAN in its fast and plain forms, and SSGAN, over several seeds.

python -m benchmarks.quality
"""

import argparse
import statistics

import torch

from benchmarks.curves import read_space
from benchmarks.plain import PlainTrainer
from trainables.data.batches import to_pixels
from trainables.gan import GanConfig
from trainables.gan.draws import Stream, draw_noise, generator_for
from trainables.gan.trainer import GanTrainer

LR = 1e-3


def best_distance(trainer: GanTrainer, every: int) -> float:
    """As a search values a trial: its best evaluation."""
    distances = []
    while trainer.step < trainer.config.steps:
        trainer.train(min(every, trainer.config.steps - trainer.step))
        distances.append(trainer.evaluate()["pixel_distance"])
    return min(distances)


def export_distances(trainer: GanTrainer, count: int) -> tuple[float, float]:
    """The distance of the trainer's samples, and of the exported generator's images from the same noise."""
    module, _ = trainer.export()
    noise = torch.from_numpy(draw_noise(generator_for(Stream.SAMPLING, 0), count))
    exported = (to_pixels(module(part)).numpy() for part in noise.split(500))
    scores = (trainer.evaluator.score(images) for images in (trainer.sample(count, 0), exported))
    return next(scores)["pixel_distance"], next(scores)["pixel_distance"]


def main(argv: list[str] | None = None) -> None:
    space = read_space("digits")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=space["steps"])
    arguments = parser.parse_args(argv)
    torch.set_num_threads(1)

    def report(name: str, values: list[float]) -> None:
        each = " ".join(f"{value:.3f}" for value in values)
        print(f"  {name:<36}{each}   mean {statistics.mean(values):.3f}", flush=True)

    def run(name: str, kind: type[GanTrainer], method: str) -> list[GanTrainer]:
        settings = {**space["config"], "method": method, "lr": LR, "steps": arguments.steps}
        trainers = [kind(GanConfig(**settings, seed=seed), "cpu") for seed in range(arguments.seeds)]
        report(name, [best_distance(trainer, space["evaluate_every"]) for trainer in trainers])
        return trainers

    print(f"Best pixel distance on the digits in {arguments.steps} steps at lr {LR:g}, one figure per seed")
    fast = run("Dist-GAN + MS", GanTrainer, "distgan")
    run("Dist-GAN + MS, plain form", PlainTrainer, "distgan")
    run("SSGAN + MS", GanTrainer, "ssgan")
    print("Dist-GAN + MS at its last step, on 10,000 images")
    sampled, exported = zip(*(export_distances(trainer, 10_000) for trainer in fast), strict=True)
    report("as scored, with batch statistics", list(sampled))
    report("as exported, with fixed statistics", list(exported))


if __name__ == "__main__":
    main()
