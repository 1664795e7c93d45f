"""Per-client feature shifts. Client k of N gets k / (N - 1) of the recipe's amount."""

import math

import numpy as np

from ..common.images import objects
from ..partitions.recipe import Recipe
from ..schemes.rows import stream
from ..sources.source import Rows

_BLOCK = 2**20


def shifted(rows: Rows, recipe: Recipe, client: int, split: str) -> Rows:
    if not (recipe.noise or recipe.rotation) or not len(rows):
        return rows
    assert recipe.num_clients is not None
    strength = client / max(1, recipe.num_clients - 1)
    random = stream(recipe.seed, split, 1 + client)

    def shift(x: np.ndarray) -> np.ndarray:
        if x.dtype.kind not in "biuf":
            raise ValueError("noise and rotation need features that are images or numbers")
        if recipe.rotation:
            x = _rotate(x, strength * recipe.rotation)
        return _add_noise(x, strength * recipe.noise, random) if recipe.noise else x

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


def _add_noise(x: np.ndarray, deviation: float, random: np.random.RandomState) -> np.ndarray:
    """8-bit images stay 8-bit, and count the deviation in units of 255."""
    is_8_bit = x.dtype == np.uint8 and x.ndim >= 3
    noisy = x.astype(x.dtype if is_8_bit or x.dtype.kind == "f" else np.float64, order="C")
    values = noisy.reshape(-1)
    for start in range(0, len(values) if deviation else 0, _BLOCK):
        block = values[start : start + _BLOCK]
        sums = block + random.standard_normal(len(block)) * (deviation * (255 if is_8_bit else 1))
        block[:] = np.rint(sums).clip(0, 255) if is_8_bit else sums
    return noisy
