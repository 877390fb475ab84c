import pytest
import torch

from ganformer.imaging.augmentation import Augmentation


def test_strength_zero_changes_nothing():
    images = torch.rand(4, 3, 16, 16) * 2 - 1
    torch.testing.assert_close(Augmentation(16)(images), images, atol=1e-5, rtol=0)


def test_first_and_second_derivatives_equal_finite_differences():
    augmentation = Augmentation(4, 0.8).double()

    def augmented(images):
        torch.manual_seed(0)
        return augmentation(images).square()

    images = torch.randn(2, 3, 4, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(augmented, images, fast_mode=True)
    assert torch.autograd.gradgradcheck(augmented, images, fast_mode=True)


def test_the_share_of_untouched_images_follows_from_the_strength():
    """Nine transforms always act when chosen; the two flips half the time, and a quarter turn three times in four."""
    torch.manual_seed(0)
    p, images = 0.1, torch.rand(1, 3, 32, 32).expand(2000, -1, -1, -1)
    untouched = (Augmentation(32, p)(images) - images).abs().amax((1, 2, 3)) < 1e-4
    assert untouched.float().mean() == pytest.approx((1 - p) ** 9 * (1 - p / 2) ** 2 * (1 - 0.75 * p), abs=0.03)
