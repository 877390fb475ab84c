"""The objectives of StyleGAN2 and R3GAN. Each function returns one value per sample."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ganformer.networks.convolution import input_gradient


def generator_loss(fake_logits: Tensor) -> Tensor:
    """The non-saturating loss, -log D(fake)."""
    return F.softplus(-fake_logits)


def discriminator_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """-log D(real) - log(1 - D(fake))."""
    return F.softplus(-real_logits) + F.softplus(fake_logits)


def relativistic_loss(ahead: Tensor, behind: Tensor) -> Tensor:
    """-log sigmoid(D(a) - D(b)) for pairs of a real and a fake image (RpGAN). Each network wants its own side ahead."""
    return F.softplus(behind - ahead)


def gradient_penalty(logits: Tensor, images: Tensor) -> Tensor:
    """R1 on real images, and R2 on fakes: the squared length of the discriminator's gradient at each image."""
    gradient = input_gradient(logits.sum(), images)
    return gradient.square().sum((1, 2, 3))


def default_r1_gamma(resolution: int, batch_size: int) -> float:
    """The rule of thumb from StyleGAN2-ADA: the penalty's natural size falls with the number of pixels."""
    return 0.0002 * resolution**2 / batch_size


def path_lengths(images: Tensor, w_plus: Tensor) -> Tensor:
    """How far W+ must move, root mean square over styles, for a random unit change of the image."""
    direction = torch.randn_like(images) / math.sqrt(images.shape[2] * images.shape[3])
    gradient = input_gradient((images * direction).sum(), w_plus)
    return gradient.square().sum((2, 3)).mean(1).sqrt()
