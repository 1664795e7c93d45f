"""The models that can be asked for by name, and the weights that a run starts and ends with.

Importing an `Architecture` here registers it.
"""

import copy

from torch import nn

from noniid_data.common import known_name

from ..core.settings import Settings
from ..core.storage import Tensors
from .architecture import Architecture, StandsInForStock
from .lenet import LENET as LENET
from .mlp import MLP as MLP
from .resnet import RESNET18 as RESNET18
from .resnet import RESNET18_GN as RESNET18_GN

MODELS = {each.name: each for each in list(globals().values()) if isinstance(each, Architecture)}


def architecture_of(model: str | nn.Module) -> Architecture:
    """What a model's name, or the user's own module, stands for."""
    if isinstance(model, nn.Module):
        return Architecture(type(model).__name__, lambda *_: copy.deepcopy(model))
    return MODELS[known_name("model", model, MODELS)]


def build(settings: Settings, shape: tuple[int, ...], classes: int) -> nn.Module:
    """The model for inputs of `shape`: (channels, side, side), or (features,) for a table."""
    assert settings.model is not None
    return architecture_of(settings.model).build(shape, classes, settings)


def initialize(model: nn.Module) -> Tensors:
    """Give a stand-in its stock model's initial weights; return the start as a stock state dict."""
    if not isinstance(model, StandsInForStock):
        return model.state_dict()
    stock = model.stock().state_dict()
    model.load_stock(stock)
    return stock


def export(model: nn.Module, initial: Tensors) -> Tensors:
    """The model's weights as a stock state dict. `initial` is what `initialize` returned."""
    return model.export(initial) if isinstance(model, StandsInForStock) else model.state_dict()
