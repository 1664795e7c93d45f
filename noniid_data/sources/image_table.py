"""A table that names image files, as a labels CSV beside its images does."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa

from .cells import is_text
from .columns import IMAGE, files, hf_features, with_hf_features
from .names import splits_in
from .parts import Part

SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".jpe", ".png", ".ppm", ".pgm", ".pbm", ".bmp", ".tif", ".tiff"),
    *(".webp", ".gif", ".avif", ".jp2"),
)
_GLANCE = 20


def is_image(name: str) -> bool:
    """Whether a file's suffix is an image's."""
    return name.lower().endswith(SUFFIXES)


class ImageIndex:
    """Finds an image from its path, the end of its path, or its name without the suffix."""

    def __init__(self, root: Path, images: Sequence[str]) -> None:
        self.root, self._by_name = root, dict[str, list[str]]()
        for image in images:
            name = image.rpartition("/")[2]
            for key in (name, name.rpartition(".")[0]):
                self._by_name.setdefault(key, []).append(image)

    def candidates(self, cell: object, part: Part) -> list[str]:
        """The images that a cell of the part could mean, from the best kind of match."""
        if cell is None:
            return []
        path = PurePosixPath(str(cell).replace("\\", "/"))
        found = self._by_name.get(path.name, [])
        beside = PurePosixPath(part.name).parent / path
        preferences: list[Callable[[str], bool]] = [
            lambda image: image == str(beside),
            lambda image: f"/{image}".endswith(f"/{path}") or f"/{path}".endswith(f"/{image}"),
            lambda image: part.split in splits_in(image.rpartition("/")[0]),
            lambda image: image.startswith(part.name.rpartition("/")[0] + "/"),
        ]
        for is_preferred in preferences:
            if len(found) > 1:
                found = list(filter(is_preferred, found)) or found
        return found

    def naming_column(self, part: Part) -> str | None:
        """The column whose cells name images, if any. Numbers count only if none repeats."""
        if part.table is None:
            return None
        for name, column in zip(part.table.column_names, part.table.columns, strict=True):
            is_key = pa.types.is_integer(column.type) and len(column.unique()) == len(column)
            cells = column[:_GLANCE].to_pylist() if is_text(column.type) or is_key else []
            if 2 * sum(bool(self.candidates(cell, part)) for cell in cells) > len(cells):
                return name
        return None

    def resolve(self, part: Part, column: str) -> list[str]:
        """Each row's image."""
        images = []
        for row, cell in enumerate(part.table[column].to_pylist()):
            found = self.candidates(cell, part)
            if len(found) != 1:
                fault = f"could be {found[0]} or {found[1]}" if found else f"is not in {self.root}"
                raise ValueError(
                    f"{part.name} names {cell!r} in row {row} (counting from 0), which {fault}"
                )
            images.append(found[0])
        return images


def with_images(part: Part, root: Path, images: Sequence[str], column: str) -> Part:
    """The part with a last column `image`, or with the images in place of one so named."""
    paths = files(None, [os.path.abspath(os.path.join(root, image)) for image in images])
    table = part.table.drop_columns("image") if column == "image" else part.table
    if "image" in table.column_names:
        raise ValueError(f"rename the column 'image' of {part.name}: its images need that name")
    kinds = hf_features(table.schema) | {"image": IMAGE}
    return replace(part, table=with_hf_features(table.append_column("image", paths), kinds))


def cut_by_split(part: Part, splits: Sequence[str]) -> list[Part]:
    """One table for images of several splits, as a part for each."""
    of_row = np.array(splits)
    return [
        replace(part, table=part.table.filter(of_row == split), split=split, notes=[])
        for split in dict.fromkeys(splits)
    ]
