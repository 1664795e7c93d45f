"""Network: a model whose weights are one flat vector, with its gradients and predictions."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..core.storage import Tensors
from ..models.architecture import SquaresGradients
from .model_state import PRIVATE, whole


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
        self._parts = {
            None: (self._parameters, self._gradient),
            "shared": (shared, self._gradient[: self._shared_weights]),
            "private": (others, self._gradient[self._shared_weights :]),
        }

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
        # One row has no batch statistics, so it is normalised by the running ones.
        self._set_mode(training and len(x) > 1)
        if penalty:
            batch = self._traced(self.model, x, y)
            loss = F.cross_entropy(batch.logits, y) + penalty(batch)
        else:
            with self._autocast():
                loss = F.cross_entropy(self.model(x), y)
        parameters, place = self._parts[only]
        parts = torch.autograd.grad(loss, parameters, materialize_grads=True)
        torch.cat([part.flatten() for part in parts], out=place)
        return self._gradient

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
        self._set_mode(False)
        with torch.no_grad(), self._autocast():
            logits: Tensor = self.model(x)
        return logits.float()

    def _traced(self, forward: Callable[[Tensor], Tensor], x: Tensor, y: Tensor) -> Batch:
        read: list[Tensor] = []
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
            for layer in self._dense
        ]
        try:
            with self._autocast():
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
        return torch.autocast(self.weights.device.type, torch.bfloat16, enabled=self._bfloat16)
