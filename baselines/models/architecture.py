"""What a model declares about itself, and the shortcuts that it may offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from ..core.settings import Settings
from ..core.storage import Tensors


@dataclass(frozen=True)
class Architecture:
    """A model that can be asked for by `name`.

    `build(shape, classes, settings)` makes it for inputs of `shape`: (channels, side, side), or
    (features,) for a table. A model with an `image_side` takes only images, and by default gets
    those larger than 28x28 at that side. With `prefers_bfloat16`, that is its default precision
    on hardware where it is fast.
    """

    name: str
    build: Callable[[tuple[int, ...], int, Settings], nn.Module]
    image_side: int | None = None
    prefers_bfloat16: bool = False


class StandsInForStock(ABC):
    """A module that holds a stock model's weights in a layout of its own."""

    @abstractmethod
    def stock_layers(self) -> dict[str, nn.Module]:
        """A newly initialised stock model's layers, by name, in the order in which they run."""

    @abstractmethod
    def load_stock(self, stock: Tensors) -> None:
        """Take the weights of a stock state dict."""

    @abstractmethod
    def export(self, initial: Tensors) -> Tensors:
        """The weights as a stock state dict. Those that it lacks keep their `initial` values."""


class SquaresGradients(ABC):
    """A module that finds its Fisher diagonal faster than one backward pass a row would."""

    @abstractmethod
    def squared_gradients(self, x: Tensor, labels: Tensor, /) -> list[Tensor]:
        """Per parameter, the sum over samples of the loss gradient squared. Call in eval mode."""


class FixedOperations:
    """A module that does the same operations on every batch, and draws no random numbers."""
