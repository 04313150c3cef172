import numpy as np
import pytest
import torch

from trainables.gan import GanConfig
from trainables.gan.draws import Draws, released_mixture, rotate

PIXELS = torch.randint(256, (40, 8, 8, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def batches(steps, **settings):
    draws = Draws(GanConfig(**settings), PIXELS)
    for step in range(steps):
        draws.move_to(step)
        yield from (type(batch)(*(part.clone() for part in batch)) for batch in map(draws.batch, range(3)))


def test_each_image_takes_its_own_quarter_turns():
    images, turns = torch.rand(5, 3, 6, 6), [3, 0, 1, 2, 1]
    expected = [np.rot90(image, k, axes=(1, 2)) for image, k in zip(images.numpy(), turns, strict=True)]
    np.testing.assert_array_equal(rotate(images, torch.tensor(turns)), expected)


@pytest.mark.parametrize("batch_size", [2, 7, 8])
def test_rotations_are_uniform_at_any_batch_size(batch_size):
    turns = torch.cat([batch.turns for batch in batches(300, batch_size=batch_size)])
    assert (turns.bincount() / len(turns)).tolist() == pytest.approx([0.25] * 4, abs=0.03)


def test_the_three_updates_of_a_step_read_fresh_images_and_noise_from_minus_one_to_one():
    drawn = list(batches(1, batch_size=13))
    reals, noise = (torch.cat([getattr(batch, name) for batch in drawn]) for name in ("real", "noise"))
    assert len(reals.unique(dim=0)) == len(noise.unique(dim=0)) == 39
    assert (noise.min().item(), noise.max().item()) == pytest.approx((-1, 1), abs=0.01)


def test_flip_mirrors_about_half_of_the_images():
    kept, mixed = (torch.cat([batch.real for batch in batches(2, flip=flip)]) for flip in (False, True))
    unchanged, mirrored = ((mixed == other).flatten(1).all(dim=1) for other in (kept, kept.flip(3)))
    assert (unchanged ^ mirrored).all()
    assert 0.4 < mirrored.float().mean() < 0.6


def test_the_releases_batch_is_drawn_from_rotated_reals_and_upright_fakes():
    real, fake = torch.rand(2, 3, 3, 4, 4)
    pool = torch.cat([*(real.rot90(k, (2, 3)) for k in range(4)), fake])
    picks = torch.tensor([13, 4, 11])
    images, classes = released_mixture(real, fake, picks)
    assert torch.equal(images, pool[picks])
    assert classes.tolist() == [4, 1, 3]
