"""Media without metadata or file names, and with the same pixels."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..common.images import decode, encode_pngs, opened
from ..sources.columns import is_file

_ROWS_AT_ONCE = 32
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_JFIF, _ADOBE, _LAST_APPLICATION, _COMMENT = 0xE0, 0xEE, 0xEF, 0xFE
_SCAN, _END = 0xDA, 0xD9
_ORIENTATION = 0x0112


def holds_files(kind: pa.DataType) -> bool:
    """Whether there are files in cells of this type, at any depth."""
    return is_file(kind) or any(holds_files(kind.field(k).type) for k in range(kind.num_fields))


def stripped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column with every file in it embedded and nameless, and every image bare."""
    if not holds_files(column.type):
        return column
    chunks = []
    for start in range(0, len(column), _ROWS_AT_ONCE):
        cells = column.slice(start, _ROWS_AT_ONCE).to_pylist()
        chunks.append(pa.array([_stripped_cell(cell) for cell in cells], column.type))
    return pa.chunked_array(chunks, column.type)


def _stripped_cell(cell: Any) -> Any:
    if isinstance(cell, list | tuple):
        return type(cell)(map(_stripped_cell, cell))
    if not isinstance(cell, dict):
        return cell
    if cell.keys() != {"bytes", "path"}:
        return {key: _stripped_cell(value) for key, value in cell.items()}
    content = cell["bytes"]
    if content is None and cell["path"]:
        content = Path(cell["path"]).read_bytes()
    return {"bytes": content and _bare(content, cell["path"]), "path": None}


def _bare(content: bytes, path: str | None) -> bytes:
    from PIL import Image, UnidentifiedImageError

    try:
        with opened(content, path) as image:
            is_jpeg = image.format in ("JPEG", "MPO")
            is_upright = "exif" not in image.info or image.getexif().get(_ORIENTATION, 1) == 1
    except ValueError as error:
        if isinstance(error.__cause__, UnidentifiedImageError):
            return content  # a sound, say
        raise
    if is_jpeg and is_upright:  # as a PNG, a photograph would take many times the space
        return _bare_jpeg(content)
    values = decode(content, path)
    if values.dtype == np.uint8:
        return encode_pngs(values[None])[0]
    file = io.BytesIO()
    Image.fromarray(values).save(file, "PNG" if values.dtype == np.uint16 else "TIFF")
    return file.getvalue()


def _bare_jpeg(content: bytes) -> bytes:
    """The same compressed image, without comments, application data or what follows its end."""
    kept, position, is_after_scan = [content[:2]], 2, False
    while match := _MARKER.search(content, position):
        start, code = match.start(), match[0][1]
        if is_after_scan:
            kept.append(content[position:start])
        if code == _END:
            break
        position = start + 2 + int.from_bytes(content[start + 2 : start + 4], "big")
        segment, is_after_scan = content[start:position], code == _SCAN
        # These two say which colour space it is in. A JFIF header may also hold a thumbnail.
        if code == _JFIF and segment[4:9] == b"JFIF\0":
            kept.append(b"\xff\xe0\x00\x10" + segment[4:16] + bytes(2))
        elif code == _ADOBE and segment[4:9] == b"Adobe":
            kept.append(b"\xff\xee\x00\x0e" + segment[4:16])
        elif not (_JFIF <= code <= _LAST_APPLICATION or code == _COMMENT):
            kept.append(segment)
    return b"".join([*kept, b"\xff\xd9"])
