"""The links of a `Chain`: each layer's forward and backward pass, written out.

Maps are shaped (height, channels, width, batch). So neighbouring lines lie together, and a line's
pixels are copied in long runs.
"""

from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_where_positive = torch.ops.aten.threshold_backward.default
_normalisation_backward = torch.ops.aten.native_batch_norm_backward.default


@lru_cache(maxsize=256)
def filled(shape: tuple[int, ...], value: int, dtype: torch.dtype) -> Tensor:
    """A constant tensor, made once."""
    return torch.full(shape, value, dtype=dtype)


def as_maps(images: Tensor) -> Tensor:
    """From PyTorch's axes, (batch, channels, height, width), to ours."""
    return images.permute(2, 1, 3, 0)


def as_images(maps: Tensor) -> Tensor:
    """From our axes to PyTorch's."""
    return maps.permute(3, 1, 0, 2)


class Link:
    """`backward` takes the gradient at the last `forward`'s output, and gives it at the input."""

    is_training = False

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


class BatchNorm(Weighted):
    """BatchNorm without its bias. To PyTorch's kernel, each line of our maps is an image."""

    def __init__(
        self,
        weight: Tensor,
        running_mean: Tensor,
        running_var: Tensor,
        batches: Tensor,
        momentum: float,
        eps: float,
        **_: Any,
    ) -> None:
        super().__init__(weight)
        self._running, self._batches = (running_mean, running_var), batches
        self._momentum, self._eps = momentum, eps

    def forward(self, x: Tensor) -> Tensor:
        if self.is_training:
            self._batches.add_(1)
        self._x, self._found = x, ()
        y, *self._moments = torch.native_batch_norm(
            x, self.values, None, *self._running, self.is_training, self._momentum, self._eps
        )
        return y

    def backward(self, gradient: Tensor) -> Tensor:
        return self._gradients(gradient)[0]

    def _own_gradient(self, gradient: Tensor) -> Tensor:
        return self._gradients(gradient)[1]

    def _gradients(self, gradient: Tensor) -> tuple[Tensor, ...]:
        if not self._found:
            state = *self._running, *self._moments, self.is_training, self._eps
            self._found = _normalisation_backward(
                gradient.contiguous(), self._x, self.values, *state, (True, True, False)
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
        self._share, self._whole_maps = share, whole_maps

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_training:
            return x
        shape = as_images(x).shape if x.ndim == 4 else x.shape
        ones = filled((*shape[:2], 1, 1) if self._whole_maps else shape, 1, x.dtype)
        kept = F.dropout(ones, self._share)
        self._kept = as_maps(kept).contiguous() if x.ndim == 4 else kept
        return x * self._kept

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient * self._kept if self.is_training else gradient


class LogSoftmax(Link):
    """Only as the last link: the loss's gradient sums to zero over classes, so passes unchanged."""

    def forward(self, x: Tensor) -> Tensor:
        return x.log_softmax(1)

    def backward(self, gradient: Tensor) -> Tensor:
        return gradient


class MaxPool(Link):
    """To PyTorch's kernel, each channel is an image, with the batch as its last axis."""

    def __init__(self, **options: Any) -> None:
        self._options: dict[str, Any] = options | {"return_indices": True}

    def forward(self, x: Tensor) -> Tensor:
        planes = x.transpose(0, 1).contiguous()
        self._shape = planes.shape
        pooled, self._winners = F.max_pool2d(planes.permute(0, 3, 1, 2), **self._options)
        maps: Tensor = pooled.permute(2, 0, 3, 1).contiguous()
        return maps

    def backward(self, gradient: Tensor) -> Tensor:
        total, winners = gradient.new_zeros(self._shape), self._winners.permute(0, 2, 3, 1)
        by_plane = gradient.transpose(0, 1).flatten(1, 2)
        total.flatten(1, 2).scatter_add_(1, winners.flatten(1, 2), by_plane)
        return total.transpose(0, 1).contiguous()


class Halve(Link):
    """Max-pooling of 2x2 windows that tile the maps: the rows, and then the columns."""

    def forward(self, x: Tensor) -> Tensor:
        self._pairs = []
        for axis in (0, 2):
            pairs = torch.unflatten(x, axis, (-1, 2))
            first, second = pairs.unbind(axis + 1)
            self._pairs.append((axis, pairs, first, second))
            x = torch.maximum(first, second)
        return x

    def backward(self, gradient: Tensor) -> Tensor:
        for axis, pairs, first, second in reversed(self._pairs):
            total = pairs.new_empty(pairs.shape)
            to_first, to_second = total.unbind(axis + 1)
            torch.gt(second, first, out=to_second).mul_(gradient)
            torch.sub(gradient, to_second, out=to_first)
            gradient = total.flatten(axis, axis + 1)
        return gradient


class Flatten(Link):
    """From maps to rows."""

    def forward(self, x: Tensor) -> Tensor:
        images = as_images(x)
        self._shape = images.shape
        return images.flatten(1)

    def backward(self, gradient: Tensor) -> Tensor:
        return as_maps(gradient.view(self._shape)).contiguous()
