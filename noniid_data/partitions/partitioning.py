"""Running a recipe on labels: the one way in which a Partition is made."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..common.labels import as_numpy, encode
from ..schemes import SCHEMES
from ..schemes.matching import follow, hold_out
from ..schemes.rows import Problem, stream
from .partition import NOT_IN_SPLIT, Partition
from .recipe import MAX_CLIENTS, Recipe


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
    seed: int = 0,
    **parameters: Any,
) -> Partition:
    """Assign every row to one of `num_clients` (default 10) clients.

    Only `covariate` reads `features`, and only `natural` reads `groups`, each row's hospital,
    writer or the like. docs/schemes.md lists the `parameters`.
    """
    return apply_recipe(
        Recipe.of(scheme, num_clients=num_clients, seed=seed, **parameters),
        _given(train=labels, test=test_labels, validation=validation_labels),
        _given(train=features, test=test_features, validation=validation_features),
        _given(train=groups, test=test_groups, validation=validation_groups),
    )


def _given(**splits: Any) -> dict[str, Any]:
    return {name: values for name, values in splits.items() if values is not None}


def apply_recipe(
    recipe: Recipe,
    labels: Mapping[str, Any],
    features: Mapping[str, Any],
    groups: Mapping[str, Any],
) -> Partition:
    classes, codes = encode(labels)
    if not len(codes.get("train", ())):
        raise ValueError("there are no training rows to partition")
    arrays = {k: as_numpy(v) for k, v in features.items()} if recipe.scheme == "covariate" else {}
    client_names: list[Any] = []
    group_codes: dict[str, np.ndarray] = {}
    if recipe.scheme == "natural":
        client_names, group_codes = _natural_clients(recipe, codes, groups)
        recipe = replace(recipe, num_clients=len(client_names))
    assert recipe.num_clients is not None
    problem = Problem(
        codes,
        recipe.num_clients,
        recipe.min_size,
        stream(recipe.seed, "train"),
        arrays,
        group_codes,
    )
    if not recipe.test_fraction:
        owners, moved = _assign(recipe, problem)
        return Partition(recipe, owners, codes, classes, moved, client_names)

    if "test" in codes:
        raise ValueError("test_fraction is for data without a test split, and this has one")
    # Seed 0 whatever the recipe's: all partitions of one source are tested on the same rows.
    held = hold_out(codes["train"], recipe.test_fraction, stream(0, "hold-out"))
    owners, moved = _assign(recipe, _split_off(problem, held))
    for split, members in (("train", ~held), ("test", held)):
        spread = np.full(len(held), NOT_IN_SPLIT, np.int32)
        spread[members] = owners[split]
        owners[split] = spread
    return Partition(recipe, owners, codes | {"test": codes["train"]}, classes, moved, client_names)


def _assign(recipe: Recipe, problem: Problem) -> tuple[dict[str, np.ndarray], int]:
    rows, needed = len(problem.train), problem.num_clients * recipe.min_size
    if rows < needed or (rows < problem.num_clients and recipe.scheme != "natural"):
        raise ValueError(
            f"{rows} training rows are too few for {problem.num_clients} clients with "
            f"min_size={recipe.min_size}: that takes {max(needed, problem.num_clients)} rows"
        )
    outcome = SCHEMES[recipe.scheme].assign(problem, **recipe.parameters)
    owners, strata = dict(outcome.owners), outcome.strata or problem.labels
    for split in strata.keys() - owners.keys():
        random = stream(recipe.seed, split)
        owners[split] = follow(owners["train"], strata["train"], strata[split], random)
    return owners, outcome.moved


def _split_off(problem: Problem, held: np.ndarray) -> Problem:
    def cut(splits: dict[str, Any]) -> dict[str, Any]:
        if "train" not in splits:
            return splits
        if len(splits["train"]) != len(held):
            raise ValueError(f"features has {len(splits['train'])} rows for {len(held)} labels")
        return splits | {"train": splits["train"][~held], "test": splits["train"][held]}

    return replace(
        problem,
        labels=cut(problem.labels),
        features=cut(problem.features),
        groups=cut(problem.groups),
    )


def _natural_clients(
    recipe: Recipe, labels: Mapping[str, np.ndarray], groups: Mapping[str, Any]
) -> tuple[list[Any], dict[str, np.ndarray]]:
    column = recipe.parameters["by"]
    names, codes = encode(groups, f"values of {column!r}", MAX_CLIENTS)
    for split, values in labels.items():
        if split not in codes or len(codes[split]) != len(values):
            argument = "groups" if split == "train" else f"{split}_groups"
            raise ValueError(f"the natural scheme needs {argument}, one for each label")
    if recipe.num_clients not in (None, len(names)):
        raise ValueError(
            f"num_clients={recipe.num_clients}, but {column!r} has {len(names)} values; omit it"
        )
    return names, {split: codes[split] for split in labels}
