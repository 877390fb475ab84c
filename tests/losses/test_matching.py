from functools import partial

import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm

from ganformer.losses import matching
from ganformer.losses.matching import Moments, starting_moments
from ganformer.predictors import extractors
from ganformer.predictors.timm_models import create_timm


def cloud(seed, count=4000):
    stream = torch.Generator().manual_seed(seed)
    mixing = torch.eye(5) + 0.3 * torch.randn(5, 5, generator=stream)
    return (torch.randn(count, 5, generator=stream) @ mixing * 3 + 7).double()


def frechet(first, second):
    a, b = (np.cov(rows.T, bias=True) for rows in (first.numpy(), second.numpy()))
    return float((first.mean(0) - second.mean(0)).square().sum()) + np.trace(a + b - 2 * sqrtm(a @ b).real)


def settled(real, fake):
    moments = Moments(**starting_moments(real[:, None]))
    for _ in range(2):  # The covariance is taken about the mean of the round before.
        for part in fake.split(700):
            moments.losses(part[:, None])
        moments.settle(len(fake))
    return moments


@pytest.mark.parametrize("seed", range(4))
def test_a_small_gap_measures_as_the_frechet_distance(seed, monkeypatch):
    monkeypatch.setattr(matching, "FLOOR", 0)
    monkeypatch.setattr(matching, "WHITENING", 0)
    real = cloud(seed)
    fake = real + 0.01 * (real - 7).roll(1, dims=1) + 0.02
    expected = frechet(real, fake) / real.var(0, correction=0).sum()
    assert float(settled(real, fake).distance()) == pytest.approx(float(expected), rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_the_rows_losses_have_the_gradient_of_the_distance(seed):
    real, fake, change = cloud(seed), cloud(seed + 10), cloud(seed + 20) * 1e-6
    slope = settled(real, fake + change).distance() - settled(real, fake - change).distance()
    moments = settled(real, fake)
    moments.losses(fake.requires_grad_()[:, None]).mean().backward()
    assert float((fake.grad * 2 * change).sum()) == pytest.approx(float(slope), rel=1e-4)


@pytest.mark.parametrize("spread", [1, 2])
def test_descent_in_small_batches_spreads_a_collapsed_generator(spread):
    real = cloud(0).float()
    moments = Moments(**starting_moments(real[:, None]), spread=spread)
    real = real.mean(0).lerp(real, spread**0.5)
    stream = torch.Generator().manual_seed(0)
    mixing, shift = (0.3 * torch.eye(5)).requires_grad_(), torch.full([5], 6.0, requires_grad=True)
    optimizer = torch.optim.SGD([mixing, shift], 1.0)

    def draw(count):
        return torch.randn(count, 5, generator=stream) @ mixing + shift

    before = frechet(real, draw(4000).detach())
    for _ in range(400):
        optimizer.zero_grad()
        moments.losses(draw(64)[:, None]).mean().backward()
        optimizer.step()
        moments.settle(64)
    assert frechet(real, draw(4000).detach()) < 0.02 * before


def test_a_transformers_last_summary_is_its_embedding_and_all_have_gradients(monkeypatch):
    monkeypatch.setattr(extractors, "create_timm", partial(create_timm, pretrained=False))
    extractor = extractors.load_extractor("vit_tiny_patch16_224@32")
    images = torch.rand(3, 3, 32, 32, generator=torch.Generator().manual_seed(0), requires_grad=True)
    summaries = extractor.summaries(images)
    assert summaries.shape == (3, 6, 192)
    torch.testing.assert_close(summaries[:, -1], extractor((images + 1) * 127.5)[:, :192])
    for group in summaries.unbind(1):
        assert torch.autograd.grad(group[:, 0].sum(), images, retain_graph=True)[0].any()
