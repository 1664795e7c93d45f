"""The model that a run starts from, and the stock weights that it ends with."""

import copy

import torch

from .. import models
from ..algorithms import Algorithm
from ..core.randomness import seed_for, torch_state
from ..core.settings import Settings
from ..core.storage import Tensors
from ..models.architecture import StandsInForStock
from ..training.layers import layers_of
from ..training.network import Network


class Start:
    """A run's initial `model`, for inputs of `shape`. Clients keep the layers in `private`."""

    def __init__(
        self, algorithm: Algorithm, settings: Settings, shape: tuple[int, ...], classes: int
    ) -> None:
        self.private: tuple[str, ...] = ()
        with torch_state(seed_for("weights", settings.seed), 1):
            module = models.build(settings, shape, classes)
            self._initial = models.initialize(module)
            if type(algorithm).private_layers is not Algorithm.private_layers:
                self.private = _private_layers(algorithm, module, shape)
        self._network = Network(module, private=self.private)
        self.model = self._network.state()

    def exported(self, model: Tensors) -> Tensors:
        """The shared layers of `model`, as a stock state dict."""
        self._network.load(self.model | model)
        stock = models.export(self._network.model, self._initial)
        return {k: v for k, v in stock.items() if not self._is_private(k)}

    def _is_private(self, name: str) -> bool:
        return name in self._network.private_names or name.rpartition(".")[0] in self.private


def _private_layers(
    algorithm: Algorithm, module: torch.nn.Module, shape: tuple[int, ...]
) -> tuple[str, ...]:
    """An algorithm chooses among stock layers, whose types its author knows."""
    stock = module.stock() if isinstance(module, StandsInForStock) else copy.deepcopy(module)
    layers = layers_of(stock.cpu(), torch.zeros(2, *shape))
    names = tuple(algorithm.private_layers(layers))
    for name in names:
        if name not in layers:
            raise ValueError(
                f"{algorithm.name}.private_layers gave {name!r}; the model's layers are "
                f"{', '.join(layers)}"
            )
    return names
