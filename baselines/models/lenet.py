"""LeNet as NIID-Bench has it (Li et al., 2022)."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..core.settings import Settings
from .architecture import Architecture

_KERNEL = 5
_PATCH = _KERNEL + 1  # the input that one 2x2 pooling window depends on


class LeNet(nn.Module):
    """Two convolutions and three linear layers, from square images of side `size` to logits."""

    def __init__(self, channels: int, size: int, classes: int) -> None:
        super().__init__()
        side = ((size - 4) // 2 - 4) // 2
        if side < 1:
            raise ValueError(f"lenet needs image_size of at least 16, not {size}")
        self.conv1, self.conv2 = nn.Conv2d(channels, 6, _KERNEL), nn.Conv2d(6, 16, _KERNEL)
        self.fc1, self.fc2 = nn.Linear(16 * side * side, 120), nn.Linear(120, 84)
        self.fc3 = nn.Linear(84, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = _conv_pool_relu(_conv_pool_relu(images.permute(2, 3, 1, 0), self.conv1), self.conv2)
        x = x.permute(2, 0, 1, 3).flatten(0, 2).T
        logits: Tensor = self.fc3(self.fc2(self.fc1(x).relu()).relu())
        return logits


def _conv_pool_relu(x: Tensor, conv: nn.Conv2d) -> Tensor:
    """On maps shaped (height, width, channels, batch), as one matrix product per pooling window.

    PyTorch's convolution kernels are slow with so few channels.
    """
    size, _, channels, batch = x.shape
    pixels, taps = _gathers(size, x.device)
    side = (size - 4) // 2
    rows = x.contiguous().view(size * size, -1)
    patches = rows.index_select(0, pixels).view(side * side, -1, batch)
    shifted = F.pad(conv.weight.flatten(2), (0, 1)).index_select(2, taps)
    weights = shifted.view(-1, channels, 4, _PATCH**2).permute(2, 0, 3, 1).flatten(2).flatten(0, 1)
    windows = torch.bmm(weights.expand(side * side, -1, -1), patches)
    pooled = F.max_pool2d(windows.view(side * side, 2, 2, -1).permute(0, 3, 1, 2), 2)
    assert conv.bias is not None
    return (pooled.permute(0, 2, 3, 1).view(side, side, -1, batch) + conv.bias[:, None]).relu_()


@cache
def _gathers(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each window's pixels, and the kernel's taps at its four places in a patch (25 is a zero)."""
    pixels = torch.arange(size * size).view(size, size).unfold(0, _PATCH, 2).unfold(1, _PATCH, 2)
    kernel = torch.arange(_KERNEL**2).view(_KERNEL, _KERNEL)
    places = [F.pad(kernel, (j, 1 - j, i, 1 - i), value=_KERNEL**2) for i in (0, 1) for j in (0, 1)]
    return pixels.flatten().to(device), torch.stack(places).flatten().to(device)


def _build(shape: tuple[int, ...], classes: int, settings: Settings) -> nn.Module:
    channels, size, _ = shape
    return LeNet(channels, size, classes)


LENET = Architecture("lenet", _build, image_side=32)
