"""Where the labels of image files are: in their folders' names, or in a table beside them."""

import re
from collections.abc import Sequence
from pathlib import Path

from .cells import is_text
from .columns import is_file
from .folder import list_folder
from .formats import ADVICE, format_of, read_files
from .image_folder import folder_parts, split_levels
from .image_table import ImageIndex, cut_by_split, is_image, with_images
from .names import matching_column, splits_in, words
from .options import ReadOptions
from .parts import NoRowsError, Part
from .placing import place
from .tabular import label_columns, usual_label

_ANNOTATIONS = (".txt", ".json", ".xml")
_IMAGE_WORDS = {"image", "img", "file", "filename", "photo", "picture"}
_STEM = re.compile(r"\w[\w .-]*")


def picture_parts(
    root: Path, images: Sequence[str], others: Sequence[str], options: ReadOptions
) -> tuple[list[Part], list[str]]:
    """The parts of a folder with images in it, and which of its `others` files were read."""
    index = ImageIndex(root, images)
    tables = _labels_tables(index, others, options)
    if not tables:
        return _from_folders(root, images, options), []
    parts = [part for members in tables.values() for part in members]
    place(parts)
    columns = [index.naming_column(part) or "" for part in parts]
    named = [index.resolve(part, column) for part, column in zip(parts, columns, strict=True)]
    unnamed = sorted(set(images).difference(*named))
    if unnamed:
        raise ValueError(
            f"{len(unnamed):,} images in {root}, such as {unnamed[0]}, have no row in "
            f"{', '.join(tables)}. To read only those that have one, give that file's path"
        )
    if _repeats_folders(parts, named, options):
        return _from_folders(root, images, options), []

    folders = sorted({image.rpartition("/")[0] for image in images})
    has_splits = len(parts) == 1 and all(map(splits_in, folders))
    splits = split_levels(root, folders, has_classes=False)[0] if has_splits else {}
    labelled = []
    for part, column, paths in zip(parts, columns, named, strict=True):
        part.label = part.label or _label_by_position(part, options)
        part = with_images(part, root, paths, column)
        of_rows = [splits[path.rpartition("/")[0]] for path in paths if splits]
        labelled += cut_by_split(part, of_rows) if splits else [part]
    return labelled, list(tables)


def with_named_pictures(folder: Path, parts: list[Part], options: ReadOptions) -> list[Part]:
    """The parts of one file, with the images that they name if those lie in its folder."""
    wanted = options.layout.columns if options.layout else options.feature_columns
    if options.format_1 or (wanted is not None and "image" not in wanted):
        return parts
    if not all(_has_image_names(part, folder) for part in parts):
        return parts
    index = ImageIndex(folder, [name for name in list_folder(folder).files if is_image(name)])
    labelled = []
    for part in parts:
        column = index.naming_column(part)
        if column is None:
            part.notes.append(f"the images that {part.name} names are not in its folder")
            return parts
        part.label = part.label or _label_by_position(part, options)
        labelled.append(with_images(part, folder, index.resolve(part, column), column))
    return labelled


def _has_image_names(part: Part, folder: Path) -> bool:
    """Whether the first row names an image: with its suffix, or else one that lies near."""
    if part.table is None or not len(part) or any(map(is_file, part.table.schema.types)):
        return False
    for name, column in zip(part.table.column_names, part.table.columns, strict=True):
        cell = column[0].as_py() if is_text(column.type) else None
        if cell and is_image(cell):
            return True
        if cell and _IMAGE_WORDS.intersection(words(name)) and _STEM.fullmatch(cell):
            near = (path for depth in range(3) for path in folder.glob("*/" * depth + f"{cell}.*"))
            if any(is_image(path.name) for path in near):
                return True
    return False


def _label_by_position(part: Part, options: ReadOptions) -> str | None:
    """Settled before the images add a column."""
    return label_columns(part, options)[0] if isinstance(options.label, int) else None


def _labels_tables(
    index: ImageIndex, others: Sequence[str], options: ReadOptions
) -> dict[str, list[Part]]:
    """The tables that name the images. Any other file must be a note, or an annotation."""
    tables = {}
    for name in others:
        file, parts = index.root / name, []
        is_annotation = name.lower().endswith(_ANNOTATIONS)
        if not format_of(name) and not is_annotation:
            raise ValueError(f"cannot read {file}, which lies among images. {ADVICE}")
        if is_annotation and "/" in name:
            continue
        try:
            parts = read_files({name: file}, options)
        except ValueError as error:
            if not is_annotation and not isinstance(error.__cause__, NoRowsError):
                raise
        if parts and all(map(index.naming_column, parts)):
            tables[name] = parts
        elif any(part.arrays or _has_label(part, options) for part in parts):
            raise ValueError(
                f"{index.root} holds both images and {name}, whose rows name none of them. Give "
                "the path of the one that is your data, or move the other away"
            )
    return tables


def _has_label(part: Part, options: ReadOptions) -> bool:
    names = options.label_names or [usual_label(part.table) or ""]
    return options.has_header and bool(matching_column(names[0], part.table.column_names))


def _repeats_folders(
    parts: Sequence[Part], named: Sequence[Sequence[str]], options: ReadOptions
) -> bool:
    """Whether the table's labels are just the names of the folders, and nothing more is asked."""
    if options.label is not None or options.grouping or options.feature_columns:
        return False
    pairs = set()
    for part, images in zip(parts, named, strict=True):
        label = usual_label(part.table)
        if label is None:
            return False
        folders = (image.rpartition("/")[0].rpartition("/")[2] for image in images)
        pairs |= set(zip(folders, map(str, part.table[label].to_pylist()), strict=True))
    return len(pairs) > 1 and all(folder == label for folder, label in pairs)


def _from_folders(root: Path, images: Sequence[str], options: ReadOptions) -> list[Part]:
    if options.label_names not in ((), ["label"]) or options.feature_columns not in (
        None,
        ["image"],
    ):
        raise ValueError(f"{root} is no table, so it has no columns to name")
    parts = folder_parts(root, images, options)
    if options.task is None:
        classes = {name for part in parts for name in part.table["label"].unique().to_pylist()}
        if len(classes) == 1:
            raise ValueError(
                f"all images in {root} would have the one class {classes.pop()!r}. Put them in a "
                "subfolder for each class or beside a table of labels, or say task='unlabelled'"
            )
    return parts
