"""The Fréchet distance between two folders of images. The number is the last word on stdout."""

from pathlib import Path

from trainables import SettingError
from trainables.gan.config import spell_features
from tuner.errors import BadInput
from tuner.support import command

_OPTIONS = {"features": "--features: ", "feature_weights": "--feature-weights: ", "feature_size": "--feature-size: "}


def main() -> None:
    parser = command.parser("fid", __doc__)
    parser.add_argument("real", metavar="REAL", type=Path, help="a folder of real images, at any depth")
    parser.add_argument("fake", metavar="FAKE", type=Path, help="a folder of generated images")
    parser.add_argument(
        "--features", default="inception", metavar="F", help="inception (default), timm/MODEL or pixels"
    )
    parser.add_argument("--feature-weights", type=Path, metavar="FILE", help="local weights, in place of a download")
    parser.add_argument("--feature-size", type=int, metavar="N", help="the side a timm model sees (default: its own)")
    parser.add_argument(
        "--image-size", type=int, metavar="N", help="crop and resize to this side (default: the smaller folder's usual)"
    )
    arguments = parser.parse_args()
    for option, side in (("--feature-size", arguments.feature_size), ("--image-size", arguments.image_size)):
        if side is not None and not 1 <= side <= 4096:
            raise BadInput(f"{option}: must lie between 1 and 4096, not {side}")
    try:
        name = spell_features(arguments.features)
    except ValueError as error:
        raise BadInput(f"--features: {error}") from None

    import torch

    from trainables.metrics.features import load_features
    from trainables.metrics.folders import compare, shuffled_images

    try:
        real, fake = (shuffled_images(folder.expanduser()) for folder in (arguments.real, arguments.fake))
        device = "cuda" if torch.cuda.is_available() else "cpu"
        features = load_features(name, arguments.feature_weights, arguments.feature_size, device)
        scores, protocol = compare(real, fake, features, arguments.image_size)
    except SettingError as error:
        cause = error.cause.replace("feature_weights", "--feature-weights")
        raise BadInput(_OPTIONS.get(error.key, "") + cause) from None
    print(f"protocol: {protocol}\nprecision: {scores['precision']:.3f}\nrecall: {scores['recall']:.3f}")
    print(f"memorised: {scores['memorised']:.3f}\nkid: {scores['kid']:.6f}")
    print(f"{features.metric}: {scores[features.metric]:.6f}")


if __name__ == "__main__":
    command.finish(main)
