"""Client: the only local training loop, as an algorithm sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from ..core.settings import Settings
from ..core.storage import Tensors
from .model_state import PRIVATE, in_parts, prefixed, separated, whole
from .network import Batch, Penalty
from .optimizers import is_plain_sgd, learning_rate, optimizer

Correction = Callable[[Tensor, Tensor], object]
_PREFIXES = {"shared": "", "private": PRIVATE}


class Objective(Protocol):
    """One client's loss for one round, over a flat vector of weights."""

    weights: Tensor
    steps: int

    def gradients(
        self, epochs: int | None, penalty: Penalty | None, only: str | None
    ) -> Iterator[Tensor]:
        """Each step's gradient, taken at `weights` as they are when it is asked for."""

    def full_gradient(self) -> Tensor:
        """The gradient of the mean loss over all rows, at `weights`."""

    def fisher(self, share: float) -> Tensor:
        """The mean squared per-sample gradient at `weights`, over a random `share` of the rows."""

    def last_batch_fisher(self) -> Tensor:
        """The last batch's mean gradient at `weights`, squared, over the batch count."""

    def statistics(self) -> Tensor:
        """A copy of the model's buffers, such as BatchNorm's running statistics."""

    def label_counts(self) -> Tensor:
        """How many of the rows have each class."""

    def under(self, model: Tensors, batch: Batch) -> Batch:
        """The batch as another model sees it."""

    def aside(self, model: Tensors) -> AbstractContextManager[None]:
        """A block in which it holds `model` and starts the round's random streams again.

        Afterwards its statistics and streams are as they were before.
        """


class Descends(ABC):
    """An objective that takes steps of plain SGD faster than it gives their gradients."""

    @abstractmethod
    def descend(self, rate: float, epochs: int | None, only: str | None) -> None:
        """Move `weights` by `rate` times each of the gradients that `gradients` would give."""


@dataclass(frozen=True)
class Turn:
    """A client's part in a round: its share of the round's rows and of all rows.

    `num_clients` counts all the clients that can train.
    """

    round: int
    client: int
    share: float
    population_share: float
    num_clients: int


class Client:
    """One client in one round, as an algorithm is given it. Weights are flat vectors.

    `number` is its number in the federation, and `num_clients` counts all that can train. `share`
    is its part of this round's rows, and `population_share` of all rows. `round` counts from 1,
    and `steps` is how many local steps `train` takes.
    """

    def __init__(
        self, objective: Objective, settings: Settings, turn: Turn, model: Tensors
    ) -> None:
        self.round, self.share = turn.round, turn.share
        self.number, self.num_clients = turn.client, turn.num_clients
        self.population_share = turn.population_share
        self.steps, self.momentum = objective.steps, settings.momentum
        self._objective, self._settings, self._turn = objective, settings, turn
        self._received, self._model = model, dict(model)
        self._optimizer_state: Tensors = {}
        self._shared = slice(len(model["weights"]))
        self._weights_are_lent = False  # by the objective: most turns never need a copy

    @property
    def label_counts(self) -> Tensor:
        """How many of its training rows have each of the federation's classes."""
        return self._objective.label_counts()

    def train(
        self,
        start: Tensor,
        correct: Correction | None = None,
        watch: Callable[[int, Tensor], object] | None = None,
        *,
        penalty: Penalty | None = None,
        epochs: int | None = None,
        only: str | None = None,
    ) -> Tensor:
        """Take the round's local steps from `start`, and return the weights reached.

        `penalty(batch)` is added to each batch's loss. `correct(weights, gradient)` may change the
        gradient in place before each step, and `watch(step, weights)` sees the weights after it.
        `epochs` replaces the run's. Private layers go on from where they are; with `only`, either
        the "private" or the "shared" layers move.
        """
        if only is not None and only not in _PREFIXES:
            raise ValueError(f"only must be 'shared' or 'private', not {only!r}")
        weights = self._at(start).weights
        spans = {"shared": self._shared, "private": slice(self._shared.stop, None)}
        moving = {
            part: span
            for part, span in spans.items()
            if only in (None, part) and len(weights[span])
        }
        if not moving:
            return start.clone()
        objective, settings, shared = self._objective, self._settings, weights[self._shared]
        is_plain = is_plain_sgd(settings) and not (correct or watch or penalty)
        if is_plain and isinstance(objective, Descends):
            objective.descend(learning_rate(settings, self.round), epochs, only)
        else:
            steps = [(span, self._optimizer(part, weights[span])) for part, span in moving.items()]
            for number, gradient in enumerate(objective.gradients(epochs, penalty, only)):
                if settings.clip:
                    _clip(gradient[spans[only]] if only else gradient, settings.clip)
                if correct:
                    correct(shared, gradient[self._shared])
                for span, step in steps:
                    step(gradient[span])
                if watch:
                    watch(number, shared)
        self._model |= in_parts("weights", weights, self._model)
        self._weights_are_lent = True
        return shared.clone()

    def train_copy(
        self,
        model: Tensors,
        correct: Correction | None = None,
        *,
        penalty: Penalty | None = None,
        epochs: int | None = None,
    ) -> Tensors:
        """Train a second model as `train` would, with no effect on the first, and return it.

        `model` is `{"weights": w}`, or an earlier result: that also has its own statistics and
        optimizer state. The copy meets the batches that the round began with.
        """
        self._keep_weights()
        start = self._completed(model)
        with self._objective.aside(start):
            copy = Client(self._objective, self._settings, self._turn, start)
            copy.train(start["weights"], correct, penalty=penalty, epochs=epochs)
            return copy.snapshot(with_optimizer=True)

    def snapshot(self, with_optimizer: bool = False) -> Tensors:
        """The model as `train` last left it: its `weights`, `statistics` and private layers."""
        self._keep_weights()
        weights = {k: v for k, v in self._model.items() if k in ("weights", PRIVATE + "weights")}
        model = weights | in_parts("statistics", self._objective.statistics(), self._model)
        return model | self._optimizer_state if with_optimizer else model

    def under(self, model: Tensors, batch: Batch) -> Batch:
        """In a penalty: the batch as another model sees it, in eval mode and with no gradient.

        `model` is `{"weights": w}`, or what `snapshot` or `train_copy` gave.
        """
        return self._objective.under(self._completed(model), batch)

    def full_gradient(self, weights: Tensor) -> Tensor:
        """The gradient of the mean loss over all the client's rows."""
        gradient = self._at(weights).full_gradient()[self._shared]
        if self._settings.clip:
            _clip(gradient, self._settings.clip)
        return gradient

    def fisher(self, weights: Tensor, share: float = 1.0) -> Tensor:
        """The mean squared per-sample gradient, over a random `share` of the rows."""
        return self._at(weights).fisher(share)[self._shared]

    def last_batch_fisher(self, weights: Tensor) -> Tensor:
        """OpenFL's estimate: the last batch's mean gradient, squared, over the batch count."""
        return self._at(weights).last_batch_fisher()[self._shared]

    def _keep_weights(self) -> None:
        if self._weights_are_lent:
            self._model |= in_parts("weights", self._objective.weights.clone(), self._model)
            self._weights_are_lent = False

    def _at(self, weights: Tensor) -> Objective:
        self._keep_weights()
        self._objective.weights.copy_(whole(self._model | {"weights": weights}, "weights"))
        return self._objective

    def _completed(self, model: Tensors) -> Tensors:
        """What `model` lacks of weights and statistics is as the client received it."""
        names = [
            prefix + name for prefix in _PREFIXES.values() for name in ("weights", "statistics")
        ]
        return {name: self._received[name] for name in names if name in self._received} | model

    def _optimizer(self, part: str, weights: Tensor) -> Callable[[Tensor], object]:
        # The shared layers restart from what was received, as their weights do from `start`.
        saved = self._received
        if part == "private":
            saved = separated(PRIVATE, saved | self._optimizer_state)[1]
        step, state = optimizer(weights, self._settings, self.round, saved)
        self._optimizer_state |= prefixed(_PREFIXES[part], state)
        return step


def all_but_shared_weights(client: Client) -> Tensors:
    """The rest of `client.snapshot(with_optimizer=True)`."""
    private = {k: v.clone() for k, v in client._model.items() if k == PRIVATE + "weights"}
    statistics = in_parts("statistics", client._objective.statistics(), client._model)
    return private | statistics | client._optimizer_state


def _clip(gradient: Tensor, norm: float) -> None:
    gradient.mul_((norm / gradient.norm()).clamp(max=1))
