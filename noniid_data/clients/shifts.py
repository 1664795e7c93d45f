"""What a client sees in place of the source's rows: turned or noisy features, changed labels."""

import math

import numpy as np

from ..common.images import objects
from ..partitions.partition import Partition
from ..partitions.recipe import Recipe
from ..partitions.relabelling import strength
from ..schemes.rows import stream
from ..sources.source import Rows

_BLOCK = 2**20


def as_seen(rows: Rows, partition: Partition, recipe: Recipe, client: int, split: str) -> Rows:
    """The client's whole share of a split, after all that the partition's recipe does to it."""
    if recipe.changes_labels:
        rows = rows.with_y(seen_labels(partition, client, split))
    return shifted(rows, recipe, client, split)


def seen_labels(partition: Partition, client: int, split: str, true: bool = False) -> np.ndarray:
    """The client's `y`, or its `true` labels, in a partition of classes."""
    return np.array(partition.classes, np.int64)[partition.client_labels(client, split, true)]


def shifted(rows: Rows, recipe: Recipe, client: int, split: str) -> Rows:
    """The share after the recipe's rotation and noise."""
    if not recipe.shifts_features or not len(rows):
        return rows
    share, random = strength(recipe, client), stream(recipe.seed, split, 1 + client)

    def shift(x: np.ndarray) -> np.ndarray:
        if x.dtype.kind not in "biuf":
            raise ValueError("noise and rotation need features that are images or numbers")
        if recipe.rotation:
            x = _rotate(x, share * recipe.rotation)
        if recipe.noise:
            x = _add_noise(x, share * recipe.noise, random, rows.layout.images)
        return x

    if rows.x.dtype == object:
        return rows.with_x(objects([shift(np.asarray(row)[None])[0] for row in rows.x]))
    return rows.with_x(shift(rows.x))


def _rotate(images: np.ndarray, degrees: float) -> np.ndarray:
    """Anticlockwise about the centre, to the nearest pixel, with black corners."""
    if images.ndim not in (3, 4):
        raise ValueError(f"rotation needs images, but a row has shape {images.shape[1:]}")
    height, width = images.shape[1:3]
    # Whole-number sines make the choice of pixel the same on every machine.
    unit = 2**20
    cos, sin = (round(f(math.radians(degrees)) * unit) for f in (math.cos, math.sin))
    down, right = np.ogrid[1 - height : height : 2, 1 - width : width : 2]  # in half pixels
    row = (sin * right + cos * down + height * unit) // (2 * unit)
    column = (cos * right - sin * down + width * unit) // (2 * unit)
    inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    pixels = images.reshape(len(images), height * width, *images.shape[3:])
    turned: np.ndarray = pixels.take(np.where(inside, row * width + column, 0), axis=1)
    turned[:, ~inside] = 0
    return turned


def _add_noise(
    x: np.ndarray, deviation: float, random: np.random.RandomState, are_images: bool
) -> np.ndarray:
    """8-bit images stay 8-bit, and count the deviation in units of 255."""
    is_8_bit = are_images and x.dtype == np.uint8
    noisy = x.astype(x.dtype if is_8_bit or x.dtype.kind == "f" else np.float64, order="C")
    values = noisy.reshape(-1)
    for start in range(0, len(values) if deviation else 0, _BLOCK):
        block = values[start : start + _BLOCK]
        sums = block + random.standard_normal(len(block)) * (deviation * (255 if is_8_bit else 1))
        block[:] = np.rint(sums).clip(0, 255) if is_8_bit else sums
    return noisy
