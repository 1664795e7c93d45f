"""Images between arrays and encoded files."""

import io
import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_PNG_COLOUR_TYPES = {(): 0, (3,): 2, (4,): 6}


def is_images(x: np.ndarray) -> bool:
    """Whether every row is an 8-bit grey, RGB or RGBA image."""
    if x.dtype == object:
        return len(x) > 0 and all(isinstance(row, np.ndarray) and is_images(row[None]) for row in x)
    return x.dtype == np.uint8 and x.ndim >= 3 and x.shape[3:] in _PNG_COLOUR_TYPES


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def encode_pngs(images: np.ndarray) -> list[bytes]:
    """Plain PNG files. On thumbnails Pillow's set-up costs many times the encoding itself."""
    if images.dtype == object:
        return [encode_pngs(image[None])[0] for image in images]
    count, height, width = images.shape[:3]
    header = struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOUR_TYPES[images.shape[3:]], 0, 0, 0)
    start, end = b"\x89PNG\r\n\x1a\n" + _chunk(b"IHDR", header), _chunk(b"IEND", b"")
    lines = np.zeros((count, height, 1 + int(np.prod(images.shape[2:]))), np.uint8)
    lines[:, :, 1:] = images.reshape(lines[:, :, 1:].shape)  # each line starts with filter type 0
    # Stored, not deflated: Parquet compresses a hundred images together, better and faster.
    return [start + _chunk(b"IDAT", zlib.compress(image, 0)) + end for image in lines]


def decode(file: bytes | str) -> np.ndarray:
    """The pixels of an image file, given as its bytes or its path, turned as its EXIF says."""
    from PIL import Image, ImageOps

    with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
        if "exif" in image.info:
            ImageOps.exif_transpose(image, in_place=True)
        return pixels(image)


def pixels(image: Any) -> np.ndarray:
    if image.mode in ("1", "LA"):
        image = image.convert("L")
    elif image.mode not in ("L", "RGB", "RGBA", "I", "I;16", "F"):
        image = image.convert("RGB")
    return np.asarray(image)


def objects(values: Sequence[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def stack(rows: Iterable[np.ndarray]) -> np.ndarray:
    """One array if the rows agree in shape and type, else an array of them."""
    rows = list(rows)
    return np.stack(rows) if len({(row.shape, row.dtype) for row in rows}) == 1 else objects(rows)
