"""Write images from a search's best generator, as PNG files."""

from pathlib import Path

from trainables import CanSample, SettingError
from tuner import command
from tuner.errors import BadInput
from tuner.record.folder import Folder
from tuner.search.worker import png
from tuner.spec.load import load


def main() -> None:
    parser = command.parser("sample", __doc__)
    parser.add_argument("folder", metavar="DIR", help="the output folder of tuner.run or tuner.train")
    parser.add_argument("--count", type=int, default=64, metavar="N", help="how many images (default: 64)")
    parser.add_argument("--to", required=True, type=Path, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--seed", type=int, default=0, help="fixes the noise (default: 0)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="default: cpu")
    arguments = parser.parse_args()
    folder, target = Folder(arguments.folder), arguments.to.expanduser()
    if arguments.count < 1:
        raise BadInput(f"--count: must be at least 1, not {arguments.count}")
    if arguments.seed < 0:
        raise BadInput(f"--seed: must be at least 0, not {arguments.seed}")
    if not (folder.best.is_dir() and folder.best_spec.is_file()):
        raise BadInput(f"{folder.path}: has no best checkpoint")
    # Images from another model, left among the new ones, would spoil any score of the folder.
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BadInput(f"--to: {target} must be a new or empty folder")
    plan = load(str(folder.best_spec), baseline_only=True)
    if arguments.device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise BadInput("--device: this machine has no GPU")
    try:
        trainer = plan.config({}).build(arguments.device)
        if not isinstance(trainer, CanSample):
            raise BadInput(f"{folder.path}: the {plan.spec.trainer} trainer has no sample(), so it cannot write images")
        trainer.load(folder.best)
    except SettingError as error:
        raise BadInput(f"{folder.best_spec}: config.{error}") from None
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"--to: cannot make {target}: {error.strerror}") from None
    images = (image for batch in trainer.sample(arguments.count, arguments.seed) for image in batch)
    with command.naming_a_full_disk(target):
        for index, image in enumerate(images):
            (target / f"{index:06d}.png").write_bytes(png(image))
    print(f"Wrote {arguments.count} image{'s' * (arguments.count > 1)} to {target}")


if __name__ == "__main__":
    command.finish(main)
