"""A run's description and folder name. Runs that differ in anything never share a folder."""

import hashlib
import json
import re
from dataclasses import fields
from types import CodeType
from typing import Any

import torch
from torch import nn

from noniid_data import Federation

from ..algorithms import Algorithm, Centralized
from ..core.settings import Settings

TRAINING_VERSION = 1  # raise it with any change to the weights that given settings lead to


def describe_run(
    federation: Federation, algorithm: Algorithm, settings: Settings
) -> dict[str, Any]:
    partition = federation.partition
    hyperparameters = {k: _spelled(v) for k, v in _values(algorithm).items()}
    if code := _own_code([type(algorithm)]):
        hyperparameters["code"] = code
    described = {
        "training_version": TRAINING_VERSION,
        "data": partition.identity,
        "algorithm": algorithm.name,
        "hyperparameters": hyperparameters,
        "settings": {name: _spelled(value) for name, value in _values(settings).items()},
    }
    variant = None if isinstance(algorithm, Centralized) else partition.recipe.variant
    words = [federation.name[:40], variant, algorithm.name, f"e{settings.epochs}"]
    readable = re.sub(r"[^\w.-]", "_", "-".join(filter(None, words)), flags=re.ASCII)
    name = f"{readable[:150]}-{_digest(described)}"
    return {"name": name, "dataset": federation.name, "variant": variant, **described}


def _values(instance: Any) -> dict[str, Any]:
    return {spec.name: getattr(instance, spec.name) for spec in fields(instance)}


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def _spelled(value: Any) -> Any:
    """A value as JSON that is the same in every process."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, nn.Module):
        layers = list(value.modules())
        public = [
            {k: v for k, v in vars(m).items() if k[0] != "_" and k != "training"} for m in layers
        ]
        frozen = [not parameter.requires_grad for parameter in value.parameters()]
        content = [
            repr(value),
            _own_code([type(m) for m in layers]),
            public,
            frozen,
            value.state_dict(),
        ]
        return f"{type(value).__name__}-{_digest(_spelled(content))}"
    if isinstance(value, torch.Tensor):
        raw = value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
        return hashlib.sha256(raw.data).hexdigest()
    if isinstance(value, dict):
        return {str(key): _spelled(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spelled(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(code := getattr(value, "__code__", value), CodeType):
        return [code.co_code.hex(), code.co_names, _spelled(code.co_consts)]
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _own_code(classes: list[type]) -> str | None:
    """A digest of the methods that the user wrote, so that editing one starts a new run."""
    own = {
        base.__qualname__: {k: v for k, v in vars(base).items() if hasattr(v, "__code__")}
        for kind in classes
        for base in kind.__mro__
        if base.__module__.split(".")[0] not in ("baselines", "torch", "builtins", "abc")
    }
    return _digest(_spelled(own)) if own else None
