"""The one statement of "as published" for boosting: what its authors' code does."""

import math
from dataclasses import asdict
from typing import Any

from noniid_data import Federation

from .rounds import Booster
from .settings import Settings


def options(algorithm: str) -> dict[str, Any]:
    """The settings and hyperparameters that make an algorithm follow the authors' code."""
    return {"resample_seed": 42} | ({"errors": "sampled"} if algorithm == "preweak" else {})


def scheme_parameters(scheme: str, classes: int, clients: int) -> dict[str, Any]:
    """The authors' parameters of a scheme, for so many classes and clients."""
    by_scheme: dict[str, dict[str, Any]] = {
        "quantity": {"alpha": 4.0},
        "label_quantity": {"classes_per_client": max(2, math.ceil(classes / clients))},
        "pathological": {"shards_per_client": 3},
    }
    return by_scheme.get(scheme, {})


def departures(
    federation: Federation, algorithm: Booster, settings: dict[str, Any], is_centralized: bool
) -> dict[str, Any]:
    """Whether a run follows the authors' code, and what else differs from the defaults."""
    recipe = federation.partition.recipe
    usual = Settings().described() | asdict(type(algorithm)())
    actual = settings | asdict(algorithm)
    changes = {name: value for name, value in actual.items() if value != usual[name]}
    changes |= recipe.changes
    theirs = options(algorithm.name)
    theirs |= scheme_parameters(recipe.scheme, len(federation.classes), len(federation))
    follows_code = theirs.items() <= (actual | recipe.parameters).items()
    unsaid = {"seed", *(theirs if follows_code else ())}
    if is_centralized:
        unsaid.add("num_clients")
    return {
        "as_published": follows_code,
        "departures": {name: value for name, value in changes.items() if name not in unsaid},
    }
