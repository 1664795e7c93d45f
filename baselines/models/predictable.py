"""Recognising, from its code, a model that calls the same operations on every batch of a shape."""

import dis

import torch
import torch.nn.functional as F
from torch import nn

_STOCK = (
    *(nn.Sequential, nn.ModuleList, nn.Identity, nn.Flatten, nn.Linear, nn.Conv2d),
    *(nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid, nn.LogSoftmax),
    *(nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d, nn.Dropout, nn.Dropout2d),
    *(nn.BatchNorm1d, nn.BatchNorm2d, nn.GroupNorm, nn.LayerNorm),
)
_HARMLESS = {
    *("functional", "size", "shape", "flatten", "view", "reshape", "linear", "conv2d", "mean"),
    *("relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid", "log_softmax"),
    *("max_pool2d", "avg_pool2d", "adaptive_avg_pool2d", "dropout", "dropout2d"),
}
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_BRANCH_OR_STORE = ("_IF_", "STORE_ATTR", "STORE_GLOBAL", "STORE_SUBSCR", "MAKE_FUNCTION")


def is_predictable(model: nn.Module) -> bool:
    """Whether its code can do nothing but call known layers and functions, in a fixed order."""
    has_hooks = any(each._backward_hooks for each in model.parameters())
    return not has_hooks and all(map(_is_predictable_layer, model.modules()))


def _is_predictable_layer(module: nn.Module) -> bool:
    kind = type(module)
    if any(getattr(module, hooks) for hooks in _HOOKS) or "forward" in vars(module):
        return False
    if kind in _STOCK:
        return True
    code = getattr(kind.forward, "__code__", None)
    if not code or code.co_freevars or code.co_argcount != 2:
        return False
    if kind.__call__ is not nn.Module.__call__:
        return False
    for step in dis.get_instructions(code):
        if any(word in step.opname for word in _BRANCH_OR_STORE):
            return False
        if step.opname == "LOAD_GLOBAL":
            named = kind.forward.__globals__.get(step.argval)
            if not any(named is library for library in (torch, F, nn)):
                return False
        elif step.opcode in dis.hasname and step.argval != "training":
            if hasattr(module, step.argval):
                if not isinstance(getattr(module, step.argval), nn.Module):
                    return False
            elif step.argval not in _HARMLESS:
                return False
    return True
