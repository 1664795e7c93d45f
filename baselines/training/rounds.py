"""The only round loop: choose clients, gather their reports in a fixed order, merge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import psutil
import torch

from ..core.randomness import generator
from ..core.settings import Settings
from ..core.storage import Tensors
from .algorithm import Algorithm
from .client import Client, Objective, Turn, all_but_shared_weights
from .model_state import PRIVATE, prefixed, separated

# BatchNorm's statistics and Adam's state are only ever averaged, whatever the algorithm does
# with the weights: extrapolating them could make a variance negative.
# In a client's memory, its private layers are what is carried.
CARRIED = "carried/"
_SENT = "counted/bytes"  # a report's own size, which is summed with the rest


class DivergedError(ArithmeticError):
    """Training produced a NaN or an infinity."""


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
        """The turns' reports in order, each lent until the next is asked for.

        Unless they are stacked, neighbours may come summed.
        """


def federate(
    algorithm: Algorithm, state: Tensors, cohort: Cohort, settings: Settings, rounds: range
) -> Iterator[Round]:
    """Run `rounds` from `state`, and yield each. Raises DivergedError on a NaN or an infinity."""
    for number in rounds:
        turns = choose_turns(cohort.sizes, settings, number)
        reports, server = cohort.train(state, turns), split(state)[0]
        bytes_down = len(turns) * _bytes(_public(state))
        del state  # what it carries is twice the model's size, and only clients need that
        state, bytes_up = _merged(algorithm, server, reports, len(turns))
        require_finite(state, f"round {number}: the server's state")
        yield Round(number, state, bytes_down, bytes_up)


def _merged(
    algorithm: Algorithm, server: Tensors, reports: Iterator[Tensors], clients: int
) -> tuple[Tensors, int]:
    """The next state, and the bytes that the clients sent."""
    total = Sum(may_keep=False)
    for place, report in enumerate(reports):
        summed = report
        if algorithm.stacks_reports:
            summed = {k: v for k, v in report.items() if k == _SENT or k.startswith(CARRIED)}
            _stack(total.tensors, {k: report[k] for k in report if k not in summed}, place, clients)
        total.add(summed)
        del report, summed  # before the next is read
    bytes_up = int(total.tensors.pop(_SENT))
    gathered, carried = split(total.tensors)
    return algorithm.merge(server, gathered) | prefixed(CARRIED, carried), bytes_up


class Sum:
    """Reports added up by name, in `tensors`. With `may_keep`, a lone report is not copied."""

    def __init__(self, may_keep: bool) -> None:
        self.tensors: Tensors = {}
        self._may_keep = may_keep
        self._own: set[str] = set()

    def add(self, report: Tensors) -> None:
        """Add each of the report's tensors to the one of that name."""
        for name, value in report.items():
            if name in self._own:
                self.tensors[name].add_(value)
            elif name in self.tensors:
                self.tensors[name] = self.tensors[name] + value
                self._own.add(name)
            elif self._may_keep:
                self.tensors[name] = value
            else:
                self.tensors[name] = value.clone()
                self._own.add(name)


def _stack(total: Tensors, report: Tensors, place: int, clients: int) -> None:
    """Make `report` row `place` of the tensors in `total`."""
    if place == 0:
        needed, free = clients * _bytes(report), psutil.virtual_memory().available
        if needed > free:
            raise ValueError(
                f"the unsummed reports of {clients:,} clients need {needed / 1e9:.1f} GB of "
                f"memory, and {free / 1e9:.1f} GB is free; lower fraction"
            )
        total |= {name: value.new_empty((clients, *value.shape)) for name, value in report.items()}
    shapes = {name: value.shape[1:] for name, value in split(total)[0].items() if name != _SENT}
    if shapes != {name: value.shape for name, value in report.items()}:
        raise ValueError("to be stacked, all clients' reports need the same keys and shapes")
    for name, value in report.items():
        total[name][place] = value


def choose_turns(sizes: Sequence[int], settings: Settings, number: int) -> list[Turn]:
    """The round's clients, largest first: that order keeps workers busy, and is the sum's."""
    able = [client for client, size in enumerate(sizes) if size]
    count = max(1, round(settings.fraction * len(able)))
    drawn = torch.randperm(len(able), generator=generator("clients", settings.seed, number))
    chosen = sorted((able[i] for i in drawn[:count].tolist()), key=lambda k: (-sizes[k], k))
    rows, all_rows = sum(sizes[client] for client in chosen), sum(sizes)
    return [Turn(number, k, sizes[k] / rows, sizes[k] / all_rows, len(able)) for k in chosen]


def take_turn(
    algorithm: Algorithm,
    objective: Objective,
    settings: Settings,
    turn: Turn,
    state: Tensors,
    memory: Tensors,
) -> tuple[Tensors, Tensors]:
    """One client's part of a round: its report, and its new memory with its private layers."""
    client, server, own_memory = _meet(objective, settings, turn, state, memory)
    report, own_memory = algorithm.local(client, server, own_memory)
    shared, private = separated(PRIVATE, all_but_shared_weights(client))
    averaged = {name: value * turn.share for name, value in shared.items()}
    report = report | prefixed(CARRIED, averaged)
    own_memory = own_memory | prefixed(CARRIED, private)
    require_finite(own_memory, f"round {turn.round}, client {turn.client}: its memory")
    require_finite(report, f"round {turn.round}, client {turn.client}: the update")
    return report | {_SENT: torch.tensor(_bytes(report))}, own_memory


def personal_model(
    algorithm: Algorithm,
    objective: Objective,
    settings: Settings,
    turn: Turn,
    state: Tensors,
    memory: Tensors,
) -> Tensors:
    """The model that a client is scored with."""
    chosen = algorithm.personal(*_meet(objective, settings, turn, state, memory))
    if not isinstance(chosen, dict) or "weights" not in chosen:
        raise ValueError(f"{algorithm.name}.personal must return a dict that has 'weights'")
    return model_of(state, memory) | chosen


def _meet(
    objective: Objective, settings: Settings, turn: Turn, state: Tensors, memory: Tensors
) -> tuple[Client, Tensors, Tensors]:
    """The `client`, `server` and `memory` that an algorithm's methods are given."""
    client = Client(objective, settings, turn, model_of(state, memory))
    return client, split(_public(state))[0], split(memory)[0]


def model_of(state: Tensors, memory: Tensors) -> Tensors:
    """The server's model, completed by the private layers in a client's memory."""
    private = prefixed(PRIVATE, split(memory)[1])
    return {"weights": state["weights"]} | split(state)[1] | private


def first_state(model: Tensors) -> Tensors:
    """The server's state before round 1, from the initial model."""
    return {"weights": model["weights"], CARRIED + "statistics": model["statistics"]}


def first_memory(model: Tensors) -> Tensors:
    """A client's memory before it has trained, from the initial model."""
    return prefixed(CARRIED, separated(PRIVATE, model)[1])


def split(state: Tensors) -> tuple[Tensors, Tensors]:
    """The algorithm's own tensors, and the carried ones."""
    return separated(CARRIED, state)


def require_finite(tensors: Tensors, what: str) -> None:
    """Raise DivergedError, naming `what`, if a tensor holds a NaN or an infinity."""
    for name, value in tensors.items():
        # A NaN or an infinity anywhere reaches the sum, which is much the quicker test.
        if not math.isfinite(value.sum()):
            raise DivergedError(f"{what} is NaN or infinite (in {name!r}); try a lower rate")


def _public(state: Tensors) -> Tensors:
    return {name: value for name, value in state.items() if not name.startswith("_")}


def _bytes(tensors: Tensors) -> int:
    return sum(value.nbytes for value in tensors.values())
