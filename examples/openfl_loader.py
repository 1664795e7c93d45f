"""An OpenFL 1.9 data loader whose collaborators each hold one client's share.

Copy it into a workspace's `src/`, and put this in its plan:

    data_loader:
      template: src.openfl_loader.PartitionLoader
      settings: {batch_size: 64, dataset: mnist, scheme: dirichlet-alpha_0.1}

A collaborator's data path is its client's number, from 0.
"""

import numpy as np
from openfl.federated import PyTorchDataLoader

from noniid_data import CATALOGUE, load_federation


class PartitionLoader(PyTorchDataLoader):
    """For the catalogue's image datasets. OpenFL validates on the client's test share."""

    def __init__(
        self,
        data_path: str | int | None = None,
        batch_size: int = 32,
        dataset: str = "mnist",
        scheme: str = "iid",
        **kwargs: object,
    ) -> None:
        super().__init__(batch_size, **kwargs)
        self._entry = CATALOGUE[dataset]
        if data_path is None:  # the first model is built without any data
            return
        federation = load_federation(dataset, scheme)
        train, test = (federation.client(int(data_path), split) for split in ("train", "test"))
        self.X_train, self.y_train = _as_input(train.x), train.y
        self.X_valid, self.y_valid = _as_input(test.x), test.y

    def get_feature_shape(self) -> list[int]:
        height, width, *channels = self._entry.shape
        return [*(channels or [1]), height, width]

    def get_num_classes(self) -> int:
        return len(self._entry.classes)


def _as_input(images: np.ndarray) -> np.ndarray:
    """Floats from 0 to 1, with channels first."""
    planes = images[:, None] if images.ndim == 3 else images.transpose(0, 3, 1, 2)
    return np.ascontiguousarray(planes, np.float32) / 255
