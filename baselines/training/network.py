"""Network: a model whose weights are one flat vector, with its gradients and predictions."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..core.storage import Tensors
from ..models.architecture import FixedOperations, SquaresGradients
from ..models.layout import ChannelsLast, gains_from_channels_last
from ..models.plain import DROPOUTS, BatchSizes, plain_operations
from ..models.predictable import is_predictable
from .chain import Chain, Route
from .cpu_pass import CpuPass, UnrepeatableError
from .model_state import PRIVATE, whole
from .recording import CudaPass, RecordedPass

_SCORED_AT_ONCE = {"cpu": 100, "cuda": 1000}
_MOST_SCORED_AT_ONCE, _SCORED_VALUES = 250, 2**20


class Batch(NamedTuple):
    """A batch's way through a model. `representation` is what its last dense layer read."""

    inputs: Tensor
    labels: Tensor
    representation: Tensor
    logits: Tensor


Penalty = Callable[[Batch], Tensor]


class Network:
    """`model` on `device`, with its trainable parameters as views of the vector `weights`.

    In that vector and in `statistics`, the layers named in `private` come last.
    """

    def __init__(
        self,
        model: nn.Module,
        device: str = "cpu",
        precision: str | None = None,
        private: Collection[str] = (),
    ) -> None:
        self.model = model.to(device)
        saved = model.state_dict(keep_vars=True)
        kept = {
            id(tensor)
            for layer in map(model.get_submodule, private)
            for tensor in (*layer.parameters(), *layer.buffers())
        }
        self.private_names = {name for name, tensor in saved.items() if id(tensor) in kept}
        self._parameter_names = self._shared_first(
            [name for name, each in model.named_parameters() if each.requires_grad]
        )
        self._buffer_names = self._shared_first(
            [name for name, _ in model.named_buffers() if name in saved]
        )
        self._parameters = list(map(model.get_parameter, self._parameter_names))
        self.weights = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self._parameters)  # views, not copies
        self._gradient = torch.empty_like(self.weights)
        self._dense = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
        self._bfloat16 = precision == "bfloat16"

        count = sum(name not in self.private_names for name in self._parameter_names)
        shared, others = self._parameters[:count], self._parameters[count:]
        self._shared_weights = sum(each.numel() for each in shared)
        self._shared_statistics = sum(
            saved[name].numel() for name in self._buffer_names if name not in self.private_names
        )
        self._parts = {None: self._parameters, "shared": shared, "private": others}
        self._spans = {
            None: slice(None),
            "shared": slice(self._shared_weights),
            "private": slice(self._shared_weights, None),
        }
        self.is_fixed = False
        self.rows_at_once = _SCORED_AT_ONCE[self.weights.device.type]
        self._layout: Callable[[], AbstractContextManager[Any]] = nullcontext
        self._chain: Chain | None = None
        self._recorded: RecordedPass | None = None

    def specialise(self, x: Tensor) -> None:
        """Choose the fastest passes for training batches like `x`. This spoils the statistics.

        Afterwards `is_fixed` says whether the model is known to treat every batch alike, with no
        random numbers, and `rows_at_once` how many rows are best scored together.
        """
        two_rows = x.new_zeros(2, *x.shape[1:])
        operations = plain_operations(self.model, torch.zeros_like(x) if len(x) > 1 else two_rows)
        is_certain = operations and not any(each.kind in DROPOUTS for each in operations)
        is_ours = isinstance(self.model, FixedOperations)
        self.is_fixed = bool(is_certain) or is_ours
        labels = x.new_zeros(len(x), dtype=torch.int64)
        if x.is_cuda:
            if self.is_fixed:
                self._recorded = CudaPass(self.gradient, x, labels)
            return
        # So many rows take less room than a training batch, or little in any case.
        rows = max(self.rows_at_once, 4 * len(x), _SCORED_VALUES // x[0].numel())
        self.rows_at_once = min(rows, _MOST_SCORED_AT_ONCE)
        if not is_ours and gains_from_channels_last(self.model, two_rows):
            self._layout = ChannelsLast
        if operations and not self._bfloat16:
            self._chain = chain = Chain(operations, len(x))
            self._batch_sizes = BatchSizes(self.model, operations)
            self._to_weights = self._routes(chain, self.weights)
            self._to_gradient = self._routes(chain, self._gradient)
        elif is_ours or is_predictable(self.model):
            with suppress(UnrepeatableError):
                self._recorded = CpuPass(self._by_autograd, x.clone(), labels, self._gradient)

    def statistics(self) -> Tensor:
        """BatchNorm's running statistics, and any other buffers, as one vector."""
        buffers = [self.model.get_buffer(name).flatten() for name in self._buffer_names]
        return torch.cat([self.weights[:0], *buffers]).to(self.weights.dtype)

    def state(self) -> Tensors:
        """A copy of the weights and statistics, in the parts that `model_state` describes."""
        state = {}
        for name, vector, shared in (
            ("weights", self.weights.clone(), self._shared_weights),
            ("statistics", self.statistics(), self._shared_statistics),
        ):
            state[name] = vector[:shared]
            if self.private_names:
                state[PRIVATE + name] = vector[shared:]
        return state

    def load(self, model: Tensors) -> None:
        """Copy in weights and statistics, as `state` gives them."""
        self.weights.copy_(whole(model, "weights"))
        self.load_statistics(model)

    def load_statistics(self, model: Tensors) -> None:
        """Copy in the statistics alone."""
        if not self._buffer_names:
            return
        for name, values in self._as_buffers(whole(model, "statistics")).items():
            self.model.get_buffer(name).copy_(values)

    def gradient(
        self,
        x: Tensor,
        y: Tensor,
        training: bool = True,
        penalty: Penalty | None = None,
        only: str | None = None,
    ) -> Tensor:
        """The gradient of the mean loss and any `penalty`, in a vector that the next overwrites.

        With `only`, "shared" or "private", the other part of that vector means nothing.
        """
        training = training and _can_train(x)
        if not penalty and (chain := self._chain_for(x, training)):
            chain.add_gradient(x, y, training, self._to_gradient[only], keep=0, scale=1)
        elif training and not penalty and (recorded := self._recorded_for(x, only)):
            recorded(x, y)
        else:
            parts = self._by_autograd(x, y, training, penalty, only)
            torch.cat([part.flatten() for part in parts], out=self._gradient[self._spans[only]])
        return self._gradient

    def descend(self, x: Tensor, y: Tensor, rate: float, only: str | None = None) -> None:
        """Take one step of plain SGD, on all the weights or `only` on one part."""
        training = _can_train(x)
        if chain := self._chain_for(x, training):
            chain.add_gradient(x, y, training, self._to_weights[only], 1, -rate)
        elif x.is_cuda or self._recorded_for(x, only):
            span = self._spans[only]
            self.weights[span].sub_(self.gradient(x, y, only=only)[span], alpha=rate)
        else:
            parts = self._by_autograd(x, y, only=only)
            with torch.no_grad():
                for parameter, part in zip(self._parts[only], parts, strict=True):
                    parameter.sub_(part, alpha=rate)

    def under(self, model: Tensors, batch: Batch) -> Batch:
        """The same inputs through another model's weights, in eval mode and with no gradient."""
        sizes = [each.numel() for each in self._parameters]
        tensors = self._as_buffers(whole(model, "statistics"))
        for name, like, values in zip(
            self._parameter_names,
            self._parameters,
            whole(model, "weights").split(sizes),
            strict=True,
        ):
            tensors[name] = values.view_as(like)

        def forward(x: Tensor) -> Tensor:
            logits: Tensor = torch.func.functional_call(self.model, tensors, x)
            return logits

        self._set_mode(False)
        with torch.no_grad():
            return self._traced(forward, batch.inputs, batch.labels)

    def squared_gradients(self, x: Tensor, y: Tensor) -> Tensor:
        """The sum over rows of each row's own gradient squared, in eval mode."""
        self._set_mode(False)
        if isinstance(self.model, SquaresGradients):
            with self._autocast():
                squares = self.model.squared_gradients(x, y)
            named = dict(zip(dict(self.model.named_parameters()), squares, strict=True))
            return torch.cat([named[name].flatten() for name in self._parameter_names])
        total = torch.zeros_like(self.weights)
        for row, label in zip(x.split(1), y.split(1), strict=True):
            gradient = self.gradient(row, label, training=False)
            total.addcmul_(gradient, gradient)
        return total

    def logits(self, x: Tensor) -> Tensor:
        """A batch's float32 logits, in eval mode."""
        if chain := self._chain_for(x, training=False):
            return chain.scoring.logits(x)
        self._set_mode(False)
        with torch.no_grad(), self._autocast(), self._layout():
            logits: Tensor = self.model(x)
        return logits.float()

    def _chain_for(self, x: Tensor, training: bool) -> Chain | None:
        return self._chain if self._chain and self._batch_sizes.include(x, training) else None

    def _recorded_for(self, x: Tensor, only: str | None) -> RecordedPass | None:
        # Private layers alone need little of the backward pass, and a CPU gains more by that.
        is_faster = x.is_cuda or only != "private"
        return self._recorded if self._recorded and self._recorded.fits(x) and is_faster else None

    def _by_autograd(
        self,
        x: Tensor,
        y: Tensor,
        training: bool = True,
        penalty: Penalty | None = None,
        only: str | None = None,
    ) -> tuple[Tensor, ...]:
        self._set_mode(training and _can_train(x))
        if penalty:
            batch = self._traced(self.model, x, y)
            loss = F.cross_entropy(batch.logits, y) + penalty(batch)
        else:
            with self._autocast(), self._layout():
                loss = F.cross_entropy(self.model(x), y)
        return torch.autograd.grad(loss, self._parts[only], materialize_grads=True)

    def _routes(self, chain: Chain, vector: Tensor) -> dict[str | None, Route]:
        """For each part of the weights, the way to its places in a vector like theirs."""
        pieces = vector.split([each.numel() for each in self._parameters])
        places = dict(zip(map(id, self._parameters), pieces, strict=True))
        return {
            part: chain.route({id(each): places[id(each)] for each in parameters})
            for part, parameters in self._parts.items()
        }

    def _traced(self, forward: Callable[[Tensor], Tensor], x: Tensor, y: Tensor) -> Batch:
        read: list[Tensor] = []
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
            for layer in self._dense
        ]
        try:
            with self._autocast(), self._layout():
                logits = forward(x)
        finally:
            for hook in hooks:
                hook.remove()
        if not read:
            raise ValueError("a penalty needs the model's representation, but no nn.Linear ran")
        dtype = self.weights.dtype
        return Batch(x, y, read[-1].flatten(1).to(dtype), logits.to(dtype))

    def _as_buffers(self, statistics: Tensor) -> Tensors:
        likes = [self.model.get_buffer(name) for name in self._buffer_names]
        parts = statistics.split([like.numel() for like in likes])
        return {
            name: (values if like.is_floating_point() else values.round()).view_as(like).to(like)
            for name, like, values in zip(self._buffer_names, likes, parts, strict=True)
        }

    def _shared_first(self, names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: name in self.private_names)

    def _set_mode(self, training: bool) -> None:
        if self.model.training != training:
            self.model.train(training)

    def _autocast(self) -> torch.autocast:
        # A recorded pass must cast the weights itself, so no cast is cached.
        device = self.weights.device.type
        return torch.autocast(device, torch.bfloat16, self._bfloat16, cache_enabled=False)


def _can_train(x: Tensor) -> bool:
    """One row has no batch statistics, so it goes through the model in eval mode."""
    return len(x) > 1
