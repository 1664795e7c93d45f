"""Recognising a model that is a plain chain of dense layers, convolutions, ReLU and max-pooling.

Such a model does the same to every batch, so it can be run without calling its `forward`. One
traced call shows the operations, and its code shows that no other call could differ.
"""

import dis
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_STOCK = (nn.Sequential, nn.Linear, nn.Conv2d, nn.ReLU, nn.MaxPool2d, nn.Flatten, nn.Identity)
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_KINDS = {
    **{name: name for name in ("linear", "conv2d", "relu", "max_pool2d")},
    **dict.fromkeys(("flatten", "view", "reshape"), "flatten"),
}
_HARMLESS = {*_KINDS, "functional", "size", "shape"}
_BRANCH_OR_STORE = ("_IF_", "STORE_ATTR", "STORE_GLOBAL", "STORE_SUBSCR", "MAKE_FUNCTION")


@dataclass(frozen=True)
class Operation:
    """A link of the chain. `options` are the arguments after its input, by name."""

    kind: str
    options: dict[str, Any]
    input_shape: tuple[int, ...]  # of one row
    output_shape: tuple[int, ...]


def plain_operations(model: nn.Module, example: Tensor) -> list[Operation] | None:
    """What `model` does to batches like `example`, or None if it is no plain chain."""
    if not all(map(_is_predictable, model.modules())):
        return None
    with torch.no_grad(), _Trace(example) as trace:
        output = model(example)
    if not trace.is_chain or output is not trace.last or output.ndim != 2:
        return None
    used = [
        tensor
        for each in trace.operations
        for tensor in (each.options.get("weight"), each.options.get("bias"))
        if tensor is not None
    ]
    trained = [each for each in model.parameters() if each.requires_grad]
    if any(each._backward_hooks for each in trained):
        return None
    return trace.operations if sorted(map(id, used)) == sorted(map(id, trained)) else None


def _is_predictable(module: nn.Module) -> bool:
    """Whether its code can do nothing but call its layers and the functions that are traced."""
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
        elif step.opcode in dis.hasname:
            if hasattr(module, step.argval):
                if not isinstance(getattr(module, step.argval), nn.Module):
                    return False
            elif step.argval not in _HARMLESS:
                return False
    return True


class _Trace(TorchFunctionMode):
    def __init__(self, example: Tensor) -> None:
        self.operations: list[Operation] = []
        self.last, self.is_chain = example, True

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **kwargs or {})
        if function in (Tensor.size, Tensor.shape.__get__):  # type: ignore[attr-defined]
            return result
        kind = _KINDS.get(function.__name__)
        if kind and args and args[0] is self.last and isinstance(result, Tensor):
            options = dict(zip(_ARGUMENTS.get(kind, ()), args[1:], strict=False)) | (kwargs or {})
            self.is_chain &= _is_supported(kind, options, self.last, result)
            self.operations.append(
                Operation(kind, options, tuple(self.last.shape[1:]), tuple(result.shape[1:]))
            )
            self.last = result
        else:
            self.is_chain = False
        return result


_ARGUMENTS = {
    "linear": ("weight", "bias"),
    "conv2d": ("weight", "bias", "stride", "padding", "dilation", "groups"),
    "max_pool2d": ("kernel_size", "stride", "padding", "dilation", "ceil_mode"),
}


def _is_supported(kind: str, options: dict[str, Any], before: Tensor, after: Tensor) -> bool:
    def is_one(name: str) -> bool:
        return options.get(name, 1) in (1, (1, 1))

    if len(before) != len(after) or before.dtype != after.dtype:
        return False
    if kind == "conv2d":
        is_dense = is_one("stride") and is_one("dilation") and is_one("groups")
        return before.ndim == 4 and is_dense and not isinstance(options.get("padding"), str)
    if kind == "max_pool2d":
        return before.ndim == 4
    return kind == "relu" or (after.ndim == 2 and (kind == "flatten" or before.ndim == 2))
