"""Choosing the fastest layout and links for a chain's operations."""

import math
from collections.abc import Sequence

from ..models.plain import ACTIVATIONS, DROPOUTS, Operation
from .convolution_links import LineConvolution, NativeConvolution, TiledConvolution
from .layouts import BY_LINES, CHANNELS_LAST, Layout
from .links import Activation, Bias, Dense, Dropout, Flatten, Link, LogSoftmax
from .norm_links import BatchNorm, GroupNorm
from .pooling_links import AveragePool, Halve, MaxPool

# PyTorch's own convolution is the faster from so many input channels, or values in a batch.
_MANY_CHANNELS, _MANY_VALUES = 16, 2**19
_TILED_KERNEL, _TILED_CHANNELS, _LARGEST_TILED_SIDE = 5, 32, 16


def layout_for(operations: Sequence[Operation], rows: int) -> Layout:
    """The faster layout for batches of `rows`."""
    is_narrow = all(_suits_lines(each, rows) for each in operations)
    return BY_LINES if is_narrow else CHANNELS_LAST


def _suits_lines(operation: Operation, rows: int) -> bool:
    if operation.kind != "conv2d":
        return operation.kind != "group_norm"
    is_small = rows * values_a_row(operation, BY_LINES) < _MANY_VALUES
    return is_small and operation.input_shape[0] < _MANY_CHANNELS and _is_dense(operation)


def values_a_row(operation: Operation, layout: Layout) -> int:
    """The size of its output or, for a convolution by lines, of its patches if they are larger."""
    channels, *pixels = operation.output_shape
    if operation.kind == "conv2d" and layout is BY_LINES:
        channels = max(channels, operation.options["weight"][0].numel())
    return channels * math.prod(pixels)


def takes_maps(operations: Sequence[Operation]) -> bool:
    """Whether any operation needs the rows as images."""
    by_value = "flatten", "dropout", *ACTIVATIONS
    return any(len(each.input_shape) == 3 and each.kind not in by_value for each in operations)


def linked(operations: Sequence[Operation], layout: Layout, only_forward: bool) -> list[Link]:
    """The links that do `operations` to maps in `layout`."""
    links: list[Link] = []
    has_maps = takes_maps(operations)
    for each in operations:
        if each.kind == "flatten":
            if has_maps:
                links.append(Flatten(layout))
            has_maps = False
        elif each.kind == "max_pool2d":
            # Pooling before a bias and an activation gives the same from a quarter of the work.
            place = len(links)
            while place and isinstance(links[place - 1], Bias | Activation):
                place -= 1
            links.insert(place, _max_pooling(each, layout, only_forward))
        else:
            links.append(_link(each, layout))
            if (bias := each.options.get("bias")) is not None:
                links.append(Bias(bias, has_maps))
    return links


def _link(operation: Operation, layout: Layout) -> Link:
    kind, options = operation.kind, operation.options
    if kind in ACTIVATIONS:
        return Activation(kind, **options)
    if kind in DROPOUTS:
        return Dropout(options["p"], kind == "dropout2d", layout)
    match kind:
        case "linear":
            return Dense(options["weight"])
        case "conv2d":
            return _convolution(operation, layout)
        case "avg_pool2d":
            return AveragePool(layout, options)
        case "batch_norm":
            return BatchNorm(**options)
        case "group_norm":
            return GroupNorm(**options)
    assert kind == "log_softmax"
    return LogSoftmax()


def _convolution(operation: Operation, layout: Layout) -> Link:
    options, (_, height, width) = operation.options, operation.input_shape
    if layout is BY_LINES:
        return LineConvolution(**options)
    weight, (padding, other_padding) = options["weight"], options["padding"]
    if (
        _is_dense(operation)
        and min(weight.shape[:2]) >= _TILED_CHANNELS
        and weight.shape[2] == weight.shape[3] == _TILED_KERNEL
        and height == width <= _LARGEST_TILED_SIDE
        and padding == other_padding < _TILED_KERNEL
    ):
        return TiledConvolution(weight, height, padding)
    return NativeConvolution(**options)


def _is_dense(convolution: Operation) -> bool:
    options = convolution.options
    return bool(options["stride"] == options["dilation"] == (1, 1) and options["groups"] == 1)


def _max_pooling(operation: Operation, layout: Layout, only_forward: bool) -> Link:
    window = [operation.options[name] for name in ("kernel_size", "stride", "padding", "dilation")]
    is_usual = window == [(2, 2), (2, 2), (0, 0), (1, 1)]
    tiles = operation.input_shape[1:] == tuple(2 * side for side in operation.output_shape[1:])
    # PyTorch's kernel notes each window's winner, which pays only on the way back.
    if is_usual and tiles and (only_forward or layout is BY_LINES):
        return Halve(layout)
    return MaxPool(layout, operation.options)
