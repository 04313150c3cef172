"""Measure the Fréchet distance between two sets of images. The number is the last word on stdout."""

import argparse
import os
from pathlib import Path

from trainables import SettingError
from trainables.gan.config import spell_features
from tuner.errors import BadInput
from tuner.support import command
from tuner.support.files import exists, replacing

_SET = "a folder, zip, tar, .npy, .npz or parquet file, a dataset's name, or statistics in an .npz"


def _arguments() -> argparse.Namespace:
    parser = command.parser("fid", __doc__)
    parser.add_argument("real", metavar="REAL", help=f"the real images: {_SET}")
    parser.add_argument("fake", metavar="FAKE", help="the generated images, in any of the same forms")
    parser.add_argument(
        "--features", default="inception", metavar="F", help="inception (default), timm/MODEL or pixels"
    )
    parser.add_argument("--feature-weights", type=Path, metavar="FILE", help="local weights, in place of a download")
    parser.add_argument(
        "--feature-size", type=int, metavar="N", help="a timm model's input size in pixels (default: its own)"
    )
    parser.add_argument(
        "--image-size",
        type=int,
        metavar="N",
        help="crop and resize both sets to N×N, as in training (default: whole images, like other FID tools)",
    )
    parser.add_argument(
        "--save-stats", action="store_true", help="only write REAL's statistics to FAKE, which must be a new .npz"
    )
    arguments = parser.parse_args()
    for option, side in (("--feature-size", arguments.feature_size), ("--image-size", arguments.image_size)):
        if side is not None and not 1 <= side <= 4096:
            raise BadInput(f"{option}: must lie between 1 and 4096, not {side}")
    try:
        arguments.features = spell_features(arguments.features)
    except ValueError as error:
        raise BadInput(f"--features: {error}") from None
    return arguments


def _check_destination(path: Path) -> None:
    """Check it first, because computing the statistics may take hours."""
    if path.suffix.lower() != ".npz":
        raise BadInput(f"--save-stats: the second path names the file to write, and must end in .npz: {path}")
    if exists(path, follow_symlinks=False):
        raise BadInput(f"--save-stats: {path} exists already. Remove it, or choose another name.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise BadInput(f"--save-stats: {path.parent} is not a folder that can be written to")


def _run(arguments: argparse.Namespace) -> None:
    import torch

    from trainables.metrics.features import Features, load_features
    from trainables.metrics.sets import compare, open_set, statistics_of
    from trainables.metrics.statistics import write_statistics

    def load() -> Features:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return load_features(arguments.features, arguments.feature_weights, arguments.feature_size, device)

    if arguments.save_stats:
        destination = Path(arguments.fake).expanduser()
        _check_destination(destination)
        statistics = statistics_of(open_set(arguments.real), load(), arguments.image_size)
        try:
            with replacing(destination) as draft:
                write_statistics(draft, statistics)
        except OSError as error:
            raise BadInput(f"--save-stats: cannot write {destination}: {error.strerror}") from None
        print(f"Saved the statistics of {statistics.count:,} images in {destination}")
        return
    protocol, metric, scores = compare(open_set(arguments.real), open_set(arguments.fake), load, arguments.image_size)
    print(f"protocol: {protocol}")
    for name, digits in (("precision", 3), ("recall", 3), ("memorised", 3), ("kid", 6), (metric, 6)):
        if name in scores:
            print(f"{name}: {scores[name]:.{digits}f}")


def main() -> None:
    arguments = _arguments()
    try:
        _run(arguments)
    except SettingError as error:
        option = "" if error.key == "data" else f"--{error.key.replace('_', '-')}: "
        raise BadInput(option + error.cause.replace("feature_weights", "--feature-weights")) from None


if __name__ == "__main__":
    command.finish(main)
