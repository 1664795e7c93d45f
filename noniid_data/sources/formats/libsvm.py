"""LIBSVM's sparse text, as dense arrays."""

import io
from collections.abc import Sequence
from pathlib import Path

from sklearn.datasets import load_svmlight_file

from ..options import ReadOptions
from ..parts import Part
from .text import read_text

MAX_VALUES = 2**29


def read(file: Path, name: str, options: ReadOptions) -> list[Part]:
    """The file's rows, still sparse."""
    content, is_multilabel = read_text(file)[0].encode(), options.task == "multilabel"
    x, y = load_svmlight_file(io.BytesIO(content), zero_based=True, multilabel=is_multilabel)
    if is_multilabel:
        y = [[int(label) for label in row] for row in y]
    return [Part(name, arrays=(x, y))]


def finish(parts: Sequence[Part], options: ReadOptions) -> None:
    """Give all parts the same columns. They count from 1, unless some file has a feature 0."""
    pairs = [part.arrays for part in parts if part.arrays]
    rows, width = sum(x.shape[0] for x, _ in pairs), max(x.shape[1] for x, _ in pairs)
    if rows * width > MAX_VALUES:
        raise ValueError(
            f"{parts[0].name} has {rows:,} rows of {width:,} features, which is past the limit "
            f"of {MAX_VALUES:,} values; partition(labels, ...) needs no features"
        )
    first = 0 if any((x.indices == 0).any() for x, _ in pairs) else 1
    for part, (x, y) in zip(parts, pairs, strict=True):
        x.resize(x.shape[0], width)
        part.arrays = x[:, first:].toarray(), y
