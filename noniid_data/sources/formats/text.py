"""A text file's content, whether or not it is gzipped."""

import gzip
import zlib
from functools import partial
from itertools import islice
from pathlib import Path

from bs4.dammit import UnicodeDammit

from ..parts import NoRowsError

MAX_BYTES = 2**31
_BLOCK = 2**26


def read_text(file: Path) -> tuple[str, str]:
    """The text, and its encoding: that of its byte-order mark, else UTF-8, else Windows-1252."""
    too_large = "it is past the limit of 2 GB for text; save it as Parquet"
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(too_large)
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            blocks = iter(partial(stream.read, _BLOCK), b"")
            content = b"".join(islice(blocks, MAX_BYTES // _BLOCK + 1))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(error) from error
    if len(content) > MAX_BYTES:
        raise ValueError(too_large)
    if len(content) <= 3:
        raise NoRowsError("it is empty")
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"])
    if not decoded.unicode_markup or "\0" in decoded.unicode_markup:
        raise ValueError("it is not text; save it as UTF-8")
    return decoded.unicode_markup, str(decoded.original_encoding)
