import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances, polynomial_kernel

from ganformer.metrics import distribution


def clouds(seed, real_count=40, fake_count=40):
    random = np.random.default_rng(seed)
    return random.normal(size=(real_count, 5)), random.normal(0.4, 1.3, size=(fake_count, 5))


@given(seed=st.integers(0, 1000))
def test_frechet_distance(seed):
    real, fake = clouds(seed, 1100)
    first, second = np.cov(real.T), np.cov(fake.T)
    expected = ((real.mean(0) - fake.mean(0)) ** 2).sum() + np.trace(first + second - 2 * linalg.sqrtm(first @ second))
    assert distribution.frechet_distance(torch.tensor(real), torch.tensor(fake)) == pytest.approx(expected.real)


def test_kernel_distance():
    real, fake = clouds(0)
    within = sum(polynomial_kernel(cloud)[~np.eye(40, dtype=bool)].mean() for cloud in (real, fake))
    expected = within - 2 * polynomial_kernel(real, fake).mean()
    assert distribution.kernel_distance(torch.tensor(real), torch.tensor(fake)) == pytest.approx(expected)


@given(seed=st.integers(0, 1000))
def test_precision(seed):
    real, fake = clouds(seed, 60, 1100)
    radii = np.sort(euclidean_distances(real), axis=1)[:, 3]
    expected = (euclidean_distances(fake, real) <= radii).any(1).mean()
    assert distribution.manifold_coverage(torch.tensor(real), torch.tensor(fake)) == pytest.approx(expected)


def test_inception_score_counts_confident_classes():
    assert distribution.inception_score(torch.zeros(100, 4)) == pytest.approx(1)
    assert distribution.inception_score(30 * torch.eye(4).repeat(2000, 1)) == pytest.approx(4, abs=0.02)


def test_trimmed_mean_drops_outliers():
    assert distribution.trimmed_mean(torch.cat([torch.ones(998), torch.tensor([1e9, -1e9])])) == 1
