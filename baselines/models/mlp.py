"""The perceptron with two hidden layers of 200 units (McMahan et al., AISTATS 2017)."""

import math

from torch import nn

from ..core.settings import Settings
from .architecture import Architecture


def _build(shape: tuple[int, ...], classes: int, settings: Settings) -> nn.Module:
    layers = nn.Linear(math.prod(shape), 200), nn.ReLU(), nn.Linear(200, 200), nn.ReLU()
    return nn.Sequential(nn.Flatten(), *layers, nn.Linear(200, classes))


MLP = Architecture("mlp", _build)
