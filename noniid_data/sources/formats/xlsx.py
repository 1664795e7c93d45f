"""Excel workbooks. Every sheet that holds anything is a part, and is read as a CSV would be."""

import csv
import io
import zipfile
from pathlib import Path
from typing import Any

import openpyxl

from ..names import plain
from ..options import ReadOptions
from ..parts import Part
from .delimited import parse
from .sheet import finish

__all__ = ["finish", "read"]

_DOCUMENTS = ("readme", "about", "licence", "license", "citation")


def read(file: Path, name: str, options: ReadOptions) -> list[Part]:
    """A formula gives the value that was saved with it."""
    try:
        with file.open("rb") as stream:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheets = {sheet.title: _as_csv(sheet) for sheet in book.worksheets}
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"it is no xlsx workbook: {error}") from error
    sheets = {title: text for title, text in sheets.items() if text.strip(',\n "')}
    skipped = [title for title in sheets if plain(title) in _DOCUMENTS and len(sheets) > 1]
    sheets = {title: text for title, text in sheets.items() if title not in skipped}
    if not sheets:
        raise ValueError("it is empty")
    parts = []
    for title, text in sheets.items():
        try:
            parts.append(parse(text, ",", f"{name}/{title}" if len(sheets) > 1 else name, options))
        except ValueError as error:
            raise ValueError(f"in the sheet {title!r}: {error}") from error
    parts[0].notes += [f"skipped, as no rows of data: the sheet {title}" for title in skipped]
    return parts


def _as_csv(sheet: Any) -> str:
    sheet.reset_dimensions()  # some programs record too small a size, which would drop rows
    rows = list(sheet.iter_rows(values_only=True))
    width, text = max(map(len, rows), default=0), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [*row, *[None] * (width - len(row))] for row in rows
    )
    return text.getvalue()
