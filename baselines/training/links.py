"""The links of a `Chain`: each layer's forward and backward pass, written out.

Maps are shaped (channels, height, width, batch), so that patches are copied in long runs.
"""

from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..models.tiling import tiling

_where_positive = torch.ops.aten.threshold_backward.default


@lru_cache(maxsize=256)
def filled(shape: tuple[int, ...], value: int, dtype: torch.dtype) -> Tensor:
    """A constant tensor, made once."""
    return torch.full(shape, value, dtype=dtype)


class Link:
    """`backward` takes the gradient at the last `forward`'s output, and gives it at the input."""

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def backward(self, gradient: Tensor) -> Tensor:
        raise NotImplementedError

    def factors(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """For a link with a parameter: the two matrices whose product is its gradient."""
        raise NotImplementedError


class Weighted(Link):
    """A link with a parameter, which it holds as the matrix `values`."""

    def __init__(self, parameter: Tensor) -> None:
        self.key = id(parameter)
        self.values = parameter.detach().view(len(parameter), -1)


class Dense(Weighted):
    """A dense layer without its bias."""

    def forward(self, x: Tensor) -> Tensor:
        self._x = x
        return F.linear(x, self.values)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient.mm(self.values)

    def factors(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient.t(), self._x


class Bias(Weighted):
    """A bias, which is a link of its own so that it can follow the pooling."""

    def __init__(self, parameter: Tensor, on_maps: bool) -> None:
        super().__init__(parameter)
        self._on_maps = on_maps
        self._term = self.values.view((-1, 1, 1, 1) if on_maps else -1)

    def forward(self, x: Tensor) -> Tensor:
        return x.add_(self._term)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient

    def factors(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        by_output = gradient.flatten(1) if self._on_maps else gradient.t()
        return by_output, filled((by_output.shape[1], 1), 1, gradient.dtype)


class Convolution(Weighted):
    """A convolution at stride 1, as the product of its kernels and its patches."""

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
        self._patches = windows.reshape(self.values.shape[1], -1)
        return self.values.mm(self._patches).view(-1, rows, columns, batch)

    def backward(self, gradient: Tensor) -> Tensor:
        channels, height, width, batch = self._padded_shape
        _, rows, columns, _ = gradient.shape
        patches = self.values.t().mm(gradient.flatten(1))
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


class TiledConvolution(Weighted):
    """With many channels on both sides, Winograd's transforms cost less than they save."""

    def __init__(self, weight: Tensor, size: int, padding: int) -> None:
        super().__init__(weight)
        self._channels, taps = weight.shape[:2], weight.shape[2]
        self._tiling = tiling(size, taps, padding, weight.dtype, weight.device)
        self.values = self.values.view(-1, taps * taps)

    def forward(self, x: Tensor) -> Tensor:
        self._weights = self._tiling.taps.mm(self.values.t()).view(-1, *self._channels).mT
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


class ReLU(Link):
    """The rectifier."""

    def forward(self, x: Tensor) -> Tensor:
        self._output = x.relu()
        return self._output

    def backward(self, gradient: Tensor) -> Tensor:
        passed: Tensor = _where_positive(gradient, self._output, 0)
        return passed


class Dropout(Link):
    """It draws what PyTorch's would. With `whole_maps`, it drops channels and not pixels."""

    def __init__(self, share: float, whole_maps: bool) -> None:
        self.is_on = False
        self._share, self._whole_maps = share, whole_maps

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_on:
            return x
        *row, batch = x.shape if x.ndim == 4 else x.shape[::-1]
        shape = (batch, row[0], 1, 1) if self._whole_maps else (batch, *row)
        kept = F.dropout(filled(shape, 1, x.dtype), self._share)
        self._kept = kept.permute(1, 2, 3, 0).contiguous() if x.ndim == 4 else kept
        return x * self._kept

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient * self._kept if self.is_on else gradient


class LogSoftmax(Link):
    """Only as the last link: the loss's gradient sums to zero over classes, so passes unchanged."""

    def forward(self, x: Tensor) -> Tensor:
        return x.log_softmax(1)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient


class MaxPool(Link):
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


class Halve(Link):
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


class Flatten(Link):
    """From maps to rows."""

    def forward(self, x: Tensor) -> Tensor:
        self._shape = x.shape
        return x.flatten(0, -2).t().contiguous()

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient.t().contiguous().view(self._shape)
