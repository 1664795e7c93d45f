"""A model as a dict of tensors, in two parts: what is shared, and what stays on the client.

Each part has its `weights`, its `statistics` and, once it has trained, its optimizer's state.
The private part's keys begin with `PRIVATE`. A model without private layers has no such keys.
"""

import torch
from torch import Tensor

from ..core.storage import Tensors

PRIVATE = "private/"


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    """The tensors, with `prefix` before each name."""
    return {prefix + name: value for name, value in tensors.items()}


def separated(prefix: str, tensors: Tensors) -> tuple[Tensors, Tensors]:
    """The tensors whose names lack `prefix`; and the others, without it."""
    plain = {name: value for name, value in tensors.items() if not name.startswith(prefix)}
    return plain, {k.removeprefix(prefix): v for k, v in tensors.items() if k not in plain}


def whole(model: Tensors, name: str) -> Tensor:
    """The model's `weights` or `statistics` as a network holds them: shared, then private."""
    private = model.get(PRIVATE + name)
    return model[name] if private is None else torch.cat([model[name], private])


def in_parts(name: str, vector: Tensor, like: Tensors) -> Tensors:
    """The inverse of `whole`, for a model with the parts of `like`."""
    if PRIVATE + name not in like:
        return {name: vector}
    shared = len(vector) - len(like[PRIVATE + name])
    return {name: vector[:shared], PRIVATE + name: vector[shared:]}
