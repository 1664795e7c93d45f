"""The only round loop: choose clients, sum their reports in a fixed order, merge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from ..core.randomness import generator
from ..core.settings import Settings
from ..core.storage import Tensors
from .algorithm import Algorithm
from .client import Client, Objective

# BatchNorm's statistics and Adam's state are only ever averaged, whatever the algorithm does
# with the weights: extrapolating them could make a variance negative.
CARRIED = "carried/"


class DivergedError(ArithmeticError):
    """Training produced a NaN or an infinity."""


@dataclass(frozen=True)
class Turn:
    """A client's part in a round, with its share of the round's rows and of all rows."""

    round: int
    client: int
    share: float
    population_share: float


@dataclass(frozen=True)
class Round:
    """A finished round, with the bytes that it sent to and from its clients."""

    number: int
    state: Tensors  # the algorithm's server state, and what is carried
    bytes_down: int
    bytes_up: int


class Cohort(Protocol):
    """All the clients, and the memory of each."""

    sizes: Sequence[int]

    def train(self, state: Tensors, turns: Sequence[Turn]) -> Iterator[Tensors]:
        """Each turn's report, in the order of `turns`."""


def federate(
    algorithm: Algorithm, state: Tensors, cohort: Cohort, settings: Settings, rounds: range
) -> Iterator[Round]:
    """Run `rounds` from `state`, and yield each. Raises DivergedError on a NaN or an infinity."""
    for number in rounds:
        turns = choose_turns(cohort.sizes, settings, number)
        total: Tensors = {}
        bytes_up = 0
        for turn, report in zip(turns, cohort.train(state, turns), strict=True):
            require_finite(report, f"round {number}, client {turn.client}: the update")
            bytes_up += _bytes(report)
            for name, value in report.items():
                total[name] = total[name].add_(value) if name in total else value.clone()
        bytes_down = len(turns) * _bytes(_public(state))
        server, (reports, carried) = split(state)[0], split(total)
        state = algorithm.merge(server, reports) | _as_carried(carried)
        require_finite(state, f"round {number}: the server's state")
        yield Round(number, state, bytes_down, bytes_up)


def choose_turns(sizes: Sequence[int], settings: Settings, number: int) -> list[Turn]:
    """The round's clients, largest first: that order keeps workers busy, and is the sum's."""
    able = [client for client, size in enumerate(sizes) if size]
    count = max(1, round(settings.fraction * len(able)))
    drawn = torch.randperm(len(able), generator=generator("clients", settings.seed, number))
    chosen = sorted((able[i] for i in drawn[:count].tolist()), key=lambda k: (-sizes[k], k))
    rows, all_rows = sum(sizes[client] for client in chosen), sum(sizes)
    return [Turn(number, k, sizes[k] / rows, sizes[k] / all_rows) for k in chosen]


def take_turn(
    algorithm: Algorithm,
    objective: Objective,
    settings: Settings,
    turn: Turn,
    state: Tensors,
    memory: Tensors,
) -> tuple[Tensors, Tensors]:
    """One client's part of a round: its report and its new memory."""
    server, carried = split(_public(state))
    client = Client(objective, settings, turn.round, turn.share, turn.population_share, carried)
    report, memory = algorithm.local(client, server, memory)
    averaged = client.optimizer_state | {"statistics": objective.statistics()}
    return report | _as_carried({k: v.mul_(turn.share) for k, v in averaged.items()}), memory


def first_state(weights: torch.Tensor, statistics: torch.Tensor) -> Tensors:
    """The server's state before round 1, from a model's weights and buffers."""
    return {"weights": weights} | _as_carried({"statistics": statistics})


def split(state: Tensors) -> tuple[Tensors, Tensors]:
    """The algorithm's own tensors, and the carried ones."""
    own = {name: value for name, value in state.items() if not name.startswith(CARRIED)}
    return own, {k.removeprefix(CARRIED): v for k, v in state.items() if k not in own}


def require_finite(tensors: Tensors, what: str) -> None:
    """Raise DivergedError, naming `what`, if a tensor holds a NaN or an infinity."""
    for name, value in tensors.items():
        # A NaN or an infinity anywhere reaches the sum, which is much the quicker test.
        if not value.sum().isfinite():
            raise DivergedError(f"{what} is NaN or infinite (in {name!r}); try a lower rate")


def _as_carried(tensors: Tensors) -> Tensors:
    return {CARRIED + name: value for name, value in tensors.items()}


def _public(state: Tensors) -> Tensors:
    return {name: value for name, value in state.items() if not name.startswith("_")}


def _bytes(tensors: Tensors) -> int:
    return sum(value.nbytes for value in tensors.values())
