"""A recorded pass on a CPU: PyTorch's kernels in a list, without the model's code or autograd.

Most of a pass's operations only take a view of a tensor, and the list leaves those out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from .recording import RecordedPass

_aten = torch.ops.aten
_ALLOCATIONS = (_aten.empty.memory_format, _aten.empty_like.default, _aten.new_empty.default)
_IN_PLACE: dict[Any, Callable[..., Tensor]] = {
    _aten.add.Tensor: Tensor.add_,
    _aten.relu.default: Tensor.relu_,
    _aten.threshold_backward.default: lambda gradient, *rest: _aten.threshold_backward.grad_input(
        gradient, *rest, grad_input=gradient
    ),
}


class UnrepeatableError(Exception):
    """The work has an operation that a `CpuPass` cannot repeat."""


class CpuPass(RecordedPass):
    """Writes the tensors that `work(x, y)` returns, one after another, to the vector `into`."""

    def __init__(
        self,
        work: Callable[[Tensor, Tensor], Sequence[Tensor]],
        x: Tensor,
        y: Tensor,
        into: Tensor,
    ) -> None:
        super().__init__(x, y)
        work(x[:2], y[:2])  # so that what the model makes only once is not recorded
        with _Recorder() as recorder:
            parts = [part.flatten() for part in work(x, y)]
        if recorder.unrepeatable:
            raise UnrepeatableError(recorder.unrepeatable)
        for place, part in zip(into.split(list(map(len, parts))), parts, strict=True):
            recorder.deliver(part, place)
        self._steps = recorder.finished()

    def _repeat(self) -> None:
        with torch.inference_mode():
            for step in self._steps:
                step.run()


class _Geometry(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    dtype: torch.dtype

    @classmethod
    def of(cls, tensor: Tensor) -> "_Geometry":
        return cls(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()), tensor.dtype)


@dataclass(eq=False)
class _Buffer:
    """Memory that a step allocates. In a run, `tensor` holds it until its last use.

    With a `home`, it lies in that vector and is never allocated.
    """

    maker: "_Step"
    geometry: _Geometry
    home: Tensor | None = None
    tensor: Any = None


class _View(NamedTuple):
    """A tensor that lies in a buffer."""

    buffer: _Buffer
    geometry: _Geometry

    def at_home(self) -> Tensor:
        home, (shape, strides, offset, _) = self.buffer.home, self.geometry
        assert home is not None
        return home.as_strided(shape, strides, home.storage_offset() + offset)


@dataclass(eq=False)
class _Step:
    """A kernel's call. `views` are the arguments that lie in buffers, by their places."""

    function: Any
    arguments: list[Any]
    options: dict[str, Any]
    made: dict[int, _Buffer] = field(default_factory=dict)
    views: dict[int, _View] = field(default_factory=dict)
    ended: list[_Buffer] = field(default_factory=list)

    def may_overwrite(self) -> bool:
        """Whether its result fits over its first argument, which nothing else will read."""
        first, *others = (self.views.get(place) for place in range(len(self.arguments)))
        return (
            first is not None
            and first.buffer in self.ended
            and first.geometry == self.made[0].geometry
            and not any(other and other.buffer is first.buffer for other in others)
        )

    def run(self) -> None:
        arguments = self.arguments.copy()
        for place, (buffer, geometry) in self.views.items():
            whole, is_whole = buffer.tensor, geometry == buffer.geometry
            arguments[place] = whole if is_whole else whole.as_strided(*geometry[:3])
        results = _each(self.function(*arguments, **self.options))
        for place, buffer in self.made.items():
            buffer.tensor = results[place]
        for buffer in self.ended:
            buffer.tensor = None


class _Recorder(TorchDispatchMode):
    """Notes each kernel that runs in its block. Memory from before the block is used as it is."""

    def __init__(self) -> None:
        super().__init__()
        self.unrepeatable = ""
        self._steps: list[_Step] = []
        self._buffers = WeakIdKeyDictionary()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or PyTorch would import its compiler, which takes seconds

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = kwargs or {}
        result = function(*args, **options)
        if function is _aten.as_strided_.default:  # from pooling; later steps note the new view
            return result
        if not _is_repeatable(function, args, options, result):
            self.unrepeatable = str(function)
        step = _Step(function, list(map(self._noted, args)), options)
        given = [each.untyped_storage() for each in args if isinstance(each, Tensor)]
        for place, each in enumerate(_each(result)):
            if isinstance(each, Tensor) and each.untyped_storage() not in given:
                step.made[place] = _Buffer(step, _Geometry.of(each))
                self._buffers[each.untyped_storage()] = step.made[place]
        if step.made or function._schema.is_mutable:
            self._steps.append(step)
        return result

    def deliver(self, result: Tensor, place: Tensor) -> None:
        """End with the vector `result` in `place`. If it can be made there, it is not copied."""
        view = self._noted(result)
        is_all = result.is_contiguous() and result.untyped_storage().nbytes() == place.nbytes
        maker = view.buffer.maker if isinstance(view, _View) and is_all else None
        if not maker or not maker.made or maker.function not in (_aten.mm.default, *_ALLOCATIONS):
            self._steps.append(_Step(Tensor.copy_, [place, view], {}))
            return
        buffer = maker.made.pop(0)
        buffer.home = place
        if maker.function is _aten.mm.default:
            maker.function = _aten.mm.out
            maker.options = {"out": _View(buffer, buffer.geometry).at_home()}

    def finished(self) -> list[_Step]:
        """The steps, each knowing which buffers it reads, and which it is the last to need."""
        needed_later: set[_Buffer] = set()
        kept = []
        for step in reversed(self._steps):
            if step.function in _ALLOCATIONS and needed_later.isdisjoint(step.made.values()):
                continue
            for place, each in enumerate(step.arguments):
                if isinstance(each, _View) and each.buffer.home is None:
                    step.views[place] = each
                elif isinstance(each, _View):
                    step.arguments[place] = each.at_home()
            used = {*step.made.values(), *(view.buffer for view in step.views.values())}
            step.ended = list(used - needed_later)
            needed_later |= used
            if step.function in _IN_PLACE and step.may_overwrite():
                step.function = _IN_PLACE[step.function]
            kept.append(step)
        return kept[::-1]

    def _noted(self, argument: Any) -> Any:
        if not isinstance(argument, Tensor):
            return argument
        buffer = self._buffers.get(argument.untyped_storage())
        return _View(buffer, _Geometry.of(argument)) if buffer else argument.detach()


def _is_repeatable(function: Any, args: Any, options: dict[str, Any], result: Any) -> bool:
    """Not if it hands Python a value, reshapes a tensor in place, or takes one out of sight."""
    out_of_sight = [*options.values(), *(x for each in args if type(each) is list for x in each)]
    return (
        all(isinstance(each, Tensor | None) for each in _each(result))
        and torch.Tag.inplace_view not in function.tags
        and not any(isinstance(each, Tensor) for each in out_of_sight)
    )


def _each(result: Any) -> Sequence[Any]:
    return result if isinstance(result, tuple | list) else (result,)
