"""Random changes to a batch (n, channels, height, width) of scaled pixels, made on its device."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

# The most, either way: radians, shares of the size, shares of half the frame, and shares of the contrast.
_TURN, _ZOOM, _SHIFT, _CONTRAST, _BRIGHTNESS = 0.1, 0.08, 0.06, 0.3, 0.2


def mirror(pixels: Tensor) -> Tensor:
    return torch.where(torch.rand(len(pixels), 1, 1, 1, device=pixels.device) < 0.5, pixels.flip(3), pixels)


def jitter(pixels: Tensor) -> Tensor:
    """Move, turn and relight each face a little, so that a small set is not learned by heart."""
    turn, zoom, right, down, contrast, brightness = 2 * torch.rand(6, len(pixels), device=pixels.device) - 1
    cos, sin = (1 + _ZOOM * zoom) * (_TURN * turn).cos(), (1 + _ZOOM * zoom) * (_TURN * turn).sin()
    aspect = pixels.shape[2] / pixels.shape[3]
    transforms = torch.stack([cos, -sin * aspect, _SHIFT * right, sin / aspect, cos, _SHIFT * down], dim=1)
    grid = affine_grid(transforms.view(-1, 2, 3), list(pixels.shape), align_corners=False)
    moved = grid_sample(pixels, grid, padding_mode="border", align_corners=False)
    gain, offset = 1 + _CONTRAST * contrast, _BRIGHTNESS * brightness
    return torch.clamp(moved * gain.view(-1, 1, 1, 1) + offset.view(-1, 1, 1, 1), -1, 1)
