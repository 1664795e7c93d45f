"""A client's rows as a PyTorch dataset."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset

from ..common.images import is_images
from ..sources.source import Rows


class TorchDataset(Dataset[tuple[Any, Any]]):
    """Has torchvision's `data`, `targets`, `classes`, `transform` and `target_transform`."""

    def __init__(
        self,
        rows: Rows,
        classes: list[str],
        transform: Callable[[Any], Any] | None,
        target_transform: Callable[[int], Any] | None,
    ) -> None:
        self._rows, self.targets, self.classes = rows, rows.y, classes
        self.transform, self.target_transform = transform, target_transform

    @property
    def data(self) -> np.ndarray:
        return self._rows.x

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        index = range(len(self))[index]
        features, label = self._rows.item(index), int(self.targets[index])
        is_numeric = isinstance(features, np.ndarray | np.number)
        if is_numeric and is_images(features[None]):
            features = Image.fromarray(features) if self.transform else _scaled(features)
        elif is_numeric:
            features = _tensor(np.array(features))
        return (
            self.transform(features) if self.transform else features,
            self.target_transform(label) if self.target_transform else label,
        )


def _scaled(image: np.ndarray) -> torch.Tensor:
    planes = image[None] if image.ndim == 2 else image.transpose(2, 0, 1)
    return torch.from_numpy(np.divide(planes, np.float32(255), order="C"))


def _tensor(values: np.ndarray) -> torch.Tensor:
    """Floats as float32, and float images with channels first, as models take them."""
    if values.dtype.kind != "f":
        return torch.from_numpy(values)
    tensor = torch.from_numpy(values).float()
    if values.ndim == 3 and values.shape[2] in (3, 4):
        return tensor.permute(2, 0, 1)
    return tensor[None] if values.ndim == 2 else tensor
