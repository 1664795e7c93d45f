"""The normalisations of a `Chain`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .links import WeightedTogether

_aten = torch.ops.aten


class BatchNorm(WeightedTogether):
    """BatchNorm without its bias. To PyTorch's kernel, only the axis of channels matters."""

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
        self._x = x
        y, *self._moments = torch.native_batch_norm(
            x, self.values, None, *self._running, self.is_training, self._momentum, self._eps
        )
        return y

    def _gradients(self, gradient: Tensor, at_input: bool) -> Sequence[Tensor]:
        state = *self._running, *self._moments, self.is_training, self._eps
        found: Sequence[Tensor] = _aten.native_batch_norm_backward.default(
            _laid_out_as(self._x, gradient), self._x, self.values, *state, (at_input, True, False)
        )
        return found


class GroupNorm(WeightedTogether):
    """GroupNorm without its bias, for maps with channels last."""

    def __init__(self, weight: Tensor, num_groups: int, eps: float, **_: Any) -> None:
        super().__init__(weight)
        self._groups, self._eps = num_groups, eps

    def forward(self, x: Tensor) -> Tensor:
        self._x, self._sizes = x, (len(x), x.shape[1], x.shape[2:].numel(), self._groups)
        y, *self._moments = torch.native_group_norm(x, self.values, None, *self._sizes, self._eps)
        return y

    def _gradients(self, gradient: Tensor, at_input: bool) -> Sequence[Tensor]:
        arguments = self._x, *self._moments, self.values, *self._sizes, (at_input, True, False)
        found: Sequence[Tensor] = _aten.native_group_norm_backward.default(
            _laid_out_as(self._x, gradient), *arguments
        )
        return found


def _laid_out_as(like: Tensor, x: Tensor) -> Tensor:
    return x if x.stride() == like.stride() else torch.empty_like(like).copy_(x)
