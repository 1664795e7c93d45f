"""ResNet's other layers, on the axes of `convolutions`, with their squared per-sample gradients."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .convolutions import swap_axes

GROUPS = 2  # for GroupNorm, as in Reddi et al., 2021


class Linear(nn.Linear):
    """A linear layer that can square its per-sample gradients."""

    def stock(self) -> nn.Module:
        """A new layer of PyTorch's, of the same size."""
        return nn.Linear(self.in_features, self.out_features)

    def squared_gradients(self, x: Tensor, gradient: Tensor) -> list[Tensor]:
        """For weight and bias, the sum over samples of the gradient squared, given the output's."""
        return [gradient.square().T @ x.square(), gradient.square().sum(0)]


class Norm(nn.Module):
    """A normalisation with a weight and a bias for each channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def stock(self) -> nn.Module:
        """A new layer of PyTorch's for the same normalisation."""
        raise NotImplementedError

    def normalize(self, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        """The normalised maps, scaled and shifted if `weight` and `bias` are given."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return self.normalize(x, self.weight, self.bias)

    def squared_gradients(self, x: Tensor, gradient: Tensor) -> list[Tensor]:
        """For weight and bias, the sum over samples of the gradient squared, given the output's."""
        terms = gradient * self.normalize(x, None, None), gradient
        return [term.sum((0, 1)).square().sum(0) for term in terms]


class BatchNorm(Norm):
    """PyTorch's BatchNorm2d, on our axes."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def stock(self) -> nn.Module:
        return nn.BatchNorm2d(len(self.weight))

    def normalize(self, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        state = self.running_mean, self.running_var, weight, bias, self.training
        if x.is_contiguous():
            return F.batch_norm(x.flatten(0, 2), *state).view_as(x)
        return swap_axes(F.batch_norm(swap_axes(x), *state))


class GroupNorm(Norm):
    """PyTorch's GroupNorm with `GROUPS` groups, on our axes."""

    def stock(self) -> nn.Module:
        return nn.GroupNorm(GROUPS, len(self.weight))

    def normalize(self, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        samples = swap_axes(x).contiguous(memory_format=torch.channels_last)
        # On a GPU, autocast would leave the maps in float32.
        normal = swap_axes(F.group_norm(samples, GROUPS, weight, bias).to(x.dtype))
        return normal.contiguous() if x.is_contiguous() else normal
