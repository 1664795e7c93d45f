"""The ResNet runs' algorithm classes and round loop, on losses that are given as functions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..algorithms import Algorithm
from ..core.randomness import generator
from ..core.settings import Settings
from ..core.storage import Tensors
from ..training.client import Turn
from ..training.network import Batch
from ..training.rounds import federate, first_state, take_turn
from .gaussians import Gaussian


@dataclass(frozen=True)
class Loss:
    """A client's loss, as its gradient at given weights and its Fisher."""

    gradient: Callable[[Tensor], Tensor]
    fisher: Tensor  # its diagonal

    @classmethod
    def of(cls, gaussian: Gaussian) -> "Loss":
        """The Gaussian's negative log density."""
        precision = torch.from_numpy(gaussian.precision)
        at_origin = -precision @ torch.from_numpy(gaussian.mean)
        return cls(lambda weights: torch.addmv(at_origin, precision, weights), precision.diag())


class _Objective:
    def __init__(self, loss: Loss, noise: Tensor) -> None:
        self._loss, self._noise = loss, noise
        self.weights, self.steps = torch.zeros_like(noise[0]), len(noise)

    def gradients(self, *options: object) -> Iterator[Tensor]:
        return (noise.add_(self._loss.gradient(self.weights)) for noise in self._noise.clone())

    def full_gradient(self) -> Tensor:
        return self._loss.gradient(self.weights)

    def fisher(self, share: float) -> Tensor:
        return self._loss.fisher.clone()

    def last_batch_fisher(self) -> Tensor:
        return self.full_gradient().square() / self.steps

    def statistics(self) -> Tensor:
        return self.weights.new_zeros(0)

    def label_counts(self) -> Tensor:
        raise ValueError("a Gaussian client has no rows")

    def under(self, model: Tensors, batch: Batch) -> Batch:
        raise ValueError("a Gaussian client has no batches")

    def aside(self, model: Tensors) -> AbstractContextManager[None]:
        return nullcontext()


@dataclass
class _Cohort:
    algorithm: Algorithm
    losses: Sequence[Loss]
    settings: Settings
    steps: int
    noise: float

    def __post_init__(self) -> None:
        self.sizes: Sequence[int] = [1] * len(self.losses)
        self._memories: dict[int, Tensors] = {}

    def train(self, state: Tensors, turns: Sequence[Turn]) -> Iterator[Tensors]:
        for turn in turns:
            random = generator("noise", self.settings.seed, turn.round, turn.client)
            draws = torch.randn(
                self.steps, len(state["weights"]), generator=random, dtype=torch.float64
            )
            objective = _Objective(self.losses[turn.client], self.noise * draws)
            report, self._memories[turn.client] = take_turn(
                self.algorithm,
                objective,
                self.settings,
                turn,
                state,
                self._memories.get(turn.client, {}),
            )
            yield report


def simulate(
    algorithm: Algorithm,
    losses: Sequence[Loss],
    start: Sequence[float],
    *,
    rounds: int,
    steps: int,
    rate: float,
    noise: float = 0.0,
    seed: int = 0,
) -> np.ndarray:
    """The global weights at the start and after each round, under plain SGD on equal clients."""
    settings = Settings(optimizer="sgd", lr=rate, seed=seed)
    weights = torch.tensor(start, dtype=torch.float64)
    cohort = _Cohort(algorithm, losses, settings, steps, noise)
    with torch.inference_mode():
        done = federate(
            algorithm,
            first_state({"weights": weights, "statistics": weights[:0]}),
            cohort,
            settings,
            range(1, rounds + 1),
        )
        return torch.stack([weights, *(each.state["weights"] for each in done)]).numpy()
