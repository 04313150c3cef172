import numpy as np
import pytest
import torch
from scipy import ndimage

from trainables.gan import GanConfig
from trainables.gan.augment import augment
from trainables.gan.draws import Draws, fits_on
from trainables.gan.rotation import released_mixture, rotate

PIXELS = torch.randint(256, (40, 8, 8, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def batches(steps, **settings):
    draws = Draws(GanConfig(**settings), PIXELS, 3)
    for step in range(steps):
        draws.move_to(step)
        yield from (type(batch)(*(part.clone() for part in batch)) for batch in map(draws.batch, range(3)))


def test_images_are_streamed_once_they_would_take_an_eighth_of_a_cards_free_memory(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (8 * 10**9, 24 * 10**9))
    assert [fits_on(torch.device("cuda"), size) for size in (10**9, 10**9 + 1)] == [True, False]
    assert fits_on(torch.device("cpu"), 10**12)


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
    assert torch.equal(released_mixture(real, fake, picks), pool[picks])


@pytest.mark.parametrize("probability", [0.3, 1.0])
def test_augment_is_the_chance_of_a_shift_by_up_to_an_eighth_of_the_side(probability):
    shifts = torch.cat([batch.shifts for batch in batches(20, augment=probability)])
    assert shifts.unique().tolist() == [-1, 0, 1]
    assert shifts.any(dim=1).float().mean().item() == pytest.approx(probability * 8 / 9, abs=0.03)


def test_augmentation_changes_no_other_draw():
    for plain, augmented in zip(batches(2), batches(2, augment=1), strict=True):
        assert all(map(torch.equal, plain[:-1], augmented[:-1], strict=True))


def test_a_shift_moves_each_image_fills_with_grey_and_passes_gradients_back():
    images, shifts = torch.rand(3, 3, 16, 16, requires_grad=True), [[2, -1], [0, 0], [-2, 2]]
    shifted = augment(images, torch.tensor(shifts))
    expected = [ndimage.shift(x, (0, *by), order=0, cval=0.5) for x, by in zip(images.detach(), shifts, strict=True)]
    np.testing.assert_array_equal(shifted.detach(), expected)
    shifted.sum().backward()
    assert images.grad.sum(dim=(2, 3))[:, 0].tolist() == [14 * 15, 16 * 16, 14 * 14]
