"""How a chain's maps lie in memory. In both layouts, channels are the second axis."""

import torch
from torch import Tensor


class Layout:
    """`axes` says which of PyTorch's (batch, channels, height, width) each axis of the maps is."""

    def __init__(self, axes: tuple[int, ...], memory_format: torch.memory_format) -> None:
        self._axes, self._memory_format = axes, memory_format
        self._places = tuple(map(axes.index, range(4)))
        self.pixel_axes = self._places[2:]

    def maps(self, images: Tensor) -> Tensor:
        """A batch with PyTorch's axes, laid out as ours."""
        return self.dense(images.permute(self._axes))

    def images(self, maps: Tensor) -> Tensor:
        """A view of the maps with PyTorch's axes."""
        return maps.permute(self._places)

    def dense(self, maps: Tensor) -> Tensor:
        """The maps, copied unless they already lie as they should."""
        return maps.contiguous(memory_format=self._memory_format)


# For few channels: neighbouring lines lie together, and a line's pixels are copied in long runs.
BY_LINES = Layout((2, 1, 3, 0), torch.contiguous_format)
# For many: what PyTorch's own kernels run fastest on.
CHANNELS_LAST = Layout((0, 1, 2, 3), torch.channels_last)
