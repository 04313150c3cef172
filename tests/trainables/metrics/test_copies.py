"""`memorised`, on the digits and on pieces of real photographs."""

import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from trainables.data.images import load_images
from trainables.gan import GanConfig
from trainables.gan.evaluation import Evaluator
from trainables.metrics.copies import CopyFinder

RNG = np.random.default_rng


def tiles(side):
    """Those with some detail: two pieces of one sky or one blurred background really are near-copies."""
    pieces = [
        photo[top : top + side, left : left + side]
        for photo in load_sample_images().images
        for top in range(0, 427 - side, side)
        for left in range(0, 640 - side, side)
    ]
    return np.stack([piece for piece in pieces if piece.std(axis=(0, 1)).min() > 20])


@pytest.fixture(params=["digits", 16, 32, 64])
def split(request):
    images = load_images("digits").pixels if request.param == "digits" else tiles(request.param)
    images = images[RNG(0).permutation(len(images))]
    return np.split(images, [len(images) * 3 // 4])


def disguised(images):
    """Mirrored or not, shifted by up to an eighth with black in the gap, and a little noisy."""
    rng, side = RNG(1), images.shape[1]
    reach = side // 8
    padded = np.pad(images, ((0, 0), (reach, reach), (reach, reach), (0, 0)))
    corners = rng.integers(2 * reach + 1, size=(len(images), 2))
    moved = [
        x[top : top + side, left : left + side][:, :: rng.choice([1, -1])]
        for x, (top, left) in zip(padded, corners, strict=True)
    ]
    return (np.stack(moved) + rng.normal(0, 2, images.shape)).clip(0, 255).astype(np.uint8)


def test_copies_count_however_disguised_and_unseen_images_do_not(split):
    training, unseen = split
    finder, originals = CopyFinder(training), training[:200]
    assert finder.match(originals).memorised == 1
    matches = finder.match(disguised(originals))
    assert matches.memorised > 0.9
    assert (matches.nearest == np.arange(len(originals))).mean() > 0.9
    assert finder.match(unseen).memorised < 0.05


def test_duplicates_among_the_training_images_hide_no_copy():
    images = tiles(32)[:40]
    assert CopyFinder(images.repeat(20, axis=0)).match(images).memorised == 1


@pytest.mark.parametrize("side", [1, 5, 8, 20, 33])
def test_two_training_images_of_any_size_are_enough(side):
    images = RNG(0).integers(256, size=(2, side, side, 3), dtype=np.uint8)
    matches = CopyFinder(images).match(images)
    assert (matches.memorised, matches.nearest.tolist()) == (1, [0, 1])


def test_copies_get_the_best_distance_and_are_disqualified():
    config = GanConfig(data="digits", features="pixels")
    evaluation = Evaluator(config)
    copies = evaluation.score(np.array_split(evaluation.images.pixels, 30))
    noise = evaluation.score([RNG(0).integers(256, size=(300, 8, 8, 1), dtype=np.uint8)])
    assert copies["pixel_distance"] == pytest.approx(0, abs=1e-5)
    assert config.disqualification(copies) == "100% of its images are near-copies of training images"
    assert (noise["memorised"], config.disqualification(noise)) == (0, None)
