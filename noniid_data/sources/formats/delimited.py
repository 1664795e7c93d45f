"""CSV, and other text with a separator between its cells."""

import csv
import io
import re
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..options import ReadOptions
from ..parts import Part
from ..targets import is_number_text
from .sheet import finish, first_data_row, label_position, named_part
from .text import read_text

__all__ = ["finish", "read"]

_SEPARATORS = "\t;|, "  # on a tie the earlier wins: commas and spaces also occur within cells
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 100, 2**19
_THOUSANDS = re.compile(r"(?:^|;)([1-9]\d{0,2}\.\d\d0)(?=;|$)", re.MULTILINE)
_SPACES = re.compile(r'("[^"]*")|^ +| +(?=\r?$)|( ) +', re.MULTILINE)


def read(file: Path, name: str, options: ReadOptions) -> list[Part]:
    """The file's cells as text. `finish` types them."""
    text, encoding = read_text(file)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if re.match(r"\S+( \d+:[-\d.e]+)+ *\n", text):
        raise ValueError("it looks like LIBSVM; end its name in .libsvm")
    separator = _separator(text, is_csv=".csv" in name.lower())
    if separator == " ":
        if any(spaces in f"\n{text}\n" for spaces in ("  ", " \n", "\n ")):
            text = _SPACES.sub(r"\1\2", text)
    elif f'{separator} "' in text[:_SAMPLE_CHARACTERS]:
        text = re.sub(rf'("(?:[^"]|"")*")|(?<=\{separator}) +(?=")', r"\1", text)
    part = parse(text, separator, name, options)
    if separator == ";" and (cell := _THOUSANDS.search(text, 0, _SAMPLE_CHARACTERS)):
        part.notes.append(f"a point is a decimal point, so {cell[1]} is {float(cell[1]):g}")
    if not encoding.startswith("utf"):
        part.notes.append(f"{name} is not UTF-8, and was read as {encoding}")
    return [part]


def parse(text: str, separator: str, name: str, options: ReadOptions) -> Part:
    """The table in the text. Every row that is not empty must have the same number of cells."""
    text = unicodedata.normalize("NFC", text)
    top, ends = _top_rows(text, separator)
    start = first_data_row(top, options)
    width = Counter(map(len, top[start:])).most_common(1)[0][0]

    offset = ends[start - 1] if start else 0
    uneven: list[pyarrow.csv.InvalidRow] = []

    def on_uneven(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f'{separator} \t"'):
            return "skip"
        uneven.append(row)
        return "error"

    names = [str(number) for number in range(width)]
    block = min(2**26, max(2**22, width * 2**13))  # each block costs time for every column
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode())[len(text[:offset].encode()) :],
            pyarrow.csv.ReadOptions(column_names=names, block_size=block),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values='"' in text, invalid_row_handler=on_uneven
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if not uneven:
            raise
        row = uneven[0]
        number = f"\n{text[offset:]}\n".partition(f"\n{row.text}\n")[0].count("\n")
        raise ValueError(
            f"row {number} (counting from 0) has {row.actual_columns} cells between {separator!r}, "
            f"where the others have {width}: {row.text[:80]!r}"
        ) from error
    if '"' in text and text.count("\n", offset, len(text) - 1) >= len(cells):
        header = top[start - 1] if options.has_header else names
        _check_quotes(cells, separator, label_position(header[:width], options))
    return named_part(name, top, start, cells, options)


def _check_quotes(cells: pa.Table, separator: str, label: int | None) -> None:
    """A stray quote at a cell's start swallows the rows below it, and the file still parses."""
    width = cells.num_columns
    labels = set() if label is None else set(cells.column(label).unique().to_pylist())
    for number, column in enumerate(cells.itercolumns()):
        for row in pc.indices_nonzero(pc.match_substring(column, "\n")).to_pylist():
            first, second, *_ = (line.split(separator) for line in column[row].as_py().split("\n"))
            if label is None or label == number:
                is_swallowed = len(first) == width - number and len(second) == width > 1
            elif label > number:
                is_swallowed = len(first) == width - number and first[label - number] in labels
            else:
                is_swallowed = len(second) > number and second[label] in labels
            if is_swallowed:
                raise ValueError(
                    f'a quote (") in row {row} (counting from 0) is not closed there, and takes in '
                    "the rows below it. Quote the cell and double the mark, or pass a DataFrame"
                )


def _sample(text: str) -> str:
    return text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or None]


def _top_rows(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows that hold anything, and where in the text each ends."""
    sample = io.StringIO(_sample(text))
    rows, ends = [], []
    try:
        for row in islice(csv.reader(sample, delimiter=separator, skipinitialspace=True), 2**16):
            cells = [cell.strip() for cell in row]
            if any(cells):
                rows.append(cells[:-1] if separator == " " and not cells[-1] else cells)
                ends.append(sample.tell())
            if len(rows) == _SAMPLE_ROWS:
                break
    except csv.Error:  # a cell past that module's limit of size: the rows before it will do
        rows.append(rows[-1] if rows else [""])
        ends.append(len(text))
    return rows, ends


def _separator(text: str, is_csv: bool) -> str:
    """The one that cuts most rows evenly; of several, one that leaves a cell a number."""
    scores: dict[str, tuple[float, bool]] = {}
    for separator in filter(_sample(text).__contains__, _SEPARATORS):
        rows = _top_rows(text, separator)[0]
        widths = Counter(map(len, rows))
        width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
        # Words have spaces between them too, so those are the last resort.
        is_doubtful = separator == " " and (scores or (is_csv and count < len(rows)))
        if width > 1 and not is_doubtful:
            has_number = separator == "\t" or any(map(is_number_text, rows[-1]))
            scores[separator] = count / len(rows), has_number
    return max(scores, key=scores.__getitem__, default=",")
