"""Image files in a subfolder per class, in the order of torchvision's ImageFolder."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from .columns import files
from .source import Source
from .tabular import from_tables

SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp", ".gif")


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def list_images(folder: Path) -> tuple[list[str], list[str]]:
    """Each image's path, and the name of the subfolder that it is under."""
    paths: list[str] = []
    labels: list[str] = []
    for name in sorted(filter(is_visible, os.listdir(folder))):
        if name.lower().endswith(SUFFIXES) and (folder / name).is_file():
            raise ValueError(f"{folder / name} has no label: put it in its class's subfolder")
        found = []
        for parent, children, names in os.walk(folder.absolute() / name, followlinks=True):
            children[:] = filter(is_visible, children)
            found += [(parent, n) for n in names if is_visible(n) and n.lower().endswith(SUFFIXES)]
        paths += [os.path.join(*parts) for parts in sorted(found)]
        labels += [name] * len(found)
    if not paths:
        raise ValueError(f"{folder} has no Parquet or CSV files, and no subfolders of images")
    return paths, labels


def from_image_files(name: str, pairs: Mapping[str, tuple[Sequence[Any], Any]]) -> Source:
    metadata = {"huggingface": '{"info": {"features": {"image": {"_type": "Image"}}}}'}
    tables = {
        split: pa.table(
            {"image": files(None, [os.path.abspath(path) for path in paths]), "label": labels},
            metadata=metadata,
        )
        for split, (paths, labels) in pairs.items()
    }
    return from_tables(name, tables, None, None)
