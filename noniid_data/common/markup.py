"""Tables for terminals and Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence


def printable(text: object) -> str:
    """The text on one line, with nothing that a terminal would obey."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def escaped(text: object) -> str:
    """One line of Markdown that shows `text` as it is."""
    # Entities, not backslashes: those do not stop the Hub's formulas or bare links.
    special = r"[\\`*\[\]<>|&#!~${}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=](?!\d)"
    return re.sub(special, lambda c: f"&#{ord(c[0])};", printable(text).strip())


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table whose cells show their text as it is."""
    lines = [
        list(map(escaped, header)),
        ["---"] * len(header),
        *(map(escaped, row) for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def text_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: to the right if they hold numbers."""
    lines = [list(map(printable, line)) for line in (header, *rows)]
    columns = []
    for cells in zip(*lines, strict=True):
        is_numeric = all(re.fullmatch(r"[-+\d.,%±() ]*", cell) for cell in cells[1:])
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if is_numeric else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def shortened(text: object, limit: int) -> str:
    """One printable line of at most `limit` characters."""
    line = printable(text)
    return line if len(line) <= limit else line[: limit - 1] + "…"
