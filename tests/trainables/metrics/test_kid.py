import pytest
import torch
from torch_fidelity.metric_kid import kid_features_to_metric

from trainables.metrics.kid import kernel_distance, similarity_within


def kid(real, fake):
    return kernel_distance(real, similarity_within(real), fake)


def test_it_equals_torch_fidelitys_on_the_whole_sets():
    real, fake = torch.rand(2, 600, 96, generator=torch.Generator().manual_seed(0)) * 2
    fake = fake * 1.1
    expected = kid_features_to_metric(real.double(), fake.double(), kid_subsets=1, kid_subset_size=600, verbose=False)
    assert kid(real, fake) == pytest.approx(expected["kernel_inception_distance_mean"], rel=1e-4)


def test_few_samples_of_one_distribution_give_0_on_average():
    draws = torch.randn(400, 25, 16, generator=torch.Generator().manual_seed(0))
    values = torch.tensor([kid(points[:10], points[10:]) for points in draws])
    assert values.mean().abs() < 3 * values.std() / 20 < 0.05
