"""Images between arrays and encoded files."""

import io
import math
import os
import struct
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import numpy as np

_PNG_COLOUR_TYPES: dict[tuple[int, ...], int] = {(): 0, (3,): 2, (4,): 6}
_PNG_CHANNELS = {colour: channels for channels, colour in _PNG_COLOUR_TYPES.items()}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# The header's fields, then the next chunk's size and type.
_PNG_START = struct.Struct(">16xIIBB3s4xI4s")
_PNG_MODES = {b"\x08\x00": "L", b"\x08\x02": "RGB", b"\x08\x06": "RGBA"}  # by depth and colour type
_DEEP_MODES = ("I;16", "I", "F")
_THREADED_BYTES = 2**17  # a smaller image takes more time in Python than in its codec
_BYTES_AHEAD = 2**27


def is_images(x: np.ndarray) -> bool:
    """Whether every row is an 8-bit grey, RGB or RGBA image."""
    if x.dtype == object:
        arrays = (isinstance(row, np.ndarray) and row.dtype != object for row in x)
        return len(x) > 0 and all(arrays) and all(is_images(row[None]) for row in x)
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


@contextmanager
def opened(content: bytes | None, path: str | None) -> Iterator[Any]:
    """An image file, given as its bytes or else its path. Any fault in it is a ValueError."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(content or b"") if content or not path else path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path or 'in a row'}: {error}") from error


def decode(
    content: bytes | None, path: str | None = None, rgb: bool = False, whole: bool = True
) -> np.ndarray:
    """The pixels of an image file, turned as its EXIF says. `whole` refuses to lose any of them."""
    plain = _decode_plain_png(content) if content else None
    if plain is not None and (not rgb or plain.shape[2:] == (3,)):
        return plain
    from PIL import ImageOps

    with opened(content, path) as image:
        if whole and image.format == "TIFF" and image.n_frames > 1:
            raise OSError(f"it is a stack of {image.n_frames} pages; give volumes as arrays")
        if "exif" in image.info:
            ImageOps.exif_transpose(image, in_place=True)
        if whole and rgb and _decoded_mode(image.mode) in _DEEP_MODES:
            raise OSError(f"it has mode {image.mode} among RGB images; save all in one bit depth")
        return pixels(image.convert("RGB") if rgb and image.mode != "RGB" else image)


def decode_each(
    files: Iterator[tuple[bytes | None, str | None]], rgb: bool, whole: bool
) -> Iterator[np.ndarray]:
    """`decode` for each file's bytes and path. Large images are decoded a few at a time."""
    from concurrent.futures import ThreadPoolExecutor

    def one(file: tuple[bytes | None, str | None]) -> np.ndarray:
        return decode(*file, rgb, whole)

    for image in map(one, files):
        yield image
        if image.nbytes >= _THREADED_BYTES:
            break
    else:
        return
    threads = max(1, min(os.cpu_count() or 1, _BYTES_AHEAD // image.nbytes))
    with ThreadPoolExecutor(threads) as pool:
        ahead = deque(pool.submit(one, file) for file in islice(files, threads))
        while ahead:
            image = ahead.popleft().result()
            ahead.extend(pool.submit(one, file) for file in islice(files, 1))
            yield image


def mode_of(content: bytes | None, path: str | None) -> str:
    """The mode in which `decode` gives the file, read from its header alone."""
    start = content[:26] if content else b""
    if path and not content and path.lower().endswith(".png"):
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            start = file.read(26)
    if start.startswith(_PNG_SIGNATURE) and start[24:] in _PNG_MODES:  # ten times Pillow's speed
        return _PNG_MODES[start[24:]]
    with opened(content, path) as image:
        return _decoded_mode(image.mode)


def _decoded_mode(mode: str) -> str:
    if mode.startswith("I;16"):
        return "I;16"
    if mode in ("1", "LA"):
        return "L"
    return mode if mode in ("L", "RGBA", *_DEEP_MODES) else "RGB"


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
    """A PIL image as an array: grey, RGB or RGBA, with 16-bit and float images kept as deep."""
    mode = _decoded_mode(image.mode)
    if mode == "I;16":
        return np.asarray(image).astype(np.uint16, copy=False)  # which may be big-endian
    return np.asarray(image if image.mode == mode else image.convert(mode))


def objects(values: Sequence[Any]) -> np.ndarray:
    """A flat array of the values, whatever they are."""
    return np.fromiter(values, object, len(values))


def stack(rows: Iterable[np.ndarray]) -> np.ndarray:
    """One array if the rows agree in shape and type, else an array of them."""
    rows = list(rows)
    if len({(row.shape, row.dtype) for row in rows}) == 1:
        return np.array(rows)
    return objects([np.array(row) for row in rows])
