"""How long a run would take on this machine, from a few timed steps on random inputs."""

import heapq
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import torch

from ..algorithms import Algorithm
from ..core import machine
from ..core.settings import Settings
from ..training.client import Turn
from ..training.inputs import Inputs
from ..training.rounds import first_memory, first_state
from ..workers import tasks
from .start import Start

_TIMED_STEPS = 5
_CLASSES = 10
_FORWARD_SHARE = 1 / 3  # of a training step


def round_seconds(
    algorithm: Algorithm,
    settings: Settings,
    shape: tuple[int, ...],
    sizes: Sequence[int],
    test_rows: int,
    workers: int,
) -> float:
    """`settings` are complete, and `shape` is that of the model's input."""
    per_client, per_step = _measure(
        algorithm, replace(settings, epochs=1, seed=0, replay=False), shape
    )
    per_row = per_step / settings.batch_size
    lanes = [0.0] * max(1, workers // (settings.threads or 1))
    for size in sorted(sizes, reverse=True):
        heapq.heapreplace(lanes, lanes[0] + per_client + per_row * size * settings.epochs)
    return max(lanes) * settings.fraction + test_rows * per_row * _FORWARD_SHARE / len(lanes)


def trial_client(
    algorithm: Algorithm, settings: Settings, inputs: Inputs
) -> Callable[[torch.Tensor], object]:
    """A function that takes one client's turn in this process, on given rows and made-up labels."""
    machine.keep_freed_memory()  # as a worker does
    start = Start(algorithm, settings, inputs.shape, _CLASSES)
    model = start.model()
    state, memory = first_state(model), first_memory(model)
    key = f"trial {settings} {inputs.shape} {start.private}"
    job = tasks.Job(key, algorithm, settings, inputs, _CLASSES, settings.batch_size, start.private)

    def train(x: torch.Tensor) -> object:
        rows = {"x": x, "y": torch.arange(len(x)) % _CLASSES}
        return tasks.train(job, [Turn(1, 0, 1.0, 1.0, 1)], state, rows, memory)

    return train


@cache
def _measure(
    algorithm: Algorithm, settings: Settings, shape: tuple[int, ...]
) -> tuple[float, float]:
    inputs = Inputs(shape, (0.0,) * shape[0], (1.0,) * shape[0], settings.augment or "none")
    train = trial_client(algorithm, settings, inputs)

    def timed(steps: int) -> float:
        x = torch.rand(steps * settings.batch_size, *shape[1:], shape[0])
        started = time.perf_counter()
        train(x)
        return time.perf_counter() - started

    timed(2)  # warms up
    one, many = min(timed(1), timed(1)), timed(1 + _TIMED_STEPS)
    per_step = max(many - one, many / 2) / _TIMED_STEPS
    return max(0, one - per_step), per_step
