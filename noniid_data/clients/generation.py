"""A source's partition for a recipe: generated, checked against the pins, and remembered."""

import hashlib
import json
from collections import OrderedDict
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from ..partitions.joining import join
from ..partitions.partition import Partition
from ..partitions.partitioning import Data, apply_recipe
from ..partitions.pins import check_pins
from ..partitions.recipe import Recipe
from ..schemes.projection import MAX_FEATURES
from ..skew.sampling import Sample, draw_sample
from ..sources.cache import cache_folder
from ..sources.names import is_subject, matching_column
from ..sources.reading import Reading
from ..sources.source import Rows, Source
from .federation import Federation
from .shifts import as_seen

_REMEMBERED = 8
_recent: OrderedDict[Path, Partition] = OrderedDict()


class GeneratedFederation(Federation):
    """The clients of a source that is at hand."""

    def __init__(self, source: Source, recipe: Recipe) -> None:
        made = partition_of(source, recipe).of_source(partial(getattr, source, "digest"))
        super().__init__(
            Reading.of(source), source.classes, source.in_catalogue, made.splits, made.recipe
        )
        self._source, self._partition = source, made

    @property
    def partition(self) -> Partition:
        return self._partition

    def _share(self, client: int, split: str) -> tuple[Rows, np.ndarray]:
        indices = self._partition.indices(client, split)
        rows = self._source.splits[self._recipe.source_split(split)].take(indices)
        return as_seen(rows, self._partition, self._recipe, client, split), indices

    def _rows_at(self, indices: np.ndarray, split: str = "train") -> Rows:
        if self._recipe.shifts_features or self._recipe.changes_labels:
            return super()._rows_at(indices, split)
        return self._source.splits[self._recipe.source_split(split)].take(indices)

    def _sample(self) -> Sample | None:
        if self._recipe.shifts_features:
            return super()._sample()
        return draw_sample(self._partition, self._source.splits["train"].take, self._source.sampled)


def generate(source: Source, recipe: Recipe) -> Partition:
    """Deal the source's rows afresh."""
    data = Data(source.task, source.labels, partial(_finite_features, source), source.column)
    return _pinned(source, apply_recipe(recipe, data))


def _finite_features(source: Source, split: str) -> np.ndarray:
    """A table can name the column that holds a NaN, and large images need not all be decoded."""
    rows = source.splits[split]
    if len(rows) and rows.layout.images and rows.item(0).size > MAX_FEATURES:
        raise ValueError(
            f"images of shape {rows.item(0).shape} are past the limit of {MAX_FEATURES:,} values "
            "for a scheme that reads features"
        )
    x = rows.x
    if x.dtype.kind == "f" and x.shape[1:] == (len(source.feature_names),):
        gaps = np.argwhere(~np.isfinite(x))
        if len(gaps):
            row, column = gaps[0]
            raise ValueError(
                f"this scheme needs finite features: column {source.feature_names[column]!r} is "
                f"missing, NaN or infinite in row {row} (counting from 0)"
            )
    return x


def _check_subjects(source: Source, recipe: Recipe) -> None:
    """A hold-out of single rows would test a model on subjects that it was trained on."""
    if not recipe.holds_out or recipe.keep_together is not None or source.in_catalogue:
        return
    rows = source.splits["train"]
    by = [name for name, option in recipe.grouping_columns.items() if option != "stratify"]
    for name in filter(is_subject, [*rows.column_names, *rows.extra]):
        if matching_column(name, by) or (name in rows.layout.columns and rows.layout.images):
            continue
        values = [str(value) for value in rows.column(name).tolist() if value == value]
        values = [value for value in values if value not in ("None", "")]
        if len(set(values)) < len(values):
            raise ValueError(
                f"column {name!r} has {len(set(values)):,} values in {len(values):,} rows, so a "
                "hold-out would put one subject in two splits. Say "
                f"keep_together={name!r} (--keep-together), or keep_together=False if rows are "
                "independent"
            )


def _pinned(source: Source, made: Partition) -> Partition:
    if source.in_catalogue:
        check_pins(source.name, source.known_digest, made.recipe, made.fingerprint)
    return made


def partition_of(source: Source, recipe: Recipe) -> Partition:
    """The recipe's partition. It is remembered for catalogue datasets; users' files can change."""
    saved = recipe.given.partition if recipe.given else None
    if saved is not None:
        if saved.source_digest not in (None, source.digest):
            raise ValueError(
                f"this is a partition of other data: its source has digest {saved.source_digest}, "
                f"and {source.name} has {source.digest}. A table must be read with the same label "
                "and feature_columns"
            )
        return join(saved, source.labels)
    _check_subjects(source, recipe)
    if not source.in_catalogue or recipe.given:
        return generate(source, recipe)
    key = f"{source.known_digest} {json.dumps(recipe.to_dict())}"
    path = cache_folder() / "partitions" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    # Only a scheme that reads the features is slower to run than to read back.
    is_slow = recipe.declaration.needs == "features" and not recipe.stratify
    made = _recent.pop(path, None) or (
        _saved(source, recipe, path) if is_slow else generate(source, recipe)
    )
    _recent[path] = made
    if len(_recent) > _REMEMBERED:
        _recent.popitem(last=False)
    return made


def _saved(source: Source, recipe: Recipe, path: Path) -> Partition:
    try:
        made = Partition.load(path)
    except (FileNotFoundError, ValueError):
        made = generate(source, recipe)
        with suppress(OSError):  # a warm cache may be shared read-only
            made.save(path)
    return _pinned(source, made)
