"""A fixed sample of the clients' training rows, small enough to measure and to draw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..common.images import is_images
from ..partitions.partition import Partition
from ..sources.source import Rows

MAX_ROWS = 60_000
MAX_VALUES = 2**26
_MAX_ROW_VALUES = 2**16
_THUMBNAIL = 48

# From a client and a split to that share's rows, and their numbers in the source.
ShareOf = Callable[[int, str], tuple[Rows, np.ndarray]]


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    labels: np.ndarray  # positions in the partition's classes
    owners: np.ndarray


def draw_sample(partition: Partition, share_of: ShareOf) -> Sample | None:
    """None where the features are not finite numbers. Large or uneven images are scaled down."""
    owners = partition.owners()
    rows = np.random.RandomState(0).permutation(np.flatnonzero(owners >= 0))
    try:
        first = _features(share_of, rows[:16], owners, scaled=False)
        uneven = len({x.shape[1:] for x in first}) > 1 or first[0].dtype == object
        scaled = is_images(first[0]) and (uneven or first[0][0].size > 3 * _THUMBNAIL**2)
        size = 3 * _THUMBNAIL**2 if scaled else first[0][0].size if first[0].dtype != object else 0
        if not 0 < size <= _MAX_ROW_VALUES:
            return None
        rows = rows[: min(MAX_ROWS, MAX_VALUES // size)]
        x = np.concatenate(_features(share_of, rows, owners, scaled))
    except ValueError:  # unreadable features, or uneven ones that are not images
        return None
    if x.dtype.kind not in "biuf" or (x.dtype.kind == "f" and not np.isfinite(x).all()):
        return None
    rows = rows[np.lexsort((rows, owners[rows]))]
    return Sample(x, partition.labels()[rows], owners[rows])


def _features(
    share_of: ShareOf, rows: np.ndarray, owners: np.ndarray, scaled: bool
) -> list[np.ndarray]:
    """The features of `rows`, client by client."""
    rows = rows[np.lexsort((rows, owners[rows]))]
    clients, starts = np.unique(owners[rows], return_index=True)
    parts = []
    for client, wanted in zip(clients, np.split(rows, starts[1:]), strict=True):
        share, indices = share_of(int(client), "train")
        share = share.take(np.searchsorted(indices, wanted))
        thumbnails = (_thumbnail(share.item(row)) for row in range(len(share)))
        parts.append(np.stack(list(thumbnails)) if scaled else share.x)
    return parts


def _thumbnail(image: np.ndarray) -> np.ndarray:
    from PIL import Image

    return np.asarray(Image.fromarray(image).convert("RGB").resize((_THUMBNAIL, _THUMBNAIL)))
