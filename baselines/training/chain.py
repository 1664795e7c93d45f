"""A plain chain's forward and backward passes, written out, for small batches on a CPU.

There autograd and the convolution kernels cost more than the arithmetic. Here each layer is a
few matrix products, and an SGD step is part of the product that finds the gradient. Maps are
shaped (channels, height, width, batch), so that patches are copied in long runs.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..models.plain import Operation
from ..models.tiling import tiling

# Beyond this many values in one layer's patches, PyTorch's own convolution is the faster.
_LARGEST_PATCHES = 2**22
_CACHED_VALUES = 2**20
_TILED_KERNELS, _TILED_CHANNELS = (3, 5), 32

_where_positive = torch.ops.aten.threshold_backward.default

Places = Mapping[int, Tensor]  # by a parameter's `id`: where its gradient goes


class _Link:
    """`backward` takes the gradient at the last `forward`'s output, and gives it at the input."""

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def backward(self, gradient: Tensor) -> Tensor:
        raise NotImplementedError


class _Weighted(_Link):
    """A link with a parameter, which it holds flattened after the first axis."""

    def __init__(self, parameter: Tensor) -> None:
        self.key = id(parameter)
        self._values = parameter.detach().view(len(parameter), -1)

    def factors(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """The two matrices whose product is the parameter's gradient."""
        raise NotImplementedError


class _Dense(_Weighted):
    def forward(self, x: Tensor) -> Tensor:
        self._x = x
        return F.linear(x, self._values)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient.mm(self._values)

    def factors(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient.t(), self._x


class _Bias(_Weighted):
    def __init__(self, parameter: Tensor, on_maps: bool) -> None:
        super().__init__(parameter)
        self._on_maps = on_maps
        self._term = self._values.view((-1, 1, 1, 1) if on_maps else -1)

    def forward(self, x: Tensor) -> Tensor:
        return x.add_(self._term)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient

    def factors(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        by_output = gradient.flatten(1) if self._on_maps else gradient.t()
        return by_output, _filled((by_output.shape[1], 1), 1, gradient.dtype)


class _Convolution(_Weighted):
    def __init__(self, weight: Tensor, padding: Any = 0, **_: Any) -> None:
        super().__init__(weight)
        self._kernel = weight.shape[2:]
        self._padding = (padding, padding) if isinstance(padding, int) else tuple(padding)

    def forward(self, x: Tensor) -> Tensor:
        down, across = self._padding
        x = F.pad(x, (0, 0, across, across, down, down)) if down or across else x
        x = x.contiguous()
        channels, height, width, batch = self._padded_shape = x.shape
        rows, columns = height - self._kernel[0] + 1, width - self._kernel[1] + 1
        plane, line = height * width * batch, width * batch
        windows = x.as_strided(
            (channels, *self._kernel, rows, columns * batch), (plane, line, batch, line, 1)
        )
        self._patches = windows.reshape(self._values.shape[1], -1)
        return self._values.mm(self._patches).view(-1, rows, columns, batch)

    def backward(self, gradient: Tensor) -> Tensor:
        channels, height, width, batch = self._padded_shape
        _, rows, columns, _ = gradient.shape
        patches = self._values.t().mm(gradient.flatten(1))
        patches = patches.view(channels, *self._kernel, rows, columns, batch)
        # The patches overlap: sum them down the kernel, then across it.
        by_column = gradient.new_zeros(channels, self._kernel[1], height, columns, batch)
        for tap, part in enumerate(patches.unbind(1)):
            by_column.narrow(2, tap, rows).add_(part)
        total = gradient.new_zeros(self._padded_shape)
        for tap, part in enumerate(by_column.unbind(1)):
            total.narrow(2, tap, columns).add_(part)
        down, across = self._padding
        return total[:, down : height - down, across : width - across] if down or across else total

    def factors(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient.flatten(1), self._patches.t()


class _TiledConvolution(_Weighted):
    """With many channels on both sides, Winograd's transforms cost less than they save."""

    def __init__(self, weight: Tensor, size: int, padding: int) -> None:
        super().__init__(weight)
        self._channels, taps = weight.shape[:2], weight.shape[2]
        self._tiling = tiling(size, taps, padding, weight.dtype, weight.device)
        self._values = self._values.view(-1, taps * taps)

    def forward(self, x: Tensor) -> Tensor:
        self._weights = self._tiling.taps.mm(self._values.t()).view(-1, *self._channels).mT
        y, self._spread = self._tiling.forward(x.permute(1, 2, 3, 0), self._weights)
        self._found: tuple[Tensor, Tensor] | None = None
        return y.permute(3, 0, 1, 2).contiguous()

    def backward(self, gradient: Tensor) -> Tensor:
        return self._gradients(gradient)[0].permute(3, 0, 1, 2).contiguous()

    def factors(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return self._gradients(gradient)[1].mT.flatten(1).t(), self._tiling.taps

    def _gradients(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        if not self._found:
            self._found = self._tiling.backward(
                gradient.permute(1, 2, 3, 0), self._weights, self._spread
            )
        return self._found


class _ReLU(_Link):
    def forward(self, x: Tensor) -> Tensor:
        self._output = x.relu()
        return self._output

    def backward(self, gradient: Tensor) -> Tensor:
        passed: Tensor = _where_positive(gradient, self._output, 0)
        return passed


class _MaxPool(_Link):
    """To PyTorch's kernel, our maps are images with their channels last."""

    def __init__(self, **options: Any) -> None:
        self._options: dict[str, Any] = options | {"return_indices": True}

    def forward(self, x: Tensor) -> Tensor:
        self._shape = x.shape
        pooled, self._winners = F.max_pool2d(x.permute(0, 3, 1, 2), **self._options)
        maps: Tensor = pooled.permute(0, 2, 3, 1)
        return maps

    def backward(self, gradient: Tensor) -> Tensor:
        total, winners = gradient.new_zeros(self._shape), self._winners.permute(0, 2, 3, 1)
        total.flatten(1, 2).scatter_add_(1, winners.flatten(1, 2), gradient.flatten(1, 2))
        return total


class _Halve(_Link):
    """Max-pooling of 2x2 windows that tile the maps: the rows, and then the columns."""

    def forward(self, x: Tensor) -> Tensor:
        self._pairs = []
        for axis in (1, 2):
            pair = x.unflatten(axis, (-1, 2)).unbind(axis + 1)
            self._pairs.append(pair)
            x = torch.maximum(*pair)
        return x

    def backward(self, gradient: Tensor) -> Tensor:
        for axis in (2, 1):
            first, second = self._pairs[axis - 1]
            to_second = _where_positive(gradient, second - first, 0)
            gradient = torch.stack([gradient - to_second, to_second], axis + 1)
            gradient = gradient.flatten(axis, axis + 1)
        return gradient


class _Flatten(_Link):
    def forward(self, x: Tensor) -> Tensor:
        self._shape = x.shape
        return x.flatten(0, -2).t().contiguous()

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient.t().contiguous().view(self._shape)


class Chain:
    """The passes of `operations`, which hold the model's own parameters."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self._links: list[_Link] = []
        self._takes_maps = has_maps = any(
            each.kind in ("conv2d", "max_pool2d") for each in operations
        )
        for each in operations:
            if each.kind == "flatten":
                if has_maps:
                    self._links.append(_Flatten())
                has_maps = False
            elif each.kind == "relu":
                self._links.append(_ReLU())
            elif each.kind == "max_pool2d":
                # Pooling before a bias and a ReLU gives the same from a quarter of the work.
                place = len(self._links)
                while place and isinstance(self._links[place - 1], _Bias | _ReLU):
                    place -= 1
                self._links.insert(place, _pooling(each))
            else:
                weight, bias = each.options["weight"], each.options.get("bias")
                self._links.append(_convolution(each) if has_maps else _Dense(weight))
                if bias is not None:
                    self._links.append(_Bias(bias, has_maps))
        self._weighted = [link for link in self._links if isinstance(link, _Weighted)]
        self._row_values = max(map(_values_a_row, operations))
        self.rows_at_once = max(1, _CACHED_VALUES // self._row_values)

    def suits(self, batch_size: int) -> bool:
        """Whether batches of this size are small enough to gain from these passes."""
        return batch_size * self._row_values <= _LARGEST_PATCHES

    def logits(self, x: Tensor) -> Tensor:
        """The model's output for a batch."""
        with torch.inference_mode():
            return self._forward(x)

    def _forward(self, x: Tensor) -> Tensor:
        x = x.permute(1, 2, 3, 0) if self._takes_maps else x.flatten(1)
        for link in self._links:
            x = link.forward(x)
        return x

    def add_gradient(self, x: Tensor, y: Tensor, places: Places, keep: int, scale: float) -> None:
        """Make each of `places` `keep` times itself, plus `scale` times the mean loss's gradient.

        A place is shaped as its parameter, flattened after the first axis, and may be it.
        """
        with torch.inference_mode():
            gradient, rows = self._forward(x).softmax(1), y.shape[0]
            gradient.scatter_add_(1, y.unsqueeze(1), _filled((rows, 1), -1, gradient.dtype))
            wanted = [each for each in self._weighted if each.key in places]
            for link in reversed(self._links):
                at_output = gradient
                if link is not wanted[0]:  # before its weights move
                    gradient = link.backward(at_output)
                if link is wanted[-1]:
                    last = wanted.pop()
                    left, right = last.factors(at_output)
                    place = places[last.key].view(-1, right.shape[1])
                    place.addmm_(left, right, beta=keep, alpha=scale / rows)
                    if not wanted:
                        return


def _convolution(operation: Operation) -> _Link:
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
        return _TiledConvolution(weight, height, padding)
    return _Convolution(**operation.options)


def _pooling(operation: Operation) -> _Link:
    options = {name: value for name, value in operation.options.items() if value}
    is_usual = all(options.get(name, 2) in (2, (2, 2)) for name in ("kernel_size", "stride"))
    is_dense = options.get("padding", 0) == 0 and options.get("dilation", 1) == 1
    tiles = operation.input_shape[1:] == tuple(2 * side for side in operation.output_shape[1:])
    return _Halve() if is_usual and is_dense and tiles else _MaxPool(**operation.options)


@lru_cache(maxsize=256)
def _filled(shape: tuple[int, ...], value: int, dtype: torch.dtype) -> Tensor:
    return torch.full(shape, value, dtype=dtype)


def _values_a_row(operation: Operation) -> int:
    """The size of its output or, for a convolution, of its patches if they are larger."""
    channels, *pixels = operation.output_shape
    if operation.kind == "conv2d":
        channels = max(channels, operation.options["weight"][0].numel())
    return channels * math.prod(pixels)
