"""The models that can be asked for by name, and the weights that a run starts and ends with.

Importing an `Architecture` here registers it.
"""

import copy
import inspect
from collections.abc import Callable

from torch import nn

from noniid_data.common import known_name

from ..core.randomness import global_streams, seed_for
from ..core.settings import Model, Settings
from ..core.storage import Tensors
from .architecture import Architecture, StandsInForStock
from .cnn import CONVOLUTIONAL as CONVOLUTIONAL
from .lenet import LENET as LENET
from .logistic import LOGISTIC as LOGISTIC
from .mlp import MLP as MLP
from .resnet import RESNET18 as RESNET18
from .resnet import RESNET18_GN as RESNET18_GN

MODELS = {each.name: each for each in list(globals().values()) if isinstance(each, Architecture)}


def architecture_of(model: Model) -> Architecture:
    """What a model's name, or the user's own module or factory, stands for."""
    if isinstance(model, str):
        return MODELS[known_name("model", model, MODELS)]
    if isinstance(model, nn.Module):
        return Architecture(type(model).__name__, lambda *_: copy.deepcopy(model))
    name = getattr(model, "__name__", type(model).__name__).strip("<>")
    return Architecture(name, lambda shape, classes, settings: made_by(model, settings.seed))


def is_factory(model: object) -> bool:
    """Whether this is something to call for a model, and not a model itself."""
    return callable(model) and not isinstance(model, nn.Module)


def made_by(factory: Callable[[], nn.Module], seed: int) -> nn.Module:
    """The factory's model for a run's seed: the same in every process, frozen weights included."""
    try:
        inspect.signature(factory).bind()
    except TypeError as error:
        raise ValueError(f"a model's factory is called with no arguments: {error}") from None
    with global_streams(seed_for("weights", seed)):
        model = factory()
    if not isinstance(model, nn.Module):
        raise ValueError(f"a model's factory must return an nn.Module, not {model!r}")
    return copy.deepcopy(model)  # the factory may hand out one module again and again


def build(settings: Settings, shape: tuple[int, ...], classes: int) -> nn.Module:
    """The model for inputs of `shape`: (channels, side, side), or (features,) for a table."""
    assert settings.model is not None
    return architecture_of(settings.model).build(shape, classes, settings)


def initialize(model: nn.Module) -> Tensors:
    """Give a stand-in its stock model's initial weights; return the start as a stock state dict."""
    if not isinstance(model, StandsInForStock):
        return model.state_dict()
    stock = {
        key: tensor
        for name, layer in model.stock_layers().items()
        for key, tensor in layer.state_dict(prefix=f"{name}.").items()
    }
    model.load_stock(stock)
    return stock


def export(model: nn.Module, initial: Tensors) -> Tensors:
    """The model's weights as a stock state dict. `initial` is what `initialize` returned."""
    return model.export(initial) if isinstance(model, StandsInForStock) else model.state_dict()
