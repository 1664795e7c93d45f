"""A federation as training needs it: dense tensors per client, and one test set."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from noniid_data import ClientData, Federation

from ..core import storage
from ..core.settings import Settings
from ..paper.protocol import input_shape
from ..training.inputs import Inputs, resize

_TEST_CHUNK = 1000


def row_shape(federation: Federation) -> tuple[int, ...]:
    """(channels, height, width) for images, (features,) for a table. Mixed sizes count as RGB."""
    shapes = set()
    for client in filter(len, federation):
        x = client.x
        if x.dtype == object and all(isinstance(row, np.ndarray) and row.ndim > 1 for row in x):
            return 3, 0, 0
        if x.dtype.kind not in "biuf" or x.ndim > 4 or not x.size:
            raise ValueError(
                f"{federation.name} has no images or numeric columns for the baselines to train on"
            )
        shapes.add((*(x.shape[3:] or [1]), *x.shape[1:3]) if x.ndim > 2 else (x[0].size,))
    return shapes.pop() if len(shapes) == 1 else (3, 0, 0)


@dataclass(frozen=True)
class TrainingData:
    """The rows, written where workers can read them, and what scoring needs to know."""

    inputs: Inputs
    classes: int
    sizes: list[int]
    client_files: list[Path]
    test_files: list[Path]
    test_labels: np.ndarray
    test_owners: np.ndarray
    held_classes: list[np.ndarray]


def prepare(
    federation: Federation, settings: Settings, stored: tuple[int, ...], folder: Path
) -> TrainingData:
    shape = input_shape(stored, settings)
    values = np.array(list(federation.classes))

    def tensors(client: ClientData) -> dict[str, Tensor]:
        x = _dense(client, stored, shape)
        if x.is_floating_point() and not x.isfinite().all():
            row = client.indices[int((~x.isfinite()).flatten(1).any(1).int().argmax())]
            raise ValueError(f"{federation.name}: row {row} has a missing or infinite feature")
        return {"x": x, "y": torch.from_numpy(np.searchsorted(values, client.y))}

    sizes, client_files, held, moments, top = [], [], [], np.zeros((3, shape[0])), 1.0
    for client in federation:
        rows = tensors(client)
        sizes.append(len(client))
        held.append(np.unique(rows["y"].numpy()))
        client_files.append(folder / f"client-{client.client_id}")
        storage.write(client_files[-1], rows)
        moments += _moments(rows["x"])
        top = 255.0 if rows["x"].dtype == torch.uint8 and len(shape) == 3 else top

    shares = [tensors(federation.client(k, "test")) for k in range(len(federation))]
    test_x, test_y = (
        torch.cat([share[name] for share in shares if len(share["y"])]) for name in "xy"
    )
    test_files = []
    for number, chunk in enumerate(test_x.split(_TEST_CHUNK)):
        test_files.append(folder / f"test-{number}")
        storage.write(test_files[-1], {"x": chunk})
    owners = np.repeat(np.arange(len(shares)), [len(share["y"]) for share in shares])

    mean = moments[1] / moments[0]
    deviation = np.sqrt(np.maximum(moments[2] / moments[0] - mean**2, 0))
    deviation[deviation <= 1e-6 * np.abs(mean)] = 1  # a constant feature
    if not settings.normalize:
        mean, deviation = np.zeros_like(mean), np.full_like(mean, top)
    inputs = Inputs(
        shape, tuple(mean.tolist()), tuple(deviation.tolist()), settings.augment or "none"
    )
    return TrainingData(
        inputs, len(values), sizes, client_files, test_files, test_y.numpy(), owners, held
    )


def _dense(client: ClientData, stored: tuple[int, ...], shape: tuple[int, ...]) -> Tensor:
    """Rows as one tensor, channels last. Small images are enlarged later, a batch at a time."""
    if not len(client):
        return torch.zeros(0, shape[0])
    if stored[1:] == (0, 0):
        return torch.stack([_fit(image, shape) for image in client.x])
    x = client.x if client.x.dtype == np.uint8 else client.x.astype(np.float32)
    return torch.from_numpy(x).reshape(len(x), *stored[1:], stored[0])


def _fit(image: np.ndarray, shape: tuple[int, ...]) -> Tensor:
    planes = torch.tensor(np.atleast_3d(image)[..., :3].astype(np.float32)).permute(2, 0, 1)
    resized = resize(planes[None], shape[1:])[0].expand(shape).permute(1, 2, 0)
    return resized.round().to(torch.uint8) if image.dtype == np.uint8 else resized


def _moments(x: Tensor) -> np.ndarray:
    """Per channel or feature: the count of values, their sum, and the sum of their squares."""
    moments = np.zeros((3, x.shape[-1]))
    for block in x.reshape(-1, x.shape[-1]).split(max(1, 2**18 // x.shape[-1])):
        values = block.T.double()
        moments += [np.full(len(values), len(block)), values.sum(1), values.square().sum(1)]
    return moments
