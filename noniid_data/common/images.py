"""Images between arrays and encoded files."""

import io
import math
import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_PNG_COLOUR_TYPES: dict[tuple[int, ...], int] = {(): 0, (3,): 2, (4,): 6}
_PNG_CHANNELS = {colour: channels for channels, colour in _PNG_COLOUR_TYPES.items()}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_START = struct.Struct(
    ">16xIIBB3s4xI4s"
)  # the header's fields, then the next chunk's size and type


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
    start, end = _PNG_SIGNATURE + _chunk(b"IHDR", header), _chunk(b"IEND", b"")
    lines = np.zeros((count, height, 1 + int(np.prod(images.shape[2:]))), np.uint8)
    lines[:, :, 1:] = images.reshape(lines[:, :, 1:].shape)  # each line starts with filter type 0
    # Stored, not deflated: Parquet compresses a hundred images together, better and faster.
    return [start + _chunk(b"IDAT", zlib.compress(image.data, 0)) + end for image in lines]


def decode(content: bytes | None, path: str | None = None, rgb: bool = False) -> np.ndarray:
    """The pixels of an image file, given as its bytes or else its path, turned as its EXIF says."""
    if content and not rgb and (plain := _decode_plain_png(content)) is not None:
        return plain
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(content or b"") if content or not path else path) as image:
            if "exif" in image.info:
                ImageOps.exif_transpose(image, in_place=True)
            return pixels(image.convert("RGB") if rgb and image.mode != "RGB" else image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path or 'in a row'}: {error}") from error


def _decode_plain_png(file: bytes) -> np.ndarray | None:
    """The inverse of `encode_pngs`, or None for a file in any other form."""
    if len(file) < 64 or not file.startswith(_PNG_SIGNATURE):
        return None
    width, height, depth, colour, modes, length, kind = _PNG_START.unpack_from(file)
    channels = _PNG_CHANNELS.get(colour)
    if channels is None or (depth, modes, length, kind) != (8, bytes(3), len(file) - 57, b"IDAT"):
        return None
    line = 1 + width * math.prod(channels)
    if not 0 < height * line < length:  # compressed
        return None
    try:
        raw = zlib.decompressobj().decompress(file[41:-16], length)
    except zlib.error:
        return None
    if len(raw) != height * line or any(raw[::line]):
        return None
    return np.ndarray((height, line - 1), np.uint8, raw, 1, (line, 1)).reshape(
        height, width, *channels
    )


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
    if len({(row.shape, row.dtype) for row in rows}) == 1:
        return np.array(rows)
    return objects([np.array(row) for row in rows])
