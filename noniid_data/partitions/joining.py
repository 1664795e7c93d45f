"""Joining a finished partition to data, once it is shown to be a partition of that data."""

from dataclasses import replace

import numpy as np

from ..schemes.matching import follow
from ..schemes.rows import stream
from .exchange import Listed
from .given import GIVEN, owners_from_lists
from .partition import Partition
from .strata import Strata


def join(saved: Partition | Listed, labels: Strata) -> Partition:
    """`saved` with the data's classes. A split that it lacks follows training."""
    recipe = saved.recipe
    splits = saved.splits if isinstance(saved, Partition) else tuple(saved.rows)
    owners, codes = {}, {}
    for split in splits:
        origin = recipe.source_split(split)
        if origin not in labels.codes:
            raise ValueError(f"this is a partition of other data, which has a {origin} split")
        codes[split] = labels.codes[origin]
        if isinstance(saved, Listed):
            owners[split] = owners_from_lists(saved.rows[split], len(codes[split]), split)
        else:
            check_labels(saved, split, labels)
            owners[split] = saved.owners(split).astype(np.int32)
    for split in labels.codes.keys() - owners.keys():
        codes[split], random = labels.codes[split], stream(recipe.seed, split)
        owners[split] = follow(owners["train"], codes["train"], codes[split], random)
    uses_more_than_labels = recipe.declaration.needs == "features" or recipe.grouping_columns
    if saved.source_digest is None and uses_more_than_labels:
        # Nothing shows that it was dealt by this data's features or columns.
        recipe = replace(
            recipe,
            scheme=GIVEN.name,
            parameters={"id": saved.fingerprint[:8]},
            keep_together=None,
            stratify=None,
        )
    joined = Partition(recipe, owners, codes, labels.names, saved.moved_rows, saved.client_names)
    if isinstance(saved, Listed) and joined.fingerprint != saved.fingerprint:
        raise ValueError(
            "the listed rows do not match the file's fingerprint. To use an edited split, keep "
            "only its train, test and validation keys"
        )
    return joined


def check_labels(saved: Partition, split: str, labels: Strata) -> None:
    """Raise a ValueError unless the partition's labels of this split are the data's."""
    ours, theirs = saved.labels(split), labels.codes[saved.recipe.source_split(split)]
    fault = "this is a partition of other data, or its labels were altered"
    if len(ours) != len(theirs):
        raise ValueError(f"{fault}: it has {len(ours):,} {split} rows, the data {len(theirs):,}")
    # Bare labels may be text where the data's are numbers, so the classes need only pair off.
    is_bare = saved.source_digest is None
    partner = np.arange(max(len(saved.classes), int(ours.max(initial=0)) + 1))
    if is_bare:
        partner[ours] = theirs
    wrong = np.flatnonzero(partner[ours] != theirs)
    if len(wrong):
        raise ValueError(f"{fault}: its label of {split} row {wrong[0]} is not the data's")
    if is_bare:
        same_classes = len(np.unique(ours)) == len(np.unique(theirs))
    else:
        same_classes = list(saved.classes) == labels.names
    if not same_classes:
        raise ValueError(f"{fault}: its classes are not the data's")
