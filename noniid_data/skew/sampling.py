"""A fixed sample of the clients' training rows, small enough to measure and to draw."""

import math
from collections.abc import Callable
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

# From ascending numbers of training rows to those rows, as their clients see them.
RowsAt = Callable[[np.ndarray], Rows]
Drawn = tuple[np.ndarray, np.ndarray]  # rows' numbers, and their features


@dataclass(frozen=True)
class Sample:
    """Some training rows, in the source's order."""

    x: np.ndarray
    labels: np.ndarray  # positions in the partition's classes
    owners: np.ndarray


def draw_sample(
    partition: Partition, rows_at: RowsAt, last: dict[bytes, Drawn | None]
) -> Sample | None:
    """None where the features are not finite numbers. Large or uneven images are scaled down.

    `last` keeps what was drawn, for the next partition that uses the same rows and `rows_at`.
    """
    owners = partition.owners()
    key = np.packbits(owners >= 0).tobytes()
    if key not in last:
        last.clear()
        last[key] = _draw(np.flatnonzero(owners >= 0), rows_at)
    if (drawn := last[key]) is None:
        return None
    rows, x = drawn
    return Sample(x, partition.labels()[rows], owners[rows])


def _draw(used: np.ndarray, rows_at: RowsAt) -> Drawn | None:
    rows = np.random.RandomState(0).permutation(used)
    try:
        glance = rows_at(np.sort(rows[:_GLANCE]))
        shapes = set(map(np.shape, glance.items()))
        decoded = max(map(math.prod, shapes))
        scaled = glance.layout.images and (len(shapes) > 1 or decoded > 3 * _THUMBNAIL**2)
        size = 3 * _THUMBNAIL**2 if scaled else decoded
        if not 0 < size <= _MAX_ROW_VALUES:
            return None
        count = min(MAX_ROWS, MAX_VALUES // size, max(2 * _GLANCE, _MAX_DECODED // decoded))
        rows = np.sort(rows[:count])
        x = _thumbnails(rows_at(rows)) if scaled else rows_at(rows).x
    except ValueError:  # unreadable features, or uneven ones that are not images
        return None
    if x.dtype.kind not in "biuf" or (x.dtype.kind == "f" and not np.isfinite(x).all()):
        return None
    return rows, x


def _thumbnails(rows: Rows) -> np.ndarray:
    from PIL import Image

    small = []
    for image in rows.items():
        picture = Image.fromarray(image if image.dtype == np.uint8 else image.astype(np.float32))
        picture = picture.resize((_THUMBNAIL, _THUMBNAIL), reducing_gap=3)
        planes = np.atleast_3d(np.asarray(picture))[..., :3]
        small.append(np.broadcast_to(planes, (_THUMBNAIL, _THUMBNAIL, 3)))
    return np.stack(small)
