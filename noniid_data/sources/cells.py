"""What a column of text holds. Arrow reads the numbers, and a column is judged by itself alone."""

import re
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .targets import MISSING_MARKS

_GLANCE, _LONG = 64, 2000  # a cast that fails is slow, so a long column is tried on a few cells
_DAY = r"\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\w{1,3}[-./](\d\d|\d{4})"
_DATE = rf"^(({_DAY})([ T]\d.*)?|\d\d?:\d\d(:\d\d)?)$"
_NUMBER_LIKE = r"^[-+\x{2212}\x{2013}($€£<> ]*[.,]?\d[\d.,' \x{a0}\x{202f}]*[- %)$€£]*$"
_THOUSANDS = r"^[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)$"
_NUMERIC = re.compile(r"\d|inf|nan")


@cache
def _constant(value: str | tuple[str, ...] | None) -> pa.Scalar | pa.Array:
    """On a wide table, converting these for each column would cost more than the work."""
    return pa.array(value) if isinstance(value, tuple) else pa.scalar(value, pa.string())


def is_text(kind: pa.DataType) -> bool:
    """Whether cells are strings."""
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without spaces around cells, and with empty cells null."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, _constant("")), _constant(None), text)


def _without_gaps(text: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(text)
    is_gap = pc.is_in(pc.ascii_lower(text), _constant(MISSING_MARKS))
    return pc.if_else(is_gap, _constant(None), text)


def _first_word(text: pa.ChunkedArray) -> str | None:
    """The first cell, if it has no digit and is no gap. One word rules out a column of numbers."""
    cell = (text[0].as_py() or "").strip().lower() if len(text) else ""
    return None if cell in MISSING_MARKS or _NUMERIC.search(cell) else cell


def as_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as numbers, if it can be read so in just one way. Codes such as 007 are text."""
    if _first_word(text):
        return None
    numbers = _cast(text, pa.float64())
    if numbers is None:
        text = _without_gaps(text)
        numbers = _cast(text, pa.float64())
    if numbers is None:
        numbers = _cast(pc.replace_substring(text, ",", "."), pa.float64())
        # 1,234 alone could be a fraction or a thousand, and so could either mark in 1,5 and 1.250.
        if numbers is None or _all(text, _THOUSANDS) or not _all(text, r"^[^.]*$"):
            return None
        return numbers
    if numbers.null_count == len(numbers):
        return None
    if (
        np.abs(np.modf(numbers[:_GLANCE].to_numpy())[0]) > 0
    ).any():  # the usual case, and quick to tell
        return numbers
    whole = _cast(text, pa.int64())
    if whole is not None and whole.cast(text.type).equals(text):
        return whole
    return None if pc.all(pc.ascii_is_decimal(text)).as_py() else numbers


def as_booleans(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as booleans, if it spells true and false."""
    if _first_word(text) not in (None, "true", "false"):
        return None
    spelled = _cast(_without_gaps(text), pa.bool_())
    return None if spelled is None or spelled.null_count == len(spelled) else spelled


def holds_dates(values: pa.Array) -> bool:
    """Whether all that is there is dates or times of day."""
    return not _first_word(values) and _all(_without_gaps(values), _DATE)


def stray_cell(text: pa.ChunkedArray) -> int | None:
    """If most cells look like numbers, and they are not codes: the first row that is not one."""
    text = _without_gaps(text)
    looks_numeric = pc.mean(pc.match_substring_regex(text, _NUMBER_LIKE)).as_py() or 0
    if looks_numeric < 0.5 or pc.all(pc.ascii_is_decimal(text)).as_py():
        return None
    is_plain = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    return max(0, pc.index(is_plain, False).as_py())


def _cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        if len(text) > _LONG:
            text[:_GLANCE].cast(kind)
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _all(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())
