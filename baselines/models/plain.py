"""Recognising a plain chain of the layers in `_KINDS`.

Such a model can be run without calling its `forward`. A traced call in each mode shows the
operations, and its code shows that they are the same for every batch of that size.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .predictable import is_predictable, is_stock

DROPOUTS = ("dropout", "dropout2d")
_BY_MODE = (*DROPOUTS, "batch_norm")
ACTIVATIONS = ("relu", "leaky_relu", "tanh", "sigmoid")
_POOLINGS = ("max_pool2d", "avg_pool2d")
_WINDOW = {"kernel_size": None, "stride": None, "padding": 0}
_AVERAGING = {"ceil_mode": False, "count_include_pad": True, "divisor_override": None}
# The arguments that follow each kind's input, in order, with their defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    "linear": {"weight": None, "bias": None},
    "conv2d": {"weight": None, "bias": None, "stride": 1, "padding": 0, "dilation": 1, "groups": 1},
    "max_pool2d": _WINDOW | {"dilation": 1, "ceil_mode": False},
    "avg_pool2d": _WINDOW | _AVERAGING,
    "batch_norm": {"running_mean": None, "running_var": None},
    "group_norm": {"num_groups": None},
    "log_softmax": {"dim": None},
    **{kind: {} for kind in ("flatten", *ACTIVATIONS, *DROPOUTS)},
}
_KINDS = {kind: kind for kind in _OPTIONS} | {"view": "flatten", "reshape": "flatten"}
_READS_OF_SHAPE = (
    *(Tensor.size, Tensor.dim, Tensor.__len__),
    *(Tensor.shape.__get__, Tensor.ndim.__get__),  # type: ignore[attr-defined]
)


@dataclass(frozen=True)
class Operation:
    """A link of the chain. `options` are the arguments after its input, by name."""

    kind: str
    options: dict[str, Any]
    input_shape: tuple[int, ...]  # of one row
    output_shape: tuple[int, ...]


def plain_operations(model: nn.Module, example: Tensor) -> list[Operation] | None:
    """What `model` does to training batches like `example`, or None if it is no plain chain.

    In eval mode it does the same, without dropout and with BatchNorm's running statistics.
    """
    if not is_predictable(model):
        return None
    operations, in_eval = (_traced(model, example, training) for training in (True, False))
    if not operations or not in_eval or _outline(operations) != _outline(in_eval):
        return None
    if any(each.kind == "log_softmax" for each in operations[:-1]):
        return None
    used = [
        tensor
        for each in operations
        for tensor in (each.options.get("weight"), each.options.get("bias"))
        if tensor is not None
    ]
    trained = [each for each in model.parameters() if each.requires_grad]
    return operations if sorted(map(id, used)) == sorted(map(id, trained)) else None


class BatchSizes:
    """The batches for which `operations` hold. A user's `forward` may ask how many rows it has."""

    def __init__(self, model: nn.Module, operations: list[Operation]) -> None:
        self._model, self._outline, self._is_stock = model, _outline(operations), is_stock(model)
        self._known: dict[tuple[int, bool], bool] = {}

    def include(self, x: Tensor, training: bool) -> bool:
        """Whether the model would do those operations to `x`. Each new size is traced once."""
        if self._is_stock:
            return True
        if (key := (x.shape[0], training)) not in self._known:
            operations = _traced(self._model, torch.zeros_like(x), training)
            self._known[key] = _outline(operations or []) == self._outline
        return self._known[key]


@contextmanager
def _on_trial(model: nn.Module, training: bool) -> Iterator[None]:
    """A block that leaves the model's mode and statistics, and the CPU's random stream, alone."""
    was_training, buffers = model.training, [each.clone() for each in model.buffers()]
    model.train(training)
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        yield
        for buffer, before in zip(model.buffers(), buffers, strict=True):
            buffer.copy_(before)
    model.train(was_training)


def _traced(model: nn.Module, example: Tensor, training: bool) -> list[Operation] | None:
    with _on_trial(model, training), _Trace(example, _counters(model)) as trace:
        output = model(example)
    by_mode = [each for each in trace.operations if each.kind in _BY_MODE]
    follows_mode = all(each.options.pop("training", None) is training for each in by_mode)
    is_chain = trace.is_chain and output is trace.last and output.ndim == 2
    return trace.operations if is_chain and follows_mode else None


def _counters(model: nn.Module) -> dict[int, Tensor]:
    """Each BatchNorm's count of batches, by the `id` of its running mean."""
    return {
        id(layer.running_mean): layer.num_batches_tracked
        for layer in model.modules()
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)
        and layer.num_batches_tracked is not None
    }


def _outline(operations: list[Operation]) -> list[object]:
    """The operations, in a form that can be compared."""
    return [
        (each.kind, {k: id(v) if isinstance(v, Tensor) else v for k, v in each.options.items()})
        for each in operations
    ]


class _Trace(TorchFunctionMode):
    def __init__(self, example: Tensor, counters: dict[int, Tensor]) -> None:
        self._counters = counters
        self.operations: list[Operation] = []
        self.last, self.is_chain = example, True

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **kwargs or {})
        changes_nothing = function in (Tensor.contiguous, Tensor.float) and result is args[0]
        if changes_nothing or function in _READS_OF_SHAPE:
            return result
        if function is Tensor.add_ and any(args[0] is each for each in self._counters.values()):
            return result
        kind = _KINDS.get(function.__name__)
        if kind and args and args[0] is self.last and isinstance(result, Tensor):
            options = _named(kind, args[1:], kwargs or {})
            if kind == "batch_norm":
                options["batches"] = self._counters.get(id(options["running_mean"]))
            self.is_chain &= _is_supported(kind, options, self.last, result)
            self.operations.append(
                Operation(kind, options, tuple(self.last.shape[1:]), tuple(result.shape[1:]))
            )
            self.last = result
        else:
            self.is_chain = False
        return result


def _named(kind: str, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A call's options by name. A window's measures are pairs, and lopsided padding is None."""
    options = _OPTIONS[kind] | dict(zip(_OPTIONS[kind], args, strict=False)) | kwargs
    options.pop("return_indices", None)
    if kind in _POOLINGS:
        options["stride"] = options["stride"] or options["kernel_size"]
    for name in options.keys() & {"kernel_size", "stride", "padding", "dilation"}:
        if not isinstance(options[name], str):
            options[name] = tuple(np.broadcast_to(options[name], 2).tolist())
    if options.get("padding") == "valid":
        options["padding"] = 0, 0
    elif options.get("padding") == "same":
        reach = np.subtract(options["weight"].shape[2:], 1) * options["dilation"]
        options["padding"] = None if any(reach % 2) else tuple((reach // 2).tolist())
    return options


def _is_supported(kind: str, options: dict[str, Any], before: Tensor, after: Tensor) -> bool:
    if len(before) != len(after) or before.dtype != after.dtype:
        return False
    if kind == "conv2d":
        return before.ndim == 4 and options["padding"] is not None
    if kind in (*_POOLINGS, "dropout2d"):
        return before.ndim == 4
    if kind == "batch_norm":
        is_whole = options["weight"] is not None and options["batches"] is not None
        return before.ndim != 3 and is_whole
    if kind == "group_norm":
        return before.ndim == 4 and options["weight"] is not None
    if kind == "log_softmax":
        return options["dim"] in (1, -1)
    if kind == "leaky_relu":
        return bool(options["negative_slope"] >= 0)
    if kind in (*ACTIVATIONS, "dropout"):
        return True
    return after.ndim == 2 and (kind == "flatten" or before.ndim == 2)
