"""Small random changes that keep a network from learning its photos by heart."""

import math

import torch
from kornia.filters import box_blur
from torch import Tensor
from torch.nn import functional as F

REACH = 1 / 16
BRIGHTNESS, CONTRAST, SATURATION = 0.2, 0.25, 0.3


class Jitter:
    """One draw of shift, brightness, contrast and saturation for each image of a batch, which can be used again."""

    def __init__(self, like: Tensor) -> None:
        count = len(like)
        size = like.shape[-1]
        device = like.device
        reach = round(size * REACH)
        shifts = torch.randint(-reach, reach + 1, (2, count, 1), device=device)
        rows, columns = (torch.arange(size, device=device) + shifts).clamp(0, size - 1)
        self.sources = (rows[:, :, None] * size + columns[:, None]).view(count, 1, -1)
        brightness, contrast, saturation = torch.rand(3, count, 1, 1, 1, device=device) * 2 - 1
        self.offset = BRIGHTNESS * brightness
        self.contrast = 1 + CONTRAST * contrast
        self.saturation = 1 + SATURATION * saturation

    def shifted(self, images: Tensor) -> Tensor:
        return images.flatten(2).gather(2, self.sources.expand(-1, 3, -1)).view(images.shape)

    def __call__(self, images: Tensor) -> Tensor:
        shifted = self.shifted(images)
        tinted = shifted.mean(1, keepdim=True).lerp(shifted, self.saturation)
        return tinted * self.contrast + self.offset


class Move:
    """One draw of a flip and, nine times in ten, a turn, shift and zoom for each image, which its mask can share.

    kornia's own would draw on the host, and make a GPU wait at every step.
    """

    def __init__(self, like: Tensor, movement: float, max_zoom: float) -> None:
        flip, moves, turn, zoom, *shifts = torch.rand(6, len(like), device=like.device)
        moves = moves < 0.9
        least_zoom = 1 - 0.1 * movement
        zoom = torch.where(moves, least_zoom + zoom * max(max_zoom - least_zoom, 0), 1)
        angle = moves * (2 * turn - 1) * math.radians(15 * movement)
        x, y = (moves * (2 * shift - 1) * 0.16 * movement for shift in shifts)
        side = torch.where(flip < 0.5, -1, 1)
        rows = [side * angle.cos(), -side * angle.sin(), x, angle.sin(), angle.cos(), y]
        matrix = (torch.stack(rows, dim=1) / zoom[:, None]).view(-1, 2, 3)
        self.grid = F.affine_grid(matrix, list(like.shape), align_corners=False)

    def __call__(self, images: Tensor, mode: str = "bilinear") -> Tensor:
        return F.grid_sample(images, self.grid, mode, align_corners=False)


def _chance(images: Tensor, channels: int = 1) -> Tensor:
    return torch.rand(len(images), channels, 1, 1, device=images.device)


def tinted(images: Tensor) -> Tensor:
    """Another saturation, contrast, brightness and colour cast for each image."""
    images = images.lerp(images.mean(1, keepdim=True), _chance(images) - 0.4) * (0.6 + 0.7 * _chance(images))
    return (images + 0.5 * (_chance(images) - 0.5) + 0.2 * (_chance(images, 3) - 0.5)).clamp(-1, 1)


def degraded(images: Tensor) -> Tensor:
    """Some blur and noise, for a network that will judge generated images."""
    images = images.lerp(box_blur(images, 3), _chance(images) ** 2)
    return images + 0.05 * _chance(images) ** 2 * torch.randn(images.shape, device=images.device)
