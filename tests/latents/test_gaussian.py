import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import mahalanobis

from ganformer.imaging.alignment import TEMPLATES, crop, crop_transform
from ganformer.latents.gaussian import Gaussian
from ganformer.losses.projection import noise_correlation, prior_factor, pull_into_ball, rate_factor


@given(seed=st.integers(0, 1000))
def test_the_distance_is_scipys_and_whitening_inverts(seed):
    random = np.random.default_rng(seed)
    flat = random.normal(size=(200, 6)) @ (np.eye(6) + 0.2 * random.normal(size=(6, 6))) + 3
    w = torch.tensor(flat).view(200, 2, 3)
    prior, precision = Gaussian.fit(w), np.linalg.inv(np.cov(flat.T))
    assert prior.distance(w[:5]).tolist() == pytest.approx(
        [mahalanobis(row, flat.mean(0), precision) for row in flat[:5]]
    )
    assert torch.allclose(prior.colour(prior.whiten(w)), w)
    assert torch.allclose(prior.deviations, w.std(0))
    assert torch.allclose(prior.distance(w[:, None].expand(-1, 4, -1, -1)), prior.distance(w))


def test_a_singular_covariance_and_the_mean_itself_have_finite_slopes():
    prior = Gaussian.fit(torch.randn(50, 1, 1).expand(-1, 2, 3))
    w = torch.stack([prior.mean, torch.randn(2, 3)]).requires_grad_()
    assert torch.autograd.grad(prior.distance(w).sum(), w)[0].isfinite().all()


@given(seed=st.integers(0, 1000))
def test_the_pull_into_the_ball_is_the_constrained_optimum(seed):
    random = np.random.default_rng(seed)
    u, sizes = random.normal(size=(2, 5)) * [[3], [0.01]], np.exp(random.normal(size=(2, 5)))
    inside = {"type": "ineq", "fun": lambda x: 1 - x @ x}
    best = minimize(lambda x: ((x - u[0]) ** 2 / sizes[0]).sum(), np.zeros(5), constraints=inside, tol=1e-12).x
    assert pull_into_ball(torch.tensor(u), torch.tensor(sizes), 1).numpy() == pytest.approx(
        np.stack([best, u[1]]), abs=1e-3
    )


def test_the_schedules():
    factors = [
        [prior_factor(name, step, 100, 0) for step in (0, 50, 100)]
        for name in ("linear", "quadratic_increase", "quadratic_curve")
    ]
    assert factors == [[0, 0.5, 1], [0, 0.25, 1], [0, 1, 0]]
    assert prior_factor("linear", 0, 500, 5) == 0.01
    assert [rate_factor(step, 200, 0.05, 0.25) for step in (0, 5, 100, 175, 200)] == pytest.approx([0, 0.5, 1, 0.5, 0])


def test_the_noise_regulariser_scores_each_image_at_every_scale():
    maps = torch.stack([torch.ones(16, 16), torch.randn(16, 16, generator=torch.Generator().manual_seed(0))])
    assert noise_correlation([maps]).tolist() == pytest.approx([4, 0], abs=0.05)


@given(angle=st.floats(-3, 3), zoom=st.floats(0.2, 2), shift=st.floats(-1, 1))
def test_alignment_recovers_a_turn_zoom_and_shift(angle, zoom, shift):
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    moved = torch.tensor([[cos, -sin, shift], [sin, cos, 0.3]], dtype=torch.float32)
    landmarks = TEMPLATES["ffhq"] @ moved[:, :2].T + moved[:, 2]
    assert torch.allclose(crop_transform(landmarks[None], TEMPLATES["ffhq"])[0], moved, atol=1e-4)


def test_a_crop_lands_on_whole_pixels():
    images = torch.rand(1, 3, 8, 8)
    assert torch.allclose(
        crop(images, torch.tensor([[[0.5, 0, 0.25], [0, 0.5, 0.5]]]), 4, fineness=1), images[..., 4:, 2:6], atol=1e-5
    )
