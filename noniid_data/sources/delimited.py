"""A Source from CSV or TSV files."""

import io
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import charset_normalizer
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..common.checks import known_name, plain_name
from .source import Source
from .table import TableRows
from .tabular import USUAL_LABELS, from_tables

MAX_BYTES = 2**31
_HEADER_WITHIN = 50
_NO_NUMBER = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "?", "-"])
_NUMBER = r"(?i)^[-+]?((0|[1-9]\d*)(\.\d*)?(e[-+]?\d+)?|\.\d+(e[-+]?\d+)?|inf|infinity)$"
_COMMA_DECIMAL = r"(?i)^[-+]?\d+(,\d+)?(e[-+]?\d+)?$"
_DIGITS_OR_DATE = r"^(\d+|\d\d?\.\d\d?\.\d{2,4})$"
_NUMBER_LIKE = r"^[-+($€£ ]*\d[\d.,' \x{a0}\x{202f}]*[ %)$€£]*$"


class DelimitedRows(TableRows):
    def column(self, name: str) -> np.ndarray:
        values = super().column(name)
        _check_spellings(name, set(values.tolist()))
        return values


def read_delimited(
    name: str,
    files: dict[str, list[Path]],
    label: str | None,
    feature_columns: Sequence[str] | None,
) -> Source:
    wanted = [label] if label else USUAL_LABELS
    parts = {split: [_cells(file, wanted) for file in part] for split, part in files.items()}
    texts = [table for part in parts.values() for table in part]
    if len({tuple(table.column_names) for table in texts}) > 1:
        raise ValueError(f"the files beside {files['train'][0]} differ in their header rows")
    # All splits are typed together, so that a column has one type.
    typed, flaws = _typed(pa.concat_tables(texts), set(map(plain_name, wanted)))
    tables = {}
    for split, part in parts.items():
        rows = sum(map(len, part))
        tables[split], typed = typed.slice(0, rows), typed.slice(rows)
    source = from_tables(name, tables, label, feature_columns, flaws, DelimitedRows)
    _check_spellings(source.label, source.classes.values())
    return source


def _typed(table: pa.Table, labels: set[str]) -> tuple[pa.Table, dict[str, str]]:
    """The table with its numbers read, and why each column that is only partly numbers is not."""
    texts = [
        text
        if plain_name(name) in labels
        else pc.if_else(pc.is_in(pc.ascii_lower(text), _NO_NUMBER), None, text)
        for name, text in zip(table.column_names, table.columns, strict=True)
    ]
    distinct = list(map(pc.unique, texts))
    has_decimal_commas = any(map(_is_comma_decimal, distinct))
    columns, flaws = [], {}
    for name, original, text, values in zip(
        table.column_names, table.columns, texts, distinct, strict=True
    ):
        numbers = _numbers(text, values, has_decimal_commas)
        columns.append(original if numbers is None else numbers)
        if numbers is None and (flaw := _flaw(name, text)):
            flaws[name] = flaw
    return pa.table(columns, names=table.column_names), flaws


def _cells(file: Path, labels: Sequence[str]) -> pa.Table:
    """The text below the header: the first row that names the label. Empty cells are null."""
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file} is past the limit of 2 GB for text; save it as Parquet")
    text = charset_normalizer.from_path(file, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise ValueError(f"{file} is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8")
    plain = unicodedata.normalize("NFC", str(text)).replace("\r\n", "\n").replace("\r", "\n")
    try:
        with duckdb.connect() as reader:
            raw = reader.read_csv(
                io.BytesIO(plain.encode()),
                header=False,
                all_varchar=True,
                null_padding=True,
                parallel=False,
            ).to_arrow_table()
    except duckdb.Error as error:
        raise ValueError(
            f"cannot read {file}: {str(error).split('Possible')[0].strip()}"
        ) from error
    columns = [pc.utf8_trim_whitespace(column) for column in raw.columns]
    columns = [pc.if_else(pc.equal(column, ""), None, column) for column in columns]
    filled = sum(column.is_valid().to_numpy().astype(np.int32) for column in columns)
    table = pa.table(columns, names=raw.column_names).filter(filled > 0)
    top = [
        [cell or "" for cell in row.values()] for row in table.slice(0, _HEADER_WITHIN).to_pylist()
    ]
    if len(top) < 2:
        raise ValueError(f"{file} needs a header row and rows of data")
    keys = set(map(plain_name, labels))
    header = next((n for n, row in enumerate(top) if keys & set(map(plain_name, row))), None)
    if header is None:
        widest = max(top, key=lambda row: sum(map(bool, row)))
        if len(labels) == 1:
            known_name("column", labels[0], filter(None, widest))
        raise ValueError(
            f"say which column is the label, with label= or --label: {', '.join(widest[:50])}"
        )
    return _named(file, table.slice(header + 1), top[header])


def _named(file: Path, body: pa.Table, header: list[str]) -> pa.Table:
    columns, names = [], []
    for number, (name, column) in enumerate(zip(header, body.columns, strict=True)):
        if name:
            columns.append(column)
            names.append(name)
        elif number and column.null_count < len(column):  # a nameless first one is an index
            row = pc.index(column.is_valid(), True).as_py()
            raise ValueError(
                f"{file}: row {row} (counting from 0) has {column[row].as_py()!r} in column "
                f"{number + 1}, which has no name in the header"
            )
    return pa.table(columns, names=names)


def _all(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def _is_comma_decimal(values: pa.Array) -> bool:
    """1,234 alone could be either a fraction or a thousand."""
    return _all(values, _COMMA_DECIMAL) and not _all(values, rf"{_grouped(',')}|^[-+]?\d+$")


def _grouped(mark: str) -> str:
    return rf"^-?([1-9]\d{{0,2}}([{mark}]\d{{3}})*|0)$"


def _numbers(
    text: pa.ChunkedArray, values: pa.Array, has_decimal_commas: bool
) -> pa.ChunkedArray | None:
    """The column as numbers, if it can be read so in just one way. Codes such as 007 are text."""
    if _all(values, r"^(0|-?[1-9]\d{0,17})$"):
        return text.cast(pa.int64())
    if has_decimal_commas and _all(values, _grouped(".")):
        return pc.replace_substring(text, ".", "").cast(pa.int64())
    if _all(values, _NUMBER) and not _all(values, r"^\d+$"):
        return text.cast(pa.float64())
    if _is_comma_decimal(values):
        return pc.replace_substring(text, ",", ".").cast(pa.float64())
    return None


def _check_spellings(column: str, values: Iterable[object]) -> None:
    """In a typed file, Lyon and LYON are more likely one value than two. Single letters are not."""
    seen: dict[str, str] = {}
    for value in sorted(value for value in values if isinstance(value, str) and len(value) > 1):
        first = seen.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)
        if first != value:
            raise ValueError(
                f"column {column!r} has both {first!r} and {value!r}: spell a value one way, or "
                "pass a DataFrame if they are meant to differ"
            )


def _flaw(name: str, text: pa.ChunkedArray) -> str | None:
    """Why a column that mostly looks like numbers could not be read as them."""
    if (
        _all(text, _DIGITS_OR_DATE)
        or (pc.mean(pc.match_substring_regex(text, _NUMBER_LIKE)).as_py() or 0) < 0.5
    ):
        return None
    row = max(0, pc.index(pc.match_substring_regex(text, _NUMBER), False).as_py())
    return (
        f"column {name!r} looks numeric, but {text[row].as_py()!r} in row {row} (counting from 0) "
        "is not a plain number. Fix it, or name the features with feature_columns="
    )
