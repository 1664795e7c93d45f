"""The models that can be asked for by name, and the weights that a run starts and ends with."""

import copy
import math

from torch import Tensor, nn

from ..core.settings import Settings
from .lenet import LeNet
from .resnet import ResNet18


def build(settings: Settings, shape: tuple[int, ...], classes: int) -> nn.Module:
    """The model for inputs of `shape`: (channels, side, side), or (features,) for a table."""
    if isinstance(settings.model, nn.Module):
        return copy.deepcopy(settings.model)
    if settings.model == "mlp":
        layers = nn.Linear(math.prod(shape), 200), nn.ReLU(), nn.Linear(200, 200), nn.ReLU()
        return nn.Sequential(nn.Flatten(), *layers, nn.Linear(200, classes))
    channels, size, _ = shape
    if settings.model == "lenet":
        return LeNet(channels, size, classes)
    # Winograd's larger tiles need float32's digits, and GPUs have their own such kernels.
    plain = settings.device == "cpu" and settings.precision == "float32"
    return ResNet18(channels, size, classes, settings.model == "resnet18-gn", 16 if plain else 2)


def initialize(model: nn.Module) -> dict[str, Tensor]:
    """Give a ResNet torchvision's initial weights; return the start as a stock state dict."""
    if not isinstance(model, ResNet18):
        return model.state_dict()
    stock = model.stock().state_dict()
    model.load_stock(stock)
    return stock


def export(model: nn.Module, initial: dict[str, Tensor]) -> dict[str, Tensor]:
    return model.export(initial) if isinstance(model, ResNet18) else model.state_dict()
