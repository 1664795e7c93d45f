"""A client's rows and a network, as the objective of one round."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import torch
from torch import Tensor

from ..core.randomness import generator, seed_for, seed_torch
from ..core.settings import Settings
from ..core.storage import Tensors
from .client import Descends
from .inputs import Inputs
from .network import Batch, Network, Penalty

MIN_FISHER_ROWS = 16
MIN_NORMALISED_ROWS = 8


def batch_sizes(rows: int, batch_size: int) -> list[int]:
    """A last batch of one row joins the batch before it: BatchNorm cannot train on one."""
    full, rest = divmod(rows, batch_size)
    if rest == 1 and full:
        return [batch_size] * (full - 1) + [batch_size + 1]
    sizes = [batch_size] * full
    if rest:
        sizes.append(rest)
    return sizes


class RowsObjective(Descends):
    """The `Objective` of a client that holds rows `x`, each of one `y` of the `classes`.

    It seeds torch's global generator, which dropout draws from.
    """

    _batch_random: torch.Generator

    def __init__(
        self,
        network: Network,
        inputs: Inputs,
        x: Tensor,
        y: Tensor,
        classes: int,
        settings: Settings,
        round: int,
        client: int,
    ) -> None:
        self._network, self._inputs, self._x, self._y = network, inputs, x, y
        self._settings, self._sizes = settings, batch_sizes(len(y), settings.batch_size)
        self._classes = classes
        self._stream = settings.seed, 0 if settings.replay else round, client
        self._start_streams()
        self._fisher_stream = settings.seed, round, client
        self.weights, self.steps = network.weights, settings.epochs * len(self._sizes)
        self.rows_trained = 0

    def gradients(
        self, epochs: int | None = None, penalty: Penalty | None = None, only: str | None = None
    ) -> Iterator[Tensor]:
        for x, y in self._epochs(epochs):
            yield self._network.gradient(x, y, penalty=penalty, only=only)

    def descend(self, rate: float, epochs: int | None, only: str | None) -> None:
        for x, y in self._epochs(epochs):
            self._network.descend(x, y, rate, only)

    def full_gradient(self) -> Tensor:
        total = torch.zeros_like(self.weights)
        # Even batches: BatchNorm over two or three rows gives gradients a thousand times too large.
        rows, count = len(self._y), len(self._sizes)
        for x, y in self._epoch([(rows + k) // count for k in range(count)]):
            gradient = self._network.gradient(x, y, training=rows >= MIN_NORMALISED_ROWS)
            total.add_(gradient, alpha=len(y) / rows)
        return total

    def fisher(self, share: float) -> Tensor:
        count = max(MIN_FISHER_ROWS, math.ceil(share * len(self._y)))
        sample = torch.randperm(len(self._y), generator=self._fisher_random)[:count]
        total = torch.zeros_like(self.weights)
        for rows in sample.split(self._settings.batch_size):
            total += self._network.squared_gradients(self._inputs(self._x[rows]), self._y[rows])
        return total.div_(len(sample))

    def last_batch_fisher(self) -> Tensor:
        rows = self._shuffled()[-self._sizes[-1] :]
        (x,) = self._inputs.batches(self._x, rows, self._sizes[-1:], self._batch_random)
        return self._network.gradient(x, self._y[rows], training=False).square() / len(self._sizes)

    def statistics(self) -> Tensor:
        return self._network.statistics()

    def label_counts(self) -> Tensor:
        return torch.bincount(self._y, minlength=self._classes)

    def under(self, model: Tensors, batch: Batch) -> Batch:
        return self._network.under(model, batch)

    @contextmanager
    def aside(self, model: Tensors) -> Iterator[None]:
        before, batch_random = self._network.state(), self._batch_random
        device = self.weights.device
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            self._start_streams()
            self._network.load(model)
            yield
        self._network.load(before)
        self._batch_random = batch_random

    def _start_streams(self) -> None:
        self._batch_random = generator("batches", *self._stream)
        seed_torch(seed_for("dropout", *self._stream), self._x.device)

    @cached_property
    def _fisher_random(self) -> torch.Generator:
        return generator("fisher", *self._fisher_stream)

    def _shuffled(self) -> Tensor:
        return torch.randperm(len(self._y), generator=self._batch_random).to(self._y.device)

    def _epochs(self, count: int | None) -> Iterator[tuple[Tensor, Tensor]]:
        for _ in range(self._settings.epochs if count is None else count):
            yield from self._epoch(self._sizes)

    def _epoch(self, sizes: list[int]) -> Iterator[tuple[Tensor, Tensor]]:
        order = self._shuffled()
        self.rows_trained += len(order)
        batches = self._inputs.batches(self._x, order, sizes, self._batch_random)
        return zip(batches, self._y.index_select(0, order).split(sizes), strict=True)
