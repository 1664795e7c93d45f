"""Recognising, from its code, a model that keeps no state of its own and calls only PyTorch.

Its operations can then depend on nothing but its mode, its input's shape, and values that it reads
from tensors. A trace sees any such reading.
"""

import dis
import inspect
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

_STOCK = (
    *(nn.Sequential, nn.ModuleList, nn.Identity, nn.Flatten, nn.Linear, nn.Conv2d),
    *(nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid),
    *(nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d, nn.Dropout, nn.Dropout2d),
    *(nn.BatchNorm1d, nn.BatchNorm2d, nn.GroupNorm, nn.LayerNorm, nn.Softmax, nn.LogSoftmax),
)
_HARMLESS_NAMES = {
    *("functional", "size", "shape", "dim", "ndim", "contiguous", "float"),
    *("flatten", "view", "reshape", "squeeze", "unsqueeze", "linear", "conv2d", "mean"),
    *("relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid", "softmax", "log_softmax"),
    *("max_pool2d", "avg_pool2d", "adaptive_avg_pool2d", "dropout", "dropout2d"),
}
_HARMLESS_OBJECTS = (
    *(torch, F, nn, len, range, enumerate, zip),
    *(getattr(library, name, torch) for library in (torch, F) for name in _HARMLESS_NAMES),
)
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_UNSEEN_EFFECTS = (
    *("STORE_ATTR", "STORE_GLOBAL", "STORE_SUBSCR", "STORE_SLICE"),
    *("DELETE_", "IMPORT_", "MAKE_FUNCTION"),
)
_UNKNOWN = object()


def is_stock(model: nn.Module) -> bool:
    """Whether it is made of PyTorch's own layers alone."""
    return all(type(layer) in _STOCK for layer in model.modules())


def is_predictable(model: nn.Module) -> bool:
    """Whether its code, and all that this calls, can do nothing but use known layers."""
    layers = list(model.modules())
    if any(each._backward_hooks for each in model.parameters()) or any(map(_is_hooked, layers)):
        return False
    unread: list[Any] = [type(each).forward for each in layers if type(each) not in _STOCK]
    read = set()
    while unread:
        used = unread.pop()
        if any(used is each for each in _HARMLESS_OBJECTS):
            continue
        if not isinstance(used, FunctionType):
            return False
        if used not in read:
            read.add(used)
            unread += _used_by(used, layers)
    return True


def _is_hooked(layer: nn.Module) -> bool:
    is_wrapped = "forward" in vars(layer) or type(layer).__call__ is not nn.Module.__call__
    return is_wrapped or any(getattr(layer, hooks) for hooks in _HOOKS)


def _used_by(function: Any, layers: list[nn.Module]) -> Iterator[object]:
    """What it reaches beyond its arguments, apart from the layers' parts and constants."""
    defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
    if function.__closure__ or not _is_constant(defaults):
        yield _UNKNOWN
    for step in dis.get_instructions(function):
        if step.opname.startswith(_UNSEEN_EFFECTS):
            yield _UNKNOWN
        elif step.opname == "LOAD_GLOBAL":
            yield function.__globals__.get(step.argval, function.__builtins__.get(step.argval))
        elif step.opcode in dis.hasname:
            yield from _attributes(step.argval, layers)


def _attributes(name: str, layers: list[nn.Module]) -> Iterator[object]:
    """What `name` may stand for. The code does not say whose it is, so every layer is asked."""
    is_known = name in _HARMLESS_NAMES
    of_any_module = inspect.getattr_static(nn.Module, name, _UNKNOWN)
    for layer in layers:
        value = inspect.getattr_static(layer, name, _UNKNOWN)
        if name in vars(layer) and _is_constant(value):  # a class's could be changed from outside
            is_known = True
        elif value is not of_any_module:
            is_known = True
            yield value
        elif any(name in parts for parts in (layer._modules, layer._parameters, layer._buffers)):
            is_known = True
    if not is_known:
        yield _UNKNOWN


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | None)
