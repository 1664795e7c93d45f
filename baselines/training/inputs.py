"""From stored rows to a model's inputs: resize, augment and normalise a whole batch at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

AUGMENTED_SHARE = 0.8
MAX_DEGREES = 10.0
_VALUES_AT_ONCE = {"cpu": 2**17, "cuda": 2**23}


@dataclass(frozen=True)
class Inputs:
    """A function from a batch of stored rows to the model's inputs."""

    shape: tuple[int, ...]  # (channels, height, width), or (features,)
    mean: tuple[float, ...]  # per channel or feature, in the stored units
    deviation: tuple[float, ...]
    augment: str

    def __call__(self, rows: Tensor, draws: Tensor | None = None) -> Tensor:
        """Images come channels last and leave channels first. With `draws`, they are augmented."""
        x = rows.permute(0, 3, 1, 2) if len(self.shape) == 3 else rows
        # In PyTorch's usual layout, without which a user's `view` would fail.
        x = x.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        if len(self.shape) == 3:
            x = resize(x, self.shape[1:])
            if draws is not None:
                chosen, flip, angle = draws
                chosen = chosen < AUGMENTED_SHARE
                flipped = chosen & (flip < 0.5) & (self.augment == "flip-rotate")
                x = flip_and_rotate(x, flipped, chosen * (2 * angle - 1) * MAX_DEGREES)
        mean, deviation = self._moments.to(x.device)
        return x.sub_(mean).div_(deviation)

    def batches(
        self, x: Tensor, order: Tensor, sizes: Sequence[int], random: torch.Generator
    ) -> Iterator[Tensor]:
        """Training batches of `sizes`, from the rows of `x` in `order`. Many are made at once."""
        together = max(1, _VALUES_AT_ONCE[x.device.type] // (sizes[0] * math.prod(self.shape)))
        is_augmented = len(self.shape) == 3 and self.augment != "none"
        groups = [sizes[start : start + together] for start in range(0, len(sizes), together)]
        for group, rows in zip(groups, order.split(list(map(sum, groups))), strict=True):
            draws = None
            if is_augmented:
                draws = torch.cat([torch.rand(3, size, generator=random) for size in group], dim=1)
            yield from self(x.index_select(0, rows), draws).split(list(group))

    @cached_property
    def _moments(self) -> Tensor:
        moments = torch.tensor([self.mean, self.deviation], dtype=torch.float32)
        return moments[..., None, None] if len(self.shape) == 3 else moments


def resize(images: Tensor, size: tuple[int, ...]) -> Tensor:
    """Images, channels first, scaled bilinearly to `size`."""
    if images.shape[2:] == size:
        return images
    shrinking = images.shape[2] > size[0] or images.shape[3] > size[1]
    return F.interpolate(images, size, mode="bilinear", antialias=shrinking)


def flip_and_rotate(images: Tensor, flipped: Tensor, degrees: Tensor) -> Tensor:
    """Mirror, then turn anticlockwise as torchvision does: nearest pixel, black corners."""
    count, _, height, width = images.shape
    radians, mirror = degrees * (math.pi / 180), 1 - 2 * flipped.float()
    cos, sin = radians.cos(), radians.sin()
    rows = [mirror * cos / width, sin / height, -mirror * sin / width, cos / height]
    turn = torch.stack(rows, dim=1).view(count, 2, 2).to(images.device)
    across, down = (torch.arange(1 - n, n, 2, device=images.device) for n in (width, height))
    pixels = torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=2).view(-1, 2)
    grid = (pixels.float() @ turn.transpose(0, 1).reshape(2, -1)).view(height, width, count, 2)
    return F.grid_sample(
        images, grid.permute(2, 0, 1, 3).contiguous(), "nearest", align_corners=False
    )
