"""Client: the only local training loop, as an algorithm sees it."""

from collections.abc import Callable, Iterator
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from ..core.settings import Settings
from ..core.storage import Tensors

_ADAM_STATE = ("adam_mean", "adam_square", "adam_step")


class Objective(Protocol):
    """One client's loss for one round, over a flat vector of weights."""

    weights: Tensor
    steps: int

    def gradients(self) -> Iterator[Tensor]:
        """Each step's gradient, taken at `weights` as they are when it is asked for."""

    def full_gradient(self) -> Tensor:
        """The gradient of the mean loss over all rows, at `weights`."""

    def fisher(self, share: float) -> Tensor:
        """The mean squared per-sample gradient at `weights`, over a random `share` of the rows."""

    def last_batch_fisher(self) -> Tensor:
        """The last batch's mean gradient at `weights`, squared, over the batch count."""

    def statistics(self) -> Tensor:
        """A copy of the model's buffers, such as BatchNorm's running statistics."""


class Client:
    """One client in one round, as `Algorithm.local` is given it. Weights are flat vectors.

    `share` is its part of this round's rows, and `population_share` of all rows. `round` counts
    from 1, and `steps` is how many local steps `train` takes.
    """

    def __init__(
        self,
        objective: Objective,
        settings: Settings,
        round: int,
        share: float,
        population_share: float,
        carried: Tensors,
    ) -> None:
        self.round, self.share, self.population_share = round, share, population_share
        self.steps, self.momentum = objective.steps, settings.momentum
        self.optimizer_state: Tensors = {}  # averaged over clients, and carried to the next round
        self._objective, self._settings, self._carried = objective, settings, carried

    def train(
        self,
        start: Tensor,
        correct: Callable[[Tensor, Tensor], object] | None = None,
        watch: Callable[[int, Tensor], object] | None = None,
    ) -> Tensor:
        """Take the round's local steps from `start`, and return the weights reached.

        `correct(weights, gradient)` may change the gradient in place before each step;
        `watch(step, weights)` sees the weights after it.
        """
        weights = self._at(start).weights
        step = self._adam(weights) if self._settings.optimizer == "adam" else self._sgd(weights)
        for number, gradient in enumerate(self._objective.gradients()):
            if correct:
                correct(weights, gradient)
            step(gradient)
            if watch:
                watch(number, weights)
        return weights.clone()

    def full_gradient(self, weights: Tensor) -> Tensor:
        """The gradient of the mean loss over all the client's rows."""
        return self._at(weights).full_gradient()

    def fisher(self, weights: Tensor, share: float = 1.0) -> Tensor:
        """The mean squared per-sample gradient, over a random `share` of the rows."""
        return self._at(weights).fisher(share)

    def last_batch_fisher(self, weights: Tensor) -> Tensor:
        """OpenFL's estimate: the last batch's mean gradient, squared, over the batch count."""
        return self._at(weights).last_batch_fisher()

    def _at(self, weights: Tensor) -> Objective:
        self._objective.weights.copy_(weights)
        return self._objective

    def _adam(self, weights: Tensor) -> Callable[[Tensor], object]:
        fresh = weights, weights, weights.new_zeros((), dtype=torch.float32)
        self.optimizer_state = {
            name: self._carried[name].clone() if name in self._carried else torch.zeros_like(like)
            for name, like in zip(_ADAM_STATE, fresh, strict=True)
        }
        mean, square, count = self.optimizer_state.values()
        lr, decay = self._lr, self._settings.weight_decay
        return lambda gradient: adam(
            [weights], [gradient], [mean], [square], [], [count], fused=True, amsgrad=False,
            beta1=0.9, beta2=0.999, lr=lr, weight_decay=decay, eps=1e-8, maximize=False,
        )  # fmt: skip

    def _sgd(self, weights: Tensor) -> Callable[[Tensor], object]:
        lr, decay = self._lr, self._settings.weight_decay
        if not self.momentum and not decay:  # on a tiny model, `sgd` costs ten times the step
            return lambda gradient: weights.sub_(gradient, alpha=lr)
        velocity = torch.zeros_like(weights) if self.momentum else None
        return lambda gradient: sgd(
            [weights], [gradient], [velocity], fused=True, weight_decay=decay,
            momentum=self.momentum, lr=lr, dampening=0.0, nesterov=False, maximize=False,
        )  # fmt: skip

    @property
    def _lr(self) -> float:
        assert self._settings.lr is not None
        return self._settings.lr
