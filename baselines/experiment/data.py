"""A federation as training needs it: dense tensors per client, and the rows to score on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from noniid_data import ClientData, Federation

from ..core import storage
from ..core.settings import Settings
from ..core.storage import Tensors
from ..paper.protocol import input_shape
from ..training.inputs import Inputs, resize
from ..training.model_state import prefixed
from .gaps import Gaps

_CHUNK = 1000
_WHITE = {"uint8": 255.0, "uint16": 65535.0}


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
        if x.ndim > 2:
            channels = x.shape[3] if x.ndim == 4 else 1
            shapes.add((channels, *x.shape[1:3]))
        else:
            shapes.add((x[0].size,))
    return shapes.pop() if len(shapes) == 1 else (3, 0, 0)


@dataclass(frozen=True)
class HeldOut:
    """The class and the client of each row of a split that is scored, in the clients' order."""

    labels: np.ndarray
    owners: np.ndarray


@dataclass(frozen=True)
class TrainingData:
    """The rows, written where workers can read them, and what scoring needs to know.

    `sizes` and `client_files` are of the training rows, of which an unseen client has none.
    `chunk_files` hold all the held-out rows for one global model.
    `own_files` hold them by the client whose model answers them.
    """

    inputs: Inputs
    classes: int
    sizes: list[int]
    client_files: list[Path]
    held_out: dict[str, HeldOut]
    chunk_files: list[Path]
    own_files: dict[int, Path]
    num_clients: int
    unseen: list[int]
    held_classes: np.ndarray  # whether each client that trains has rows of each class
    gap_values: np.ndarray | None  # for each column of a table that has gaps


def training_sizes(federation: Federation, pooled: bool) -> list[int]:
    """How many rows each client trains on. If `pooled`, one client holds them all."""
    sizes = federation.partition.sizes()
    sizes[federation.unseen] = 0
    return [int(sizes.sum())] if pooled else sizes.tolist()


def prepare(
    federation: Federation,
    settings: Settings,
    stored: tuple[int, ...],
    folder: Path,
    pooled: bool,
    by_client: bool = False,
) -> TrainingData:
    """Write the rows, of shape `stored`, into `folder`. If `pooled`, one client holds them all.

    `by_client` also writes `own_files`.
    """
    shape = input_shape(stored, settings)
    values = np.array(list(federation.classes))
    gaps = Gaps(federation)

    def tensors(client: ClientData) -> Tensors:
        x = _dense(gaps.filled(client.x) if len(shape) == 1 else client.x, stored, shape)
        if x.is_floating_point() and not x.isfinite().all():
            row = client.indices[int((~x.isfinite()).flatten(1).any(1).int().argmax())]
            raise ValueError(
                f"{federation.name}: row {row} has a missing pixel or a value beyond float32"
            )
        return {"x": x, "y": torch.from_numpy(np.searchsorted(values, client.y))}

    unseen = set(federation.unseen)
    seen = [k for k in range(len(federation)) if k not in unseen]
    sizes = training_sizes(federation, pooled)
    client_files = [folder / f"client-{k}" for k in range(len(sizes))]
    held, moments, white = [], np.zeros((3, shape[0])), 1.0
    for numbers in [seen] if pooled else ([k] for k in seen):
        group = list(map(federation.client, numbers))
        rows = _joined([tensors(client) for client in group])
        storage.write(client_files[0 if pooled else numbers[0]], rows)
        held.append(np.bincount(rows["y"].numpy(), minlength=len(values)) > 0)
        moments += _moments(rows["x"])
        if len(shape) == 3:
            for client in group:
                white = max(white, _WHITE.get(client.x[0].dtype.name, 1.0))

    # Validation rows choose settings, so those of unseen clients are left out.
    scored = {"test": range(len(federation)), "validation": seen}
    held_out = {}
    chunk_files: list[Path] = []
    own_rows: dict[int, Tensors] = {}
    for split in (name for name in scored if name in federation.splits):
        shares = {k: tensors(federation.client(k, split)) for k in scored[split]}
        counts = [len(share["y"]) for share in shares.values()]
        if not sum(counts):
            continue
        rows = _joined(list(shares.values()))
        held_out[split] = HeldOut(rows["y"].numpy(), np.repeat(list(shares), counts))
        for x, y in zip(rows["x"].split(_CHUNK), rows["y"].split(_CHUNK), strict=True):
            file = folder / f"chunk-{len(chunk_files)}"
            storage.write(file, {f"{split}/x": x, f"{split}/y": y})
            chunk_files.append(file)
        if by_client:
            for k, share in ({0: rows} if pooled else shares).items():
                if len(share["y"]):
                    own_rows.setdefault(k, {}).update(prefixed(f"{split}/", share))
    own_files = {k: folder / f"own-{k}" for k in sorted(own_rows)}
    for k, file in own_files.items():
        storage.write(file, own_rows[k])

    mean = moments[1] / moments[0]
    deviation = np.sqrt(np.maximum(moments[2] / moments[0] - mean**2, 0))
    deviation[deviation <= 1e-6 * np.abs(mean)] = 1  # a constant feature
    if not settings.normalize:
        mean, deviation = np.zeros_like(mean), np.full_like(mean, white)
    inputs = Inputs(
        shape, tuple(mean.tolist()), tuple(deviation.tolist()), settings.augment or "none"
    )
    return TrainingData(
        inputs,
        len(values),
        sizes,
        client_files,
        held_out,
        chunk_files,
        own_files,
        len(federation),
        federation.unseen,
        np.array(held),
        gaps.values,
    )


def _joined(parts: list[Tensors]) -> Tensors:
    filled = [part for part in parts if len(part["y"])]
    if len(filled) < 2:
        return (filled or parts)[0]
    return {name: torch.cat([part[name] for part in filled]) for name in ("x", "y")}


def _dense(x: np.ndarray, stored: tuple[int, ...], shape: tuple[int, ...]) -> Tensor:
    """Rows as one tensor, channels last. Small images are enlarged later, a batch at a time."""
    if not len(x):
        return torch.zeros(0, shape[0])
    if stored[1:] == (0, 0):
        return torch.stack([_fit(image, shape) for image in x])
    if x.dtype != np.uint8:
        with np.errstate(over="ignore"):  # `prepare` names the row
            x = x.astype(np.float32)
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
