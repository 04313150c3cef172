"""The paper's propositions and theorems, with our losses and rotations, on distributions over 2×2 binary images."""

import itertools

import numpy as np
import pytest
import torch
from scipy.special import rel_entr, xlogy

from trainables.gan import rotation
from trainables.gan.rotation import rotate

IMAGES = np.array(list(itertools.product((0, 1), repeat=4))).reshape(16, 2, 2)
PLACES = 2 ** np.arange(3, -1, -1)
ORIENTED, SYMMETRIC = 8, 15  # one corner set, and all four


def counts(seed):
    """How often each of the 16 images occurs, in 48 draws that miss none."""
    return 1 + np.random.default_rng(seed).multinomial(32, np.random.default_rng(seed + 100).dirichlet(np.ones(16)))


def turned(counts):
    """p^{T_k}(x) as a (16, 4) array, by NumPy's rotation."""
    table = np.zeros((16, 4))
    for k in range(4):
        table[np.rot90(IMAGES, k, axes=(1, 2)).reshape(16, 4) @ PLACES, k] = counts / counts.sum()
    return table


def batch(counts):
    """Every draw in every rotation, by our rotation: the resulting images' numbers, and the turns."""
    images = torch.from_numpy(IMAGES.repeat(counts, axis=0)).repeat_interleave(4, dim=0)
    turns = torch.arange(len(images)) % 4
    return rotate(images[:, None], turns).flatten(1) @ torch.from_numpy(PLACES), turns


def minimise(loss, classes):
    """The logits of a classifier that is free to say anything about each image."""
    table = torch.zeros(16, classes, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([table], max_iter=300, tolerance_change=1e-14, line_search_fn="strong_wolfe")

    def closure():
        optimiser.zero_grad()
        value = loss(table)
        value.backward()
        return value.detach()

    optimiser.step(closure)
    return table.detach()


def ss_classifier(real):
    images, turns = batch(real)
    return minimise(lambda table: rotation.rotation_loss(table[images], turns), 4)


def ms_classifier(real, fake):
    (reals, turns), (fakes, _) = batch(real), batch(fake)
    return minimise(lambda table: rotation.multiclass_classifier_loss(table[reals], table[fakes], turns), 5)


def ss_value(real, fake):
    images, turns = batch(fake)
    return -rotation.rotation_loss(ss_classifier(real)[images], turns).item()


def ms_value(real, fake):
    images, turns = batch(fake)
    return rotation.multiclass_value(ms_classifier(real, fake)[images], turns).item()


def equation_16(real, fake):
    return xlogy(turned(fake), turned(real) / turned(real).sum(axis=1, keepdims=True)).sum() / 4


@pytest.fixture(params=[0, 2])
def pair(request):
    return counts(request.param), counts(request.param + 1)


def test_proposition_1(pair):
    real = turned(pair[0])
    np.testing.assert_allclose(ss_classifier(pair[0]).softmax(dim=1), real / real.sum(axis=1, keepdims=True), atol=1e-4)


def test_proposition_2(pair):
    real, fake = map(turned, pair)
    classifier = ms_classifier(*pair).softmax(dim=1).numpy()
    odds = real.mean(axis=1, keepdims=True) / fake.mean(axis=1, keepdims=True)
    expected = odds * real / real.sum(axis=1, keepdims=True) * classifier[:, 4:]
    np.testing.assert_allclose(classifier[:, :4], expected, atol=1e-4)


def test_theorem_1(pair):
    assert ss_value(*pair) == pytest.approx(equation_16(*pair), abs=1e-4)


def test_corollary_1(pair):
    (reals, turns), (fakes, _) = map(batch, pair)
    for k in range(4):
        real, fake = (np.bincount(images[turns == k]) / 48 for images in (reals, fakes))
        assert rel_entr(fake, real).sum() == pytest.approx(rel_entr(pair[1] / 48, pair[0] / 48).sum())


def test_theorem_2_holds_for_the_mixture_of_rotations_and_not_as_printed(pair):
    real, fake = map(turned, pair)
    remainder = equation_16(*pair) - ms_value(*pair)
    assert remainder == pytest.approx(rel_entr(fake.mean(axis=1), real.mean(axis=1)).sum(), abs=1e-4)
    assert remainder < rel_entr(fake[:, 0], real[:, 0]).sum() - 0.05


def modes(oriented, symmetric):
    result = np.zeros(16, dtype=int)
    result[[ORIENTED, SYMMETRIC]] = oriented, symmetric
    return result


def test_dropping_the_symmetric_mode_pays_under_ss_and_costs_under_ms():
    real, dropped = modes(1, 3), modes(4, 0)
    assert [ss_value(real, real), ss_value(real, dropped)] == pytest.approx([-1.04, 0], abs=0.005)
    assert [ms_value(real, real), ms_value(real, dropped)] == pytest.approx([-1.04, -1.39], abs=0.005)


def test_with_mostly_oriented_data_it_pays_under_ms_too():
    real = modes(4, 1)
    assert ms_value(real, modes(5, 0)) > ms_value(real, real) + 0.05
