"""The links of a `Chain`: each layer's forward and backward pass, written out."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .layouts import Layout

_aten = torch.ops.aten


@lru_cache(maxsize=256)
def filled(shape: tuple[int, ...], value: int, dtype: torch.dtype) -> Tensor:
    """A constant tensor, made once."""
    return torch.full(shape, value, dtype=dtype)


class Link:
    """`backward` takes the gradient at the last `forward`'s output, and gives it at the input."""

    is_training = False

    def begin(self, training: bool) -> None:
        """Get ready for passes in one mode, and with the weights as they are now."""
        self.is_training = training

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def backward(self, gradient: Tensor) -> Tensor:
        raise NotImplementedError


class Weighted(Link):
    """A link with a parameter, which it holds as `values`."""

    def __init__(self, parameter: Tensor) -> None:
        self.key, self.values = id(parameter), parameter.detach()

    def add_gradient(self, gradient: Tensor, place: Tensor, keep: int, scale: float) -> None:
        """Make `place` `keep` (0 or 1) times itself, plus `scale` times the parameter's gradient.

        `gradient` is that at the output.
        """
        if keep:
            place.add_(self._own_gradient(gradient), alpha=scale)
        else:
            torch.mul(self._own_gradient(gradient), scale, out=place)

    def _own_gradient(self, gradient: Tensor) -> Tensor:
        raise NotImplementedError


class Dense(Weighted):
    """A dense layer without its bias."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__(weight)
        self._transposed = self.values.t()

    def forward(self, x: Tensor) -> Tensor:
        self._x = x
        return x.mm(self._transposed)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient.mm(self.values)

    def add_gradient(self, gradient: Tensor, place: Tensor, keep: int, scale: float) -> None:
        place.addmm_(gradient.t(), self._x, beta=keep, alpha=scale)


class Bias(Weighted):
    """A bias, which is a link of its own so that it can follow the pooling."""

    def __init__(self, parameter: Tensor, on_maps: bool) -> None:
        super().__init__(parameter)
        self._term = self.values.view(-1, 1, 1) if on_maps else self.values
        self._other_axes = (0, 2, 3) if on_maps else (0,)

    def forward(self, x: Tensor) -> Tensor:
        return x.add_(self._term)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient

    def _own_gradient(self, gradient: Tensor) -> Tensor:
        return gradient.sum(self._other_axes)


class WeightedTogether(Weighted):
    """A link whose two gradients, at its input and at its parameter, come from one call."""

    def begin(self, training: bool) -> None:
        super().begin(training)
        self._found: Sequence[Tensor] = ()

    def backward(self, gradient: Tensor) -> Tensor:
        self._found = self._gradients(gradient, at_input=True)
        return self._found[0]

    def _own_gradient(self, gradient: Tensor) -> Tensor:
        return (self._found or self._gradients(gradient, at_input=False))[1]

    def _gradients(self, gradient: Tensor, at_input: bool) -> Sequence[Tensor]:
        raise NotImplementedError


class Activation(Link):
    """A function that never falls, and whose slope follows from its output."""

    def __init__(self, kind: str, negative_slope: float = 0.01, **_: Any) -> None:
        leaky = partial(F.leaky_relu, negative_slope=negative_slope)
        kinds: dict[str, tuple[Callable[[Tensor], Tensor], Any, tuple[Any, ...]]] = {
            "relu": (Tensor.relu, _aten.threshold_backward.default, (0,)),
            "leaky_relu": (leaky, _aten.leaky_relu_backward.default, (negative_slope, True)),
            "tanh": (Tensor.tanh, _aten.tanh_backward.default, ()),
            "sigmoid": (Tensor.sigmoid, _aten.sigmoid_backward.default, ()),
        }
        self._function, self._backward, self._arguments = kinds[kind]

    def forward(self, x: Tensor) -> Tensor:
        self._output = self._function(x)
        return self._output

    def backward(self, gradient: Tensor) -> Tensor:
        passed: Tensor = self._backward(gradient, self._output, *self._arguments)
        return passed


class Dropout(Link):
    """It draws what PyTorch's would. With `whole_maps`, it drops channels and not pixels."""

    def __init__(self, share: float, whole_maps: bool, layout: Layout) -> None:
        self._share, self._whole_maps, self._layout = share, whole_maps, layout

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_training:
            return x
        shape = self._layout.images(x).shape if x.ndim == 4 else x.shape
        ones = filled((*shape[:2], 1, 1) if self._whole_maps else shape, 1, x.dtype)
        kept = F.dropout(ones, self._share)
        self._kept = self._layout.maps(kept) if x.ndim == 4 else kept
        return x * self._kept

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient * self._kept if self.is_training else gradient


class LogSoftmax(Link):
    """Only as the last link: the loss's gradient sums to zero over classes, so passes unchanged."""

    def forward(self, x: Tensor) -> Tensor:
        return x.log_softmax(1)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient


class Flatten(Link):
    """From maps to rows."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def forward(self, x: Tensor) -> Tensor:
        images = self._layout.images(x)
        self._shape = images.shape
        return images.flatten(1)

    def backward(self, gradient: Tensor) -> Tensor:
        return self._layout.maps(gradient.view(self._shape))
