"""The schemes that are used when none is named."""

import sys
from collections.abc import Collection, Sequence

import numpy as np

from ..partitions.recipe import Recipe
from ..schemes import PAPER_SCHEMES, SCHEMES
from ..schemes.projection import MAX_FEATURES
from ..sources.source import Source

_MAX_DECODED_BYTES = 2**32
_GLANCE = 16


def default_schemes(options: Collection[str] = ()) -> tuple[str, ...]:
    """The paper's six; or, if `options` name clients that the data has, the scheme for those."""
    own = [
        name
        for name, scheme in SCHEMES.items()
        if scheme.needs == "clients" and scheme.parameters.keys() & set(options)
    ]
    return tuple(own) or PAPER_SCHEMES


def feasible(source: Source, recipes: Sequence[Recipe]) -> list[Recipe]:
    """Of the default recipes, those that the data allows. It says why any other is left out."""
    reasons = {recipe.scheme: _obstacle(source, recipe) for recipe in recipes}
    for scheme, reason in reasons.items():
        if reason:
            print(f"{scheme} is left out: {reason}", file=sys.stderr)
    return [recipe for recipe in recipes if not reasons[recipe.scheme]]


def _obstacle(source: Source, recipe: Recipe) -> str | None:
    needs, rows = recipe.declaration.needs, source.splits["train"]
    if needs == "labels" and source.task == "unlabelled" and not recipe.stratify:
        return "it needs labels, or a column to stratify by"
    if needs != "features":
        return None
    if rows.layout.flaw:
        return rows.layout.flaw
    picks = np.linspace(0, len(rows) - 1, _GLANCE, dtype=int)
    glance = map(np.asarray, map(rows.item, picks))
    first = next(glance)
    kind, size = first.dtype, first.size
    if size > MAX_FEATURES or (rows.layout.images and size * len(rows) > _MAX_DECODED_BYTES):
        return "it would hold all these large images in memory"
    is_even = all((row.shape, row.dtype) == (first.shape, kind) for row in glance)
    if not is_even or kind.kind not in "biuf" or not size:
        return "it needs numeric features of one shape"
    if kind.kind == "f" and not all(np.isfinite(part.x).all() for part in source.splits.values()):
        return "it needs features without gaps"
    return None
