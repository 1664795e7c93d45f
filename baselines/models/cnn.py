"""The convolutional network of McMahan et al. (AISTATS 2017), without padding as in PFLlib."""

import torch.nn.functional as F
from torch import Tensor, nn

from ..core.settings import Settings
from .architecture import Architecture


class CNN(nn.Module):
    """Two convolutions and two linear layers, from square images of side `size` to logits."""

    def __init__(self, channels: int, size: int, classes: int) -> None:
        super().__init__()
        side = ((size - 4) // 2 - 4) // 2
        if side < 1:
            raise ValueError(f"cnn needs image_size of at least 16, not {size}")
        self.conv1, self.conv2 = nn.Conv2d(channels, 32, 5), nn.Conv2d(32, 64, 5)
        self.fc1, self.fc2 = nn.Linear(64 * side * side, 512), nn.Linear(512, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = F.max_pool2d(self.conv1(images), 2).relu()
        x = F.max_pool2d(self.conv2(x), 2).relu()
        logits: Tensor = self.fc2(self.fc1(x.flatten(1)).relu())
        return logits


def _build(shape: tuple[int, ...], classes: int, settings: Settings) -> nn.Module:
    channels, size, _ = shape
    return CNN(channels, size, classes)


CONVOLUTIONAL = Architecture("cnn", _build, image_side=32)
