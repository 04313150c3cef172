import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_prc import calculate_precision_recall_full

from trainables.data.images import Images, load_labelled
from trainables.metrics.features import Features, Network
from trainables.metrics.fid import fit_gaussian, frechet_distance
from trainables.metrics.precision_recall import precision_recall, radii
from trainables.metrics.probe import probe_accuracy
from trainables.metrics.reference import load_reference


def cloud(count, width, seed):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((count, width)) @ rng.standard_normal((width, width)) / width**0.5 + rng.random(width)


def distance(a, b, batch=64):
    return frechet_distance(*(fit_gaussian(np.split(x, range(batch, len(x), batch))) for x in (a, b)))


@pytest.mark.parametrize(("reals", "fakes", "width"), [(3000, 1500, 64), (900, 700, 384), (500, 40, 64), (30, 20, 64)])
def test_the_distance_is_torch_fidelitys(reals, fakes, width):
    a, b = cloud(reals, width, 0), cloud(fakes, width, 1)
    statistics = (fid_features_to_statistics(torch.from_numpy(x)) for x in (a, b))
    (expected,) = fid_statistics_to_metric(*statistics, verbose=False).values()
    assert distance(a, b) == pytest.approx(expected, abs=1e-6 if fakes > width else 1e-5)


def test_shifting_and_scaling_give_the_closed_form():
    a = cloud(200, 5, 0)
    a -= a.mean(axis=0)
    assert distance(a + 1e6, 3 * a + 1e6 + 2) == pytest.approx(5 * 2**2 + (3 - 1) ** 2 * a.var(axis=0, ddof=1).sum())


def test_the_batch_size_does_not_matter():
    a, b = cloud(2500, 32, 0), cloud(50, 32, 1)
    assert [distance(a, b, batch) for batch in (1, 33, 1024)] == pytest.approx([distance(a, b, 9999)] * 3, rel=1e-10)


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 8), st.integers(0, 3), st.sampled_from([1e-6, 1, 1e6]))
def test_few_samples_or_a_singular_covariance_give_a_plain_number(reals, fakes, width, rank, scale):
    mixing = np.random.default_rng(0).standard_normal((rank, width)) * scale
    a, b = (np.random.default_rng(count).standard_normal((count, rank)) @ mixing for count in (reals, fakes))
    assert type(distance(a, b)) is float and 0 <= distance(a, b) < np.inf
    assert 0 <= distance(a, a) <= 1e-5 * scale**2


def test_memory_does_not_grow_with_the_number_of_images():
    def peak(batches):
        tracemalloc.start()
        fit_gaussian(np.ones((100, 64), dtype=np.float32) for _ in range(batches))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(500) < 1.2 * peak(50)


def test_precision_and_recall_are_torch_fidelitys():
    real, fake = torch.from_numpy(cloud(1100, 4, 0)), torch.from_numpy(cloud(1300, 4, 1))
    assert precision_recall(real, radii(real), fake) == pytest.approx(calculate_precision_recall_full(fake, real))


def test_the_probe_agrees_with_scikit_learn():
    train, test = ((part.pixels.reshape(len(part), -1)[:, 20:36], part.labels) for part in load_labelled("digits"))
    expected = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)).fit(*train).score(*test)
    assert probe_accuracy(*map(torch.from_numpy, (*train, *test))) == pytest.approx(expected, abs=0.01)


def test_real_statistics_come_from_the_whole_of_a_sorted_dataset_and_are_computed_once():
    seen = []

    def brightness(images):
        seen.append(len(images))
        return images.float().mean(dim=(2, 3))

    dark_then_light = np.uint8([0, 200]).repeat(500).reshape(-1, 1, 1, 1)
    images, features = (
        Images(dark_then_light, None, "two", "two"),
        Features("d", "brightness", Network(lambda images: images, brightness), "cpu"),
    )
    for _ in range(2):
        assert load_reference(images, 400, features).gaussian.mean == pytest.approx([100] * 3, abs=15)
    assert sum(seen) == 400
