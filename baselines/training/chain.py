"""A plain chain's passes, for small batches on a CPU.

There autograd and the convolution kernels cost more than the arithmetic. Here each layer is a
few matrix products, and an SGD step is part of the product that finds the gradient.
"""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..models.plain import DROPOUTS, Operation
from .links import (
    Bias,
    Convolution,
    Dense,
    Dropout,
    Flatten,
    Halve,
    Link,
    LogSoftmax,
    MaxPool,
    ReLU,
    TiledConvolution,
    Weighted,
    filled,
)

# Beyond this many values in one layer's patches, PyTorch's own convolution is the faster.
_LARGEST_PATCHES = 2**22
_CACHED_VALUES = 2**20
_TILED_KERNELS, _TILED_CHANNELS = (3, 5), 32

# The links that a backward pass goes through, last first, with where each one's gradient goes.
Route = list[tuple[Link, Tensor | None]]


class Chain:
    """The passes of `operations`, which hold the model's own parameters."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self._links: list[Link] = []
        self._takes_maps = has_maps = any(
            each.kind in ("conv2d", "max_pool2d", "dropout2d") for each in operations
        )
        for each in operations:
            if each.kind == "flatten":
                if has_maps:
                    self._links.append(Flatten())
                has_maps = False
            elif each.kind == "relu":
                self._links.append(ReLU())
            elif each.kind in DROPOUTS:
                self._links.append(Dropout(each.options["p"], each.kind == "dropout2d"))
            elif each.kind == "log_softmax":
                self._links.append(LogSoftmax())
            elif each.kind == "max_pool2d":
                # Pooling before a bias and a ReLU gives the same from a quarter of the work.
                place = len(self._links)
                while place and isinstance(self._links[place - 1], Bias | ReLU):
                    place -= 1
                self._links.insert(place, _pooling(each))
            else:
                weight, bias = each.options["weight"], each.options.get("bias")
                self._links.append(_convolution(each) if has_maps else Dense(weight))
                if bias is not None:
                    self._links.append(Bias(bias, has_maps))
        self._dropouts = [link for link in self._links if isinstance(link, Dropout)]
        self._row_values = max(map(_values_a_row, operations))
        self.rows_at_once = max(1, _CACHED_VALUES // self._row_values)

    def suits(self, batch_size: int) -> bool:
        """Whether batches of this size are small enough to gain from these passes."""
        return batch_size * self._row_values <= _LARGEST_PATCHES

    def logits(self, x: Tensor) -> Tensor:
        """The model's output for a batch, in eval mode."""
        with torch.inference_mode():
            return self._forward(x, training=False)

    def _forward(self, x: Tensor, training: bool) -> Tensor:
        for dropout in self._dropouts:
            dropout.is_on = training
        x = x.permute(1, 2, 3, 0) if self._takes_maps else x.flatten(1)
        for link in self._links:
            x = link.forward(x)
        return x

    def route(self, places: Mapping[int, Tensor]) -> Route:
        """The way back to some parameters. `places` has a flat tensor for each one's `id`."""
        route: Route = [
            (link, places[link.key].view_as(link.values))
            if isinstance(link, Weighted) and link.key in places
            else (link, None)
            for link in reversed(self._links)
        ]
        while route and route[-1][1] is None:
            route.pop()
        return route

    def add_gradient(
        self, x: Tensor, y: Tensor, training: bool, route: Route, keep: int, scale: float
    ) -> None:
        """Make each place `keep` times itself, plus `scale` times the mean loss's gradient.

        A place may be the parameter itself.
        """
        with torch.inference_mode():
            gradient, rows = self._forward(x, training).softmax(1), y.shape[0]
            gradient.scatter_add_(1, y.unsqueeze(1), filled((rows, 1), -1, gradient.dtype))
            for link, place in route:
                at_output = gradient
                if link is not route[-1][0]:
                    gradient = link.backward(at_output)  # before its weights move
                if place is not None:
                    place.addmm_(*link.factors(at_output), beta=keep, alpha=scale / rows)


def _convolution(operation: Operation) -> Link:
    weight, (_, height, width) = operation.options["weight"], operation.input_shape
    outputs, inputs, down, across = weight.shape
    side, other_side = operation.output_shape[1:]
    is_square = height == width and down == across and side == other_side
    padding = (side - height + down - 1) // 2
    if (
        is_square
        and down in _TILED_KERNELS
        and padding < down
        and min(inputs, outputs) >= _TILED_CHANNELS
    ):
        return TiledConvolution(weight, height, padding)
    return Convolution(**operation.options)


def _pooling(operation: Operation) -> Link:
    options = {name: value for name, value in operation.options.items() if value}
    is_usual = all(options.get(name, 2) in (2, (2, 2)) for name in ("kernel_size", "stride"))
    is_dense = options.get("padding", 0) == 0 and options.get("dilation", 1) == 1
    tiles = operation.input_shape[1:] == tuple(2 * side for side in operation.output_shape[1:])
    return Halve() if is_usual and is_dense and tiles else MaxPool(**operation.options)


def _values_a_row(operation: Operation) -> int:
    """The size of its output or, for a convolution, of its patches if they are larger."""
    channels, *pixels = operation.output_shape
    if operation.kind == "conv2d":
        channels = max(channels, operation.options["weight"][0].numel())
    return channels * math.prod(pixels)
