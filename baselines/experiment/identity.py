"""A run's description and folder name. Runs that differ in anything never share a folder.

Identity grows by addition: a field of `Settings` or of a built-in algorithm that format 1 lacked
is left out while it is at its default. So such a default must mean what runs did without the
field, and must never change.
"""

import inspect
import json
import re
import secrets
import sys
from dataclasses import fields
from typing import Any

from .. import models
from ..algorithms import Algorithm
from ..core.settings import Settings
from .own_code import digest, identify, is_built_in
from .source import UnidentifiedError

TRAINING_VERSION = 1  # raise it when given settings lead to other weights, beyond rounding

# The fields of format 1, by the class that declares them. Never add to this.
_FORMAT_1 = {
    "Settings": (
        *("model", "epochs", "fraction", "batch_size", "optimizer", "lr", "momentum"),
        *("weight_decay", "augment", "normalize", "image_size", "replay", "precision"),
        *("threads", "device", "seed"),
    ),
    "FedCurv": ("lambda_", "fisher", "fisher_share"),
    "FedProx": ("mu",),
    "FedSGD": ("server_rate",),
    "FedAvgM": ("server_rate", "server_momentum"),
    "FedPA": ("rho", "samples", "burn_in", "burn_in_rounds"),
    "Adaptive": ("server_rate", "beta1", "tau"),
    "FedAdagrad": ("beta1",),
    "FedAdam": ("beta2",),
}


def describe_run(
    dataset: str,
    variant: str | None,
    data: dict[str, Any],
    algorithm: Algorithm,
    settings: Settings,
) -> dict[str, Any]:
    """The keys of `result.json` that identify a run, with its `name`.

    `data` is the partition's identity, and `settings` are complete.
    """
    hyperparameters = _identifying_fields(algorithm)
    if not is_built_in(type(algorithm)):
        hyperparameters["code"] = digest_or_new(algorithm)
    described = {
        "training_version": TRAINING_VERSION,
        "data": data,
        "algorithm": algorithm.name,
        "hyperparameters": hyperparameters,
        "settings": _identifying_fields(settings),
    }
    return name_run(dataset, variant, described, f"e{settings.epochs}")


def name_run(
    dataset: str, variant: str | None, described: dict[str, Any], *more_words: str
) -> dict[str, Any]:
    """`described`, which is all that decides a run's outcome, with the run's name put first."""
    words = [dataset[:40], variant, described["algorithm"], *more_words]
    readable = re.sub(r"[^\w.-]", "_", "-".join(filter(None, words)), flags=re.ASCII)
    name = f"{readable[:150]}-{digest(described)}"
    return {"name": name, "dataset": dataset, "variant": variant, **described}


def _identifying_fields(instance: Algorithm | Settings) -> dict[str, Any]:
    found = {}
    for spec in fields(instance):
        value = getattr(instance, spec.name)
        if not (_was_added(type(instance), spec.name) and value == spec.default):
            is_factory = isinstance(instance, Settings) and models.is_factory(value)
            found[spec.name] = _name_of_factory(value) if is_factory else _as_json(value)
    return found


def _name_of_factory(factory: Any) -> str:
    """One name for all seeds: from the factory's code, and from the model that seed 0 gives."""
    name = models.architecture_of(factory).name
    parts = [digest_or_new(each, name) for each in (factory, models.made_by(factory, 0))]
    return f"{name}-{digest(parts)}"


def _was_added(kind: type, field: str) -> bool:
    owner = next(base for base in kind.__mro__ if field in inspect.get_annotations(base))
    return is_built_in(owner) and field not in _FORMAT_1.get(owner.__name__, ())


def _as_json(value: Any) -> Any:
    """A plain value as itself, and any other as its type's name and a digest."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return f"{type(value).__name__}-{digest_or_new(value)}"


def digest_or_new(value: Any, called: str | None = None) -> str:
    """A digest of a user's object, or else a new word, with a warning about what it is `called`."""
    try:
        return identify(value)
    except UnidentifiedError as error:
        called = called or type(value).__name__
        print(f"{called} trains afresh and cannot resume: {error}", file=sys.stderr)
        return f"new-{secrets.token_hex(6)}"
