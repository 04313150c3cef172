"""What `memorised` gives for unseen real images, and for disguised copies of the training images."""

import argparse

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from trainables.data.images import load_images
from trainables.metrics.copies import CopyFinder

_JUDGED = 256  # images, as in an evaluation


def _mirrored_and_shifted(images: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    side = images.shape[1]
    reach = side // 8
    moved = []
    for image in np.pad(images, ((0, 0), (reach, reach), (reach, reach), (0, 0))):
        top, left = rng.integers(2 * reach + 1, size=2)
        window = image[top : top + side, left : left + side]
        moved.append(window[:, ::-1] if rng.random() < 0.5 else window)
    return np.stack(moved)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help=f"a folder or a dataset's name; {_JUDGED} of its images are held out")
    pixels = load_images(parser.parse_args(argv).data).pixels
    if len(pixels) < 2 * _JUDGED:
        parser.error(f"needs at least {2 * _JUDGED} images")
    rng = np.random.default_rng(0)
    unseen, training = np.split(pixels[rng.permutation(len(pixels))], [_JUDGED])
    copies = _mirrored_and_shifted(training[:_JUDGED], rng)
    cases = {
        "unseen real images": unseen,
        "copies, mirrored and shifted": copies,
        "also with noise of 16 grey levels": (copies + rng.normal(0, 16, copies.shape)).clip(0, 255).astype(np.uint8),
        "or blurred by a 40th of the side": gaussian_filter(copies, pixels.shape[1] / 40, axes=(1, 2)),
    }
    finder = CopyFinder(training)
    print(f"{len(training):,} training images")
    for name, images in cases.items():
        print(f"  {name:<36}{finder.match(images).memorised:.3f}")


if __name__ == "__main__":
    main()
