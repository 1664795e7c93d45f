"""The model that a run starts from, and the stock weights that it ends with."""

from contextlib import AbstractContextManager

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
    """A run's initial model, for inputs of `shape`. Clients keep the layers in `private`.

    The weights are drawn anew whenever they are needed, so that a run holds no copies of them.
    """

    def __init__(
        self, algorithm: Algorithm, settings: Settings, shape: tuple[int, ...], classes: int
    ) -> None:
        self._settings, self._shape, self._classes = settings, shape, classes
        self.private: tuple[str, ...] = ()
        if type(algorithm).private_layers is not Algorithm.private_layers:
            with self._seeded():
                module = models.build(settings, shape, classes)
                self.private = _private_layers(algorithm, module, shape)

    def model(self) -> Tensors:
        """The initial weights and statistics."""
        return self._drawn()[0].state()

    def exported(self, model: Tensors) -> Tensors:
        """The shared layers of `model`, as a stock state dict."""
        network, initial = self._drawn()
        network.load(network.state() | model)
        return {
            name: tensor
            for name, tensor in models.export(network.model, initial).items()
            if name not in network.private_names and name.rpartition(".")[0] not in self.private
        }

    def _drawn(self) -> tuple[Network, Tensors]:
        with self._seeded():
            module = models.build(self._settings, self._shape, self._classes)
            initial = models.initialize(module)
        return Network(module, private=self.private), initial

    def _seeded(self) -> AbstractContextManager[None]:
        return torch_state(seed_for("weights", self._settings.seed), 1)


def _private_layers(
    algorithm: Algorithm, module: torch.nn.Module, shape: tuple[int, ...]
) -> tuple[str, ...]:
    """An algorithm chooses among stock layers, whose types its author knows."""
    if isinstance(module, StandsInForStock):
        layers = module.stock_layers()
    else:
        layers = layers_of(module.cpu(), torch.zeros(2, *shape))
    names = tuple(algorithm.private_layers(layers))
    for name in names:
        if name not in layers:
            raise ValueError(
                f"{algorithm.name}.private_layers gave {name!r}; the model's layers are "
                f"{', '.join(layers)}"
            )
    return names
