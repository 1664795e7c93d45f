"""A fixed sample of the clients' training rows, small enough to measure and to draw."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..partitions.partition import Partition
from ..sources.source import Rows

MAX_ROWS = 60_000
MAX_VALUES = 2**26
_MAX_ROW_VALUES = 2**16
_MAX_DECODED = 2**30
_THUMBNAIL = 48
_GLANCE = 16

# From a client and a split to that share's rows, and their numbers in the source.
ShareOf = Callable[[int, str], tuple[Rows, np.ndarray]]


@dataclass(frozen=True)
class Sample:
    """Some training rows, client by client."""

    x: np.ndarray
    labels: np.ndarray  # positions in the partition's classes
    owners: np.ndarray


def draw_sample(partition: Partition, share_of: ShareOf) -> Sample | None:
    """None where the features are not finite numbers. Large or uneven images are scaled down."""
    owners = partition.owners()
    rows = np.random.RandomState(0).permutation(np.flatnonzero(owners >= 0))
    try:
        glance = list(_by_client(share_of, rows[:_GLANCE], owners))
        shapes = {np.shape(part.item(row)) for part in glance for row in range(len(part))}
        decoded = max(map(math.prod, shapes))
        scaled = glance[0].layout.images and (len(shapes) > 1 or decoded > 3 * _THUMBNAIL**2)
        size = 3 * _THUMBNAIL**2 if scaled else decoded
        if not 0 < size <= _MAX_ROW_VALUES:
            return None
        rows = rows[: min(MAX_ROWS, MAX_VALUES // size, max(2 * _GLANCE, _MAX_DECODED // decoded))]
        parts = _by_client(share_of, rows, owners)
        x = np.concatenate([_thumbnails(part) if scaled else part.x for part in parts])
    except ValueError:  # unreadable features, or uneven ones that are not images
        return None
    if x.dtype.kind not in "biuf" or (x.dtype.kind == "f" and not np.isfinite(x).all()):
        return None
    rows = rows[np.lexsort((rows, owners[rows]))]
    return Sample(x, partition.labels()[rows], owners[rows])


def _by_client(share_of: ShareOf, rows: np.ndarray, owners: np.ndarray) -> Iterator[Rows]:
    rows = rows[np.lexsort((rows, owners[rows]))]
    clients, starts = np.unique(owners[rows], return_index=True)
    for client, wanted in zip(clients, np.split(rows, starts[1:]), strict=True):
        share, indices = share_of(int(client), "train")
        yield share.take(np.searchsorted(indices, wanted))


def _thumbnails(rows: Rows) -> np.ndarray:
    from PIL import Image

    small = []
    for image in map(rows.item, range(len(rows))):
        picture = Image.fromarray(image if image.dtype == np.uint8 else image.astype(np.float32))
        picture = picture.resize((_THUMBNAIL, _THUMBNAIL), reducing_gap=3)
        planes = np.atleast_3d(np.asarray(picture))[..., :3]
        small.append(np.broadcast_to(planes, (_THUMBNAIL, _THUMBNAIL, 3)))
    return np.stack(small)
