"""Users' files and folders. They are read afresh on every call, so an edit is always seen."""

from dataclasses import replace
from pathlib import Path

from .arrays import from_arrays
from .folder import list_folder
from .formats import ADVICE, name_of, read_files
from .image_table import is_image
from .options import ReadOptions
from .parts import Part
from .pictures import picture_parts, with_named_pictures
from .placing import in_numeric_order, place
from .reading import listed
from .source import Source
from .tabular import from_tables


def read_path(path: Path, options: ReadOptions) -> Source:
    """The source in a file, or in all the files under a folder."""
    parts, notes = _folder(path, options) if path.is_dir() else (_file(path, options), [])
    tables = [part for part in parts if part.arrays is None]
    if tables and len(tables) < len(parts):
        other = next(part for part in parts if part.arrays)
        raise ValueError(f"cannot join {tables[0].name}, a table, with the arrays in {other.name}")
    source = (from_tables if tables else from_arrays)(name_of(path), parts, options)
    return replace(source, notes=notes + source.notes)


def _file(file: Path, options: ReadOptions) -> list[Part]:
    parts = read_files({file.name: file}, options)
    # The file's own name says nothing of splits, as it is all there is; its sheets' names do.
    sheets = [replace(part, name=part.name.partition("/")[2] or "-") for part in parts]
    place(sheets)
    for part, sheet in zip(parts, sheets, strict=True):
        part.split, part.client = sheet.split, sheet.client
    return with_named_pictures(file.parent, parts, options)


def _folder(root: Path, options: ReadOptions) -> tuple[list[Part], list[str]]:
    listing = list_folder(root)
    images = [name for name in listing.files if is_image(name)]
    others = sorted((name for name in listing.files if not is_image(name)), key=in_numeric_order)
    if not listing.files:
        raise ValueError(f"{root} holds no data. {ADVICE}")
    if images:
        parts, read = picture_parts(root, images, others, options)
        notes = [f"read {len(images):,} images" + (f", and {listed(read)}" if read else "")]
        listing.skipped += [name for name in others if name not in read]
    else:
        parts = read_files({name: root / name for name in others}, options)
        place(parts)
        notes = [f"read {listed(others)}"]
    if listing.skipped:
        notes.append(f"skipped, as no rows of data: {listed(listing.skipped)}")
    return parts, notes
