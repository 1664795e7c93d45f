"""Network: a model whose weights are one flat vector, with its gradients and predictions."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..models.architecture import SquaresGradients


class Network:
    """`model` on `device`, with its trainable parameters as views of the vector `weights`."""

    def __init__(self, model: nn.Module, device: str = "cpu", precision: str | None = None) -> None:
        self.model = model.to(device)
        self._parameters = [p for p in model.parameters() if p.requires_grad]
        self.weights = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self._parameters)  # views, not copies
        self._gradient = torch.empty_like(self.weights)
        self._bfloat16 = precision == "bfloat16"
        saved = model.state_dict().keys()
        self._buffer_names = [name for name, _ in model.named_buffers() if name in saved]

    def statistics(self) -> Tensor:
        """BatchNorm's running statistics, and any other buffers, as one vector."""
        buffers = [self.model.get_buffer(name).flatten() for name in self._buffer_names]
        return torch.cat([self.weights[:0], *buffers]).to(self.weights.dtype)

    def load(self, weights: Tensor, statistics: Tensor) -> None:
        """Copy in a vector of weights, and one of buffers as `statistics` gives it."""
        self.weights.copy_(weights)
        buffers = [self.model.get_buffer(name) for name in self._buffer_names]
        for buffer, values in zip(
            buffers, statistics.split([b.numel() for b in buffers]), strict=True
        ):
            buffer.copy_((values if buffer.is_floating_point() else values.round()).view_as(buffer))

    def gradient(self, x: Tensor, y: Tensor, training: bool = True) -> Tensor:
        """The mean loss's gradient, in a vector that the next call overwrites."""
        # One row has no batch statistics, so it is normalised by the running ones.
        self._set_mode(training and len(x) > 1)
        with self._autocast():
            loss = F.cross_entropy(self.model(x), y)
        parts = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts], out=self._gradient)

    def squared_gradients(self, x: Tensor, y: Tensor) -> Tensor:
        """The sum over rows of each row's own gradient squared, in eval mode."""
        self._set_mode(False)
        if isinstance(self.model, SquaresGradients):
            with self._autocast():
                return torch.cat([part.flatten() for part in self.model.squared_gradients(x, y)])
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

    def _set_mode(self, training: bool) -> None:
        if self.model.training != training:
            self.model.train(training)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.weights.device.type, torch.bfloat16, enabled=self._bfloat16)
