"""One convolution (square, no bias, padded by half its kernel), run in four ways.

Maps are shaped (height, width, batch, channels). With pixels outermost, work across pixels
and work across channels are both plain matrix products.
"""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .kernels import AtStrideTwo, ByWinograd

_CACHED_VALUES = 2**16
_GPU_VALUES = 2**24


def swap_axes(maps: Tensor) -> Tensor:
    """From our axes to PyTorch's (batch, channels, height, width), or back."""
    return maps.permute(2, 3, 0, 1)


def output_size(size: int, stride: int) -> int:
    """The side of the map that a padded convolution makes from one of side `size`."""
    return (size - 1) // stride + 1


class Conv(nn.Module):
    """Gathers each output's patch and multiplies. Taps that meet only padding do not exist."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, size: int) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs
        self.kernel, self.stride, self.size = kernel, stride, size
        self.side = output_size(size, stride)
        middle = kernel // 2
        self.live = slice(max(0, middle - stride * (self.side - 1)), min(kernel, middle + size))
        taps = self.live.stop - self.live.start
        self.weight = nn.Parameter(torch.empty(taps, taps, inputs, outputs))

    def stock(self) -> nn.Module:
        """A new layer of PyTorch's for the same convolution."""
        padding = self.kernel // 2
        return nn.Conv2d(self.inputs, self.outputs, self.kernel, self.stride, padding, bias=False)

    def stock_view(self, weight: Tensor) -> Tensor:
        """`weight` with torchvision's axes: (outputs, inputs, live rows, live columns)."""
        return weight.permute(3, 2, 0, 1)

    def patches(self, x: Tensor) -> Tensor:
        """The inputs of each output pixel: (height, width, batch, live taps x channels)."""
        if self.live.stop - self.live.start == 1:
            return x[:: self.stride, :: self.stride].contiguous()
        batch, channels = x.shape[2:]
        if self.side == 1 and self.live.stop - self.live.start == self.size:  # the whole map
            return x.permute(2, 0, 1, 3).reshape(1, 1, batch, -1)
        rows = _patch_rows(self, batch, x.device)
        with_padding = F.pad(x.reshape(-1, channels), (0, 0, 0, 1))
        return with_padding.index_select(0, rows).view(self.side, self.side, batch, -1)

    def forward(self, x: Tensor) -> Tensor:
        return self.patches(x) @ self.weight.flatten(0, 2)

    def squared_gradients(self, x: Tensor, gradient: Tensor) -> list[Tensor]:
        """The sum over samples of the weight's gradient squared, given the output's gradient."""
        total = _sum_of_squared_products(self.patches(x).flatten(0, 1), gradient.flatten(0, 1))
        squares = torch.empty_like(self.weight)
        stock = self.stock_view(squares)
        stock.copy_(total.view(*stock.shape[2:], -1, len(stock)).permute(3, 2, 0, 1))
        return [squares]


class WinogradConv(Conv):
    """For 3x3 kernels at stride 1: a quarter to a fifth of the multiplications."""

    def forward(self, x: Tensor) -> Tensor:
        maps: Tensor = ByWinograd.apply(x, self.weight.to(x.dtype))
        return maps


class StridedConv(Conv):
    """For 3x3 kernels at stride 2, where up to a third of a patch would be padding."""

    def forward(self, x: Tensor) -> Tensor:
        maps: Tensor = AtStrideTwo.apply(x, self.weight.to(x.dtype))
        return maps


class NativeConv(Conv):
    """PyTorch's own kernel, channels last: the best on large maps."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, size: int) -> None:
        super().__init__(inputs, outputs, kernel, stride, size)
        self.live = slice(0, kernel)
        self.weight = nn.Parameter(torch.empty(outputs, kernel, kernel, inputs))

    def stock_view(self, weight: Tensor) -> Tensor:
        return weight.permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        x = swap_axes(x).contiguous(memory_format=torch.channels_last)
        weight = self.stock_view(self.weight)
        return swap_axes(F.conv2d(x, weight, None, self.stride, self.kernel // 2))


@lru_cache(maxsize=256)
def _patch_rows(conv: Conv, batch: int, device: torch.device) -> Tensor:
    """Which (pixel, sample) row each tap of each output reads; one past the end is padding."""
    count, border = conv.size**2 * batch, conv.kernel // 2
    rows = torch.arange(count, device=device).view(conv.size, conv.size, batch)
    rows = F.pad(rows, (0, 0, *[border] * 4), value=count)
    windows = rows.unfold(0, conv.kernel, conv.stride).unfold(1, conv.kernel, conv.stride)
    return windows[..., conv.live, conv.live].flatten()


def _sum_of_squared_products(left: Tensor, right: Tensor) -> Tensor:
    """The sum over samples b of (left[:, b].T @ right[:, b]) squared."""
    if len(left) == 1:
        return left[0].square().T @ right[0].square()
    total = left.new_zeros(left.shape[2], right.shape[2])
    if left.is_cuda:  # few large kernels, where a CPU wants its work to stay in the cache
        at_once = max(1, _GPU_VALUES // total.numel())
        for inputs, gradient in zip(left.split(at_once, 1), right.split(at_once, 1), strict=True):
            total += torch.einsum("pbi,pbo->bio", inputs, gradient).square_().sum(0)
        return total
    step = max(1, _CACHED_VALUES // total.shape[1])
    gradients = right.unbind(1)
    for part, columns in zip(total.split(step), left.split(step, dim=2), strict=True):
        product = torch.empty_like(part)
        for inputs, gradient in zip(columns.permute(1, 2, 0), gradients, strict=True):
            torch.mm(inputs, gradient, out=product)
            part.addcmul_(product, product)
    return total
