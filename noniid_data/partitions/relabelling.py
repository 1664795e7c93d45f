"""The labels that a client sees under concept shift and label noise, as class positions."""

import math
from functools import lru_cache

import numpy as np

from ..schemes.rows import stream
from .recipe import Recipe


def strength(recipe: Recipe, client: int) -> float:
    """Client k of N gets k / (N - 1) of any noise or rotation."""
    assert recipe.num_clients is not None
    return client / max(1, recipe.num_clients - 1)


def check_relabelling(recipe: Recipe, classes: int) -> None:
    """Refuse what so few classes cannot give."""
    if recipe.label_noise and classes < 2:
        raise ValueError("label_noise needs at least two classes")
    permutations = math.factorial(min(classes, 20))
    if recipe.concept_groups > permutations:
        raise ValueError(
            f"concept_groups={recipe.concept_groups}, but {classes} classes have only "
            f"{permutations} permutations"
        )


def relabelled(
    labels: np.ndarray, classes: int, recipe: Recipe, client: int, split: str
) -> np.ndarray:
    """What the client sees in place of `labels`, which are all of its share of the split."""
    seen = labels.astype(np.int64)
    if recipe.concept_groups > 1:
        assert recipe.num_clients is not None
        groups = min(recipe.concept_groups, recipe.num_clients)
        seen = _concepts(recipe.seed, groups, classes)[client % groups][seen]
    if recipe.label_noise and split == "train":
        random = stream(recipe.seed, "label noise", client)
        count = math.floor(recipe.label_noise * strength(recipe, client) * len(seen) + 0.5)
        wrong = random.permutation(len(seen))[:count]
        seen[wrong] = (seen[wrong] + random.randint(1, classes, count, dtype=np.int64)) % classes
    return seen


@lru_cache(maxsize=4)
def _concepts(seed: int, groups: int, classes: int) -> list[np.ndarray]:
    """Distinct permutations of the classes, the first of which changes nothing."""
    random, unchanged = stream(seed, "concepts"), np.arange(classes, dtype=np.int64)
    found = {unchanged.tobytes(): unchanged}
    while len(found) < groups:
        permutation = random.permutation(unchanged)
        found.setdefault(permutation.tobytes(), permutation)
    return list(found.values())
