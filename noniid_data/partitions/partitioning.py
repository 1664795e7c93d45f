"""Running a recipe on labels: the one way in which rows are dealt."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..common.labels import as_numpy, encode
from ..schemes.long_tail import long_tail
from ..schemes.matching import follow, hold_out, hold_out_locally
from ..schemes.rows import NOBODY, Problem, stream
from .given import dealt_by, owners_from_lists
from .partition import Partition
from .recipe import MAX_CLIENTS, Recipe
from .relabelling import check_relabelling
from .strata import Strata, strata_of_column
from .units import Units, group_rows


@dataclass(frozen=True)
class Data:
    """What a recipe is run on. Features and columns are fetched only if it needs them."""

    task: str
    labels: Strata
    features: Callable[[str], Any]  # of a split; None if there are none
    column: Callable[[str], Mapping[str, Any]]  # from a name to each split's values


def partition(
    labels: Any,
    scheme: str,
    *,
    features: Any = None,
    test_labels: Any = None,
    test_features: Any = None,
    validation_labels: Any = None,
    validation_features: Any = None,
    groups: Any = None,
    test_groups: Any = None,
    validation_groups: Any = None,
    num_clients: int | None = None,
    seed: int | None = None,
    **parameters: Any,
) -> Partition:
    """Deal rows to `num_clients` (default 10) clients from their class `labels` alone.

    Gives a `Partition`. Only `covariate` reads `features`. `groups` holds each row's hospital,
    patient or the like, and stands for whichever column `by`, `keep_together` or `stratify`
    names. docs/schemes.md lists the `parameters`.
    """
    recipe = Recipe.of(scheme, num_clients=num_clients, seed=seed, **parameters)
    all_labels = {"train": labels, "test": test_labels, "validation": validation_labels}
    all_features = {"train": features, "test": test_features, "validation": validation_features}
    all_groups = {"train": groups, "test": test_groups, "validation": validation_groups}
    classes = Strata(*encode({k: v for k, v in all_labels.items() if v is not None}))
    if len(recipe.grouping_columns) > 1:
        raise ValueError("groups can stand for one column; for more, give load_federation a table")

    def column(name: str) -> dict[str, Any]:
        for split, codes in classes.codes.items():
            if all_groups[split] is None or len(all_groups[split]) != len(codes):
                argument = "groups" if split == "train" else f"{split}_groups"
                raise ValueError(f"{recipe.variant} needs {argument}, one for each label")
        return {split: all_groups[split] for split in classes.codes}

    return apply_recipe(recipe, Data("classification", classes, all_features.get, column))


def apply_recipe(recipe: Recipe, data: Data) -> Partition:
    """The steps in order: `test_fraction`, the long tail, the scheme, local hold-outs."""
    _check_fits(recipe, data)
    codes = {k: v for k, v in data.labels.codes.items() if recipe.source_split(k) == k}
    strata = data.labels
    if recipe.stratify:
        strata = strata_of_column(_whole_column(data, recipe.stratify), recipe.stratify)
    recipe, client_names, clients = _own_clients(recipe, data, codes)
    units = {
        split: Units(
            np.arange(len(labels)),
            labels,
            strata.codes[split],
            clients.get(split),
            _features(recipe, data, split),
        )
        for split, labels in codes.items()
    }
    members = None
    if isinstance(recipe.keep_together, str):
        values = _whole_column(data, recipe.keep_together)
        units, members = group_rows(units, values, recipe.keep_together)
    totals = {split: len(part.numbers) for split, part in units.items()}

    if recipe.test_fraction:
        # Seed 0 whatever the recipe's: all partitions of one source are tested on the same rows.
        held = hold_out(units["train"].labels, recipe.test_fraction, stream(0, "hold-out"))
        units |= {"train": units["train"].subset(~held), "test": units["train"].subset(held)}
    if recipe.long_tail:
        kept = long_tail(units["train"].labels, recipe.long_tail, stream(recipe.seed, "long tail"))
        units["train"] = units["train"].subset(kept)
    dealt, moved = _assign(recipe, units)
    dealt |= _local_hold_outs(recipe, dealt["train"], units["train"].labels)

    owners = {}
    for split, owner in dealt.items():
        origin, numbers = recipe.source_split(split), units.get(split, units["train"]).numbers
        if len(numbers) < totals[origin]:
            owner, subset = np.full(totals[origin], NOBODY, np.int32), owner
            owner[numbers] = subset
        owners[split] = owner if members is None else owner[members[origin]]

    def by_split(values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {split: values[recipe.source_split(split)] for split in owners}

    made = Partition(recipe, owners, by_split(codes), data.labels.names, moved, client_names)
    if recipe.stratify:
        made.strata = Strata(strata.names, by_split(strata.codes))
    if recipe.unseen_clients and recipe.unseen_clients >= np.count_nonzero(made.sizes()):
        raise ValueError(f"unseen_clients={recipe.unseen_clients} leaves no client to train")
    return made


def _check_fits(recipe: Recipe, data: Data) -> None:
    if not len(data.labels.codes.get("train", ())):
        raise ValueError("there are no training rows to partition")
    if recipe.test_fraction and "test" in data.labels.codes:
        raise ValueError("test_fraction is for data without a test split, and this has one")
    for name in ("long_tail", "label_noise", "concept_groups"):
        if getattr(recipe, name) and data.task != "classification":
            raise ValueError(f"{name} needs classes, and this data's task is {data.task}")
    if data.task == "unlabelled" and recipe.declaration.needs == "labels" and not recipe.stratify:
        raise ValueError(
            f"{recipe.scheme} skews labels, and this data has none: name a column to skew with "
            "stratify= or --stratify"
        )
    check_relabelling(recipe, len(data.labels.names))


def _whole_column(data: Data, name: str) -> Mapping[str, Any]:
    values = data.column(name)
    if lacking := data.labels.codes.keys() - values.keys():
        raise ValueError(f"the {min(lacking)} rows have no column {name!r}")
    return values


def _features(recipe: Recipe, data: Data, split: str) -> np.ndarray | None:
    values = data.features(split) if recipe.declaration.needs == "features" else None
    if values is None:
        return None
    features, rows = np.atleast_1d(as_numpy(values)), len(data.labels.codes[split])
    if len(features) != rows:
        argument = "features" if split == "train" else f"{split}_features"
        raise ValueError(f"{argument} has {len(features)} rows for {rows} labels")
    return features


def _own_clients(
    recipe: Recipe, data: Data, codes: Mapping[str, np.ndarray]
) -> tuple[Recipe, list[Any], dict[str, np.ndarray]]:
    """Where the data or the user says whose each row is: the clients' names, and those owners."""
    if recipe.declaration.needs != "clients" or (recipe.given and recipe.given.function):
        return recipe, [], {}
    if recipe.given:
        origin, names, owners = "the given split", list(recipe.given.client_names), {}
        for split, clients in recipe.given.rows.items():
            if split not in codes:
                raise ValueError(
                    f"the given split lists {split} rows, and the data has none to use"
                )
            owners[split] = owners_from_lists(clients, len(codes[split]), split)
        count = len(recipe.given.rows["train"])
    else:
        origin, values = repr(recipe.parameters["by"]), data.column(recipe.parameters["by"])
        values = {split: values[split] for split in codes if split in values}
        names, owners = encode(values, f"values of {origin}", MAX_CLIENTS)
        count = len(names)
    if recipe.num_clients not in (None, count):
        raise ValueError(
            f"num_clients={recipe.num_clients}, but {origin} has {count} values; omit it"
        )
    return replace(recipe, num_clients=count), names, owners


def _assign(recipe: Recipe, units: Mapping[str, Units]) -> tuple[dict[str, np.ndarray], int]:
    """Each unit's client in every split, and how many units moved to reach `min_size`."""
    assert recipe.num_clients is not None
    scheme = recipe.declaration
    problem = Problem(
        {split: part.strata for split, part in units.items()},
        recipe.num_clients,
        recipe.min_size,
        stream(recipe.seed, "train"),
        {split: part.features for split, part in units.items() if part.features is not None},
        {split: part.clients for split, part in units.items() if part.clients is not None},
    )
    what = f"values of {recipe.keep_together!r}" if recipe.keep_together else "rows"
    needed = problem.num_clients * max(recipe.min_size, 0 if scheme.needs == "clients" else 1)
    if len(problem.train) < needed:
        raise ValueError(
            f"{len(problem.train)} training {what} are too few for {problem.num_clients} clients "
            f"with min_size={recipe.min_size}: that takes {needed} {what}"
        )
    if recipe.given and recipe.given.function:
        problem = dealt_by(recipe.given.function, problem)
    outcome = scheme.assign(problem, **scheme.defaults | recipe.parameters)
    owners, strata = dict(outcome.owners), outcome.strata or problem.labels
    if owners["train"].max() == NOBODY:
        raise ValueError("the given split uses no training row")
    for split in strata.keys() - owners.keys():
        random = stream(recipe.seed, split)
        owners[split] = follow(owners["train"], strata["train"], strata[split], random)
    return owners, outcome.moved


def _local_hold_outs(
    recipe: Recipe, owner: np.ndarray, labels: np.ndarray
) -> dict[str, np.ndarray]:
    """The owners of the training units in each split that clients set aside, and in train."""
    fractions = {"test": recipe.local_test_fraction, "validation": recipe.validation_fraction}
    if not any(fractions.values()):
        return {}
    sizes = np.bincount(owner[owner != NOBODY])
    spare = np.maximum(sizes - max(1, recipe.min_size), 0)
    owners = {}
    for split, fraction in fractions.items():
        if not fraction:
            continue
        taken = np.minimum(np.floor(sizes * fraction + 0.5).astype(np.int64), spare)
        if not taken.any():
            raise ValueError(f"no client is large enough to set aside {fraction:g} for {split}")
        held = hold_out_locally(owner, labels, taken, stream(recipe.seed, f"local {split}"))
        owners[split], owner = np.where(held, owner, NOBODY), np.where(held, NOBODY, owner)
        spare -= taken
    return owners | {"train": owner}
