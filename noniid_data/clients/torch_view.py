"""A client's rows as a PyTorch dataset."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset

from ..sources.source import Rows


class TorchDataset(Dataset[Any]):
    """Has torchvision's `data`, `targets`, `classes`, `transform` and `target_transform`."""

    def __init__(
        self,
        rows: Rows,
        task: str,
        classes: list[str],
        transform: Callable[[Any], Any] | None,
        target_transform: Callable[[Any], Any] | None,
    ) -> None:
        self._rows, self._task, self._are_images = rows, task, rows.layout.images
        self.targets, self.classes = rows.y, classes
        self.transform, self.target_transform = transform, target_transform

    @property
    def data(self) -> np.ndarray:
        """All the features, under torchvision's name for them."""
        return self._rows.x

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[index]
        features = self._features(self._rows.item(index))
        if self.transform:
            features = self.transform(features)
        if self._task == "unlabelled":
            return features
        label = self._label(self.targets[index])
        return features, self.target_transform(label) if self.target_transform else label

    def _features(self, features: Any) -> Any:
        if not isinstance(features, np.ndarray | np.number):
            return features
        if self._are_images and features.dtype == np.uint8:
            return Image.fromarray(features) if self.transform else _scaled(np.asarray(features))
        if self._are_images and features.dtype == np.uint16:
            features = features / np.float32(2**16 - 1)
            if self.transform:  # `ToTensor` leaves an image of floats as it is
                return Image.fromarray(features)
        return _tensor(np.array(features))

    def _label(self, label: Any) -> Any:
        """A class as an int; a number or a row of 0 and 1 as float32, as the losses take them."""
        if self._task == "classification":
            return int(label)
        return label if isinstance(label, list) else torch.tensor(label, dtype=torch.float32)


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
