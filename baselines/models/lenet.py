"""LeNet as NIID-Bench has it (Li et al., 2022)."""

import torch.nn.functional as F
from torch import Tensor, nn

from ..core.settings import Settings
from .architecture import Architecture


class LeNet(nn.Module):
    """Two convolutions and three linear layers, from square images of side `size` to logits."""

    def __init__(self, channels: int, size: int, classes: int) -> None:
        super().__init__()
        side = ((size - 4) // 2 - 4) // 2
        if side < 1:
            raise ValueError(f"lenet needs image_size of at least 16, not {size}")
        self.conv1, self.conv2 = nn.Conv2d(channels, 6, 5), nn.Conv2d(6, 16, 5)
        self.fc1, self.fc2 = nn.Linear(16 * side * side, 120), nn.Linear(120, 84)
        self.fc3 = nn.Linear(84, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = F.max_pool2d(self.conv1(images), 2).relu()
        x = F.max_pool2d(self.conv2(x), 2).relu().flatten(1)
        logits: Tensor = self.fc3(self.fc2(self.fc1(x).relu()).relu())
        return logits


def _build(shape: tuple[int, ...], classes: int, settings: Settings) -> nn.Module:
    channels, size, _ = shape
    return LeNet(channels, size, classes)


LENET = Architecture("lenet", _build, image_side=32)
