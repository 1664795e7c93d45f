"""A square convolution at stride 1, as one matrix product for each of Winograd's points.

Maps are shaped (height, width, batch, channels). They are taken in bands, a tile high, which stay
in the cache.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from .winograd import tiles

_SMALL_SIDE = 4  # up to here, one product transforms both axes sooner than two


class _Transform:
    """Between a band of a map and its points, shaped (points, tiles x batch, channels).

    `down` takes the map's rows to the band's points, and `across` its columns to all tiles' points.
    """

    def __init__(self, down: np.ndarray, across: np.ndarray, like: Tensor) -> None:
        used = np.flatnonzero(down.any(0))
        self._rows, self._points = slice(used[0], used[-1] + 1), len(down)
        down = down[:, self._rows]
        self._in_one_step = across.shape[1] <= _SMALL_SIDE
        self._down = like.new_tensor(np.kron(down, across) if self._in_one_step else down.copy())
        self._across = like.new_tensor(across.copy()).expand(len(down), -1, -1)

    def spread(self, maps: Tensor) -> Tensor:
        mixed = self._down @ maps[self._rows].view(self._down.shape[1], -1)
        if not self._in_one_step:
            mixed = torch.bmm(self._across, mixed.view(self._points, maps.shape[1], -1))
        return mixed.view(self._points**2, -1, maps.shape[3])

    def gather(self, points: Tensor, maps: Tensor, add: bool) -> None:
        """The transpose of `spread`, which is added to the band of `maps` or replaces it."""
        if not self._in_one_step:
            points = torch.bmm(self._across.mT, points.view(*self._across.shape[:2], -1))
        band = maps[self._rows].view(self._down.shape[1], -1)
        band.addmm_(self._down.T, points.view(len(self._down), -1), beta=int(add))


class Tiling:
    """Both passes, for maps of side `size` in the type of `like`, and a kernel of `taps` a side.

    The matrix `taps` takes a kernel's pixels to the points of its `weights`.
    """

    def __init__(self, size: int, taps: int, padding: int, like: Tensor) -> None:
        # Rounding error grows with the tile: 6 points would double that of bfloat16's logits.
        most_points = 4 if like.dtype == torch.bfloat16 else 9
        parts = tiles(size, taps, padding, most_points)
        self._size, self._side = size, len(parts[0].outputs)
        # Along a row, each point's tiles lie side by side: they meet the same weights.
        inputs = np.stack([part.inputs for part in parts], axis=1).reshape(-1, size)
        outputs = np.stack([part.outputs.T for part in parts], axis=1).reshape(-1, self._side)
        self._bands = [
            (_Transform(part.inputs, inputs, like), _Transform(part.outputs.T, outputs, like))
            for part in parts
        ]
        self.taps = like.new_tensor(np.kron(parts[0].taps, parts[0].taps))

    def forward(self, x: Tensor, weights: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The output, and the input's points. `weights` are (points, inputs, outputs)."""
        x, y = x.contiguous(), x.new_empty(self._side, self._side, x.shape[2], weights.shape[2])
        spread = []
        for inputs, outputs in self._bands:
            spread.append(inputs.spread(x))
            outputs.gather(torch.bmm(spread[-1], weights), y, add=False)
        return y, spread

    def backward(
        self, gradient: Tensor, weights: Tensor, spread: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The gradients at the input and at `weights`, from that at the output."""
        gradient, overlap = gradient.contiguous(), len(spread) > 1
        shape = self._size, self._size, gradient.shape[2], weights.shape[1]
        at_input = gradient.new_zeros(shape) if overlap else gradient.new_empty(shape)
        at_weights = torch.empty_like(weights)
        for number, (inputs, outputs) in enumerate(self._bands):
            at_points = outputs.spread(gradient)
            inputs.gather(torch.bmm(at_points, weights.mT), at_input, add=overlap)
            if at_weights.is_contiguous():
                at_weights.baddbmm_(spread[number].mT, at_points, beta=min(number, 1))
            else:  # into a transposed result, PyTorch would multiply one point at a time
                at_weights.mT.baddbmm_(at_points.mT, spread[number], beta=min(number, 1))
        return at_input, at_weights

    def weights(self, kernel: Tensor) -> Tensor:
        """The points of a kernel that is shaped (3, 3, inputs, outputs)."""
        return (self.taps @ kernel.reshape(9, -1)).view(-1, *kernel.shape[2:])

    def kernel_gradient(self, at_weights: Tensor) -> Tensor:
        """The transpose of `weights`. It may overwrite its argument."""
        return (self.taps.T @ at_weights.flatten(1)).view(3, 3, *at_weights.shape[1:])


class _OfTwoPixels(Tiling):
    """Here the weights are the outer taps less the middle one, along each axis."""

    def weights(self, kernel: Tensor) -> Tensor:
        weights = kernel.clone()
        for axis in (0, 1):
            first, middle, last = weights.unbind(axis)
            first.sub_(middle)
            last.sub_(middle)
        return weights.flatten(0, 1)

    def kernel_gradient(self, at_weights: Tensor) -> Tensor:
        gradient = at_weights.unflatten(0, (3, 3))
        for axis in (0, 1):
            first, middle, last = gradient.unbind(axis)
            middle.sub_(first).sub_(last)
        return gradient


@cache
def tiling(size: int, taps: int, padding: int, dtype: torch.dtype, device: torch.device) -> Tiling:
    """The `Tiling` of these maps and this kernel."""
    kind = _OfTwoPixels if (size, taps, padding) == (2, 3, 1) else Tiling
    return kind(size, taps, padding, torch.empty(0, dtype=dtype, device=device))
