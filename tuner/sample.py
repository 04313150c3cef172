"""Write images from a search's best generator: as PNG files, or as one picture to show."""

import argparse
import math
from pathlib import Path

from trainables import CanSample, SettingError, Trainer
from tuner.errors import BadInput, describe
from tuner.record.folder import Folder
from tuner.spec.load import load_request
from tuner.spec.plan import Plan, Request
from tuner.support import command
from tuner.support.files import entries, exists, is_file, is_folder, replacing
from tuner.support.png import png
from tuner.views.words import brief, counted

MAX_ON_SHEET = 1024
_SHEET_SIDE = 1024  # pixels, which small images are enlarged to reach
_SHEET_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


def _check(arguments: argparse.Namespace, folder: Folder) -> None:
    target, sheet = arguments.to, arguments.sheet
    if not target and not sheet:
        raise BadInput("give --to FOLDER for single images, or --sheet FILE for one picture of them all")
    if arguments.count < 1:
        raise BadInput(f"--count: must be at least 1, not {arguments.count}")
    if arguments.seed < 0:
        raise BadInput(f"--seed: must be at least 0, not {arguments.seed}")
    if not (is_folder(folder.best) and is_file(folder.best_spec)):
        raise BadInput(f"{folder.path}: has no best checkpoint")
    # Images from another model, left among the new ones, would spoil any score of the folder. So would the sheet.
    if target and exists(target) and (not is_folder(target) or entries(target)):
        raise BadInput(f"--to: {target} must be a new or empty folder")
    if target and sheet and sheet.resolve().is_relative_to(target.resolve()):
        raise BadInput(f"--sheet: would count as one of the images in {target}. Put it elsewhere.")
    if sheet and (sheet.suffix.lower() not in _SHEET_FORMATS or sheet.is_dir()):
        raise BadInput(f"--sheet: {sheet} must be a file that ends in {', '.join(_SHEET_FORMATS)}")
    if sheet and arguments.count > MAX_ON_SHEET:
        raise BadInput(f"--count: a sheet holds at most {MAX_ON_SHEET:,} images, not {arguments.count:,}")


def _load(trainer: Trainer, folder: Folder) -> None:
    try:
        trainer.load(folder.best)
    except SettingError:
        raise
    except Exception as error:
        way_out = "If it is damaged, run the search's command again to repair it."
        raise BadInput(f"{folder.best}: does not load: {brief(describe(error))}\n{way_out}") from None


def _build(plan: Plan, device: str) -> Trainer:
    try:
        return plan.config({}).build(device)
    except Exception as error:
        if not (masked := plan.masked_keys()):
            raise
        way_out = f"If it needs the masked {masked[0]}, add --set 'config.{masked[0]}=${{env:NAME}}'."
        raise BadInput(f"{plan.source}: the trainer could not be built: {brief(describe(error))}\n{way_out}") from None


def _best_trainer(folder: Folder, plan: Plan, device: str) -> CanSample:
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise BadInput("--device: this machine has no GPU")
    try:
        trainer = _build(plan, device)
        if not isinstance(trainer, CanSample):
            raise BadInput(f"{folder.path}: the {plan.spec.trainer} trainer has no sample(), so it cannot write images")
        _load(trainer, folder)
    except SettingError as error:
        raise BadInput(f"{folder.best_spec}: config.{error}") from None
    return trainer


def _make(folder: Path, option: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"{option}: cannot make {folder}: {error.strerror}") from None


def _write_images(trainer: CanSample, count: int, seed: int, target: Path) -> None:
    _make(target, "--to")
    images = (image for batch in trainer.sample(count, seed) for image in batch)
    with command.naming_a_full_disk(target):
        for index, image in enumerate(images):
            (target / f"{index:06d}.png").write_bytes(png(image))
    print(f"Wrote {counted(count, 'image')} to {target}")


def _columns(count: int) -> int:
    """The number of columns: about a square, but up to half as wide again if that fills the last row."""
    square = math.ceil(math.sqrt(count))
    full = [columns for columns in range(square, 3 * square // 2 + 1) if count % columns == 0]
    return full[0] if full else square


def _write_sheet(trainer: CanSample, count: int, seed: int, sheet: Path) -> None:
    import numpy as np
    from PIL import Image

    from trainables.pictures import grid

    _make(sheet.parent, "--sheet")
    columns = _columns(count)
    pixels = grid(np.concatenate(list(trainer.sample(count, seed))), columns, side=_SHEET_SIDE // columns)
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    with command.naming_a_full_disk(sheet.parent), replacing(sheet) as draft:
        picture.save(draft, _SHEET_FORMATS[sheet.suffix.lower()], quality=95)
    print(f"Wrote a sheet of {counted(count, 'image')} to {sheet}")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def main() -> None:
    parser = command.parser("sample", __doc__)
    parser.add_argument("folder", metavar="DIR", help="the output folder of tuner.run or tuner.train")
    parser.add_argument("--count", type=int, default=64, metavar="N", help="how many images (default: 64)")
    parser.add_argument(
        "--to", type=_path, metavar="FOLDER", help="write one PNG per image to this new or empty folder"
    )
    parser.add_argument(
        "--sheet", type=_path, metavar="FILE", help="write all images as one enlarged grid: .png, .jpg or .webp"
    )
    parser.add_argument("--seed", type=int, default=0, help="the seed of the noise (default: 0)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="default: cpu")
    command.add_reading_arguments(parser)
    arguments = parser.parse_args()
    folder = Folder(arguments.folder)
    _check(arguments, folder)
    request = Request(
        str(folder.best_spec),
        tuple(arguments.set),
        baseline_only=True,
        trust_code=arguments.trust_code,
        for_sampling=True,
    )
    trainer = _best_trainer(folder, load_request(request), arguments.device)
    if arguments.to:
        _write_images(trainer, arguments.count, arguments.seed, arguments.to)
    if arguments.sheet:
        _write_sheet(trainer, arguments.count, arguments.seed, arguments.sheet)


if __name__ == "__main__":
    command.finish(main)
