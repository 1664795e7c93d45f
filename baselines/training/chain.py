"""A plain chain's passes, for small batches on a CPU.

There autograd and the convolution kernels cost more than the arithmetic. Here each layer is a
few matrix products, and an SGD step is part of the product that finds the gradient.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile

import torch
from torch import Tensor

from ..models.plain import DROPOUTS, Operation
from .convolution_links import Convolution, TiledConvolution
from .links import (
    BatchNorm,
    Bias,
    Dense,
    Dropout,
    Flatten,
    Halve,
    Link,
    LogSoftmax,
    MaxPool,
    ReLU,
    Weighted,
    as_maps,
    filled,
)

# Beyond this many values in one layer's patches, PyTorch's own convolution is the faster.
_LARGEST_PATCHES = 2**22
_SCORED_VALUES, _CACHED_VALUES = 2**22, 2**18
_LEAST_ROWS = 16  # shorter runs are not vectorised
_ON_MAPS = ("conv2d", "max_pool2d", "dropout2d", "batch_norm")
_TILED_KERNELS, _TILED_CHANNELS = (3, 5), 32

# The links that a backward pass goes through, last first, with where each one's gradient goes.
Route = list[tuple[Link, Tensor | None]]


class Chain:
    """The passes of `operations`, which hold the model's own parameters."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self._links: list[Link] = []
        self._takes_maps = has_maps = any(
            each.kind in _ON_MAPS and len(each.input_shape) == 3 for each in operations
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
                self._links.append(_weighted(each))
                if (bias := each.options.get("bias")) is not None:
                    self._links.append(Bias(bias, has_maps))
        self._by_mode = [link for link in self._links if isinstance(link, Dropout | BatchNorm)]
        self._row_values = max(map(_values_a_row, operations))
        self.rows_at_once = max(1, _SCORED_VALUES // self._row_values)
        # Links with few weights gain nothing from many rows, so they score few, within the cache.
        self._rows_in_cache = max(_LEAST_ROWS, _CACHED_VALUES // self._row_values)
        light = takewhile(lambda link: not isinstance(link, Dense | TiledConvolution), self._links)
        self._light_links = len(list(light)) if self._takes_maps else 0

    def suits(self, batch_size: int) -> bool:
        """Whether batches of this size are small enough to gain from these passes."""
        return batch_size * self._row_values <= _LARGEST_PATCHES

    def logits(self, x: Tensor) -> Tensor:
        """The model's output for a batch, in eval mode."""
        light, heavy = self._links[: self._light_links], self._links[self._light_links :]
        with torch.inference_mode():
            self._set_mode(training=False)
            if not light:
                return _through(heavy, self._arranged(x))
            parts = [_through(light, self._arranged(each)) for each in x.split(self._rows_in_cache)]
            return _through(heavy, torch.cat(parts, dim=0 if parts[0].ndim == 2 else -1))

    def _set_mode(self, training: bool) -> None:
        for link in self._by_mode:
            link.is_training = training

    def _arranged(self, x: Tensor) -> Tensor:
        return as_maps(x).contiguous() if self._takes_maps else x.flatten(1)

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
            self._set_mode(training)
            gradient, rows = _through(self._links, self._arranged(x)).softmax(1), y.shape[0]
            gradient.scatter_add_(1, y.unsqueeze(1), filled((rows, 1), -1, gradient.dtype))
            for link, place in route:
                at_output = gradient
                if link is not route[-1][0]:
                    gradient = link.backward(at_output)  # before its weights move
                if isinstance(link, Weighted) and place is not None:
                    link.add_gradient(at_output, place, keep, scale / rows)


def _through(links: Sequence[Link], x: Tensor) -> Tensor:
    for link in links:
        x = link.forward(x)
    return x


def _weighted(operation: Operation) -> Link:
    if operation.kind == "batch_norm":
        return BatchNorm(**operation.options)
    if operation.kind == "linear":
        return Dense(operation.options["weight"])
    return _convolution(operation)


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
