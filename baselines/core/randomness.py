"""Every random stream of a run, derived from (seed, round, client) and from nothing else."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_PURPOSES = ("weights", "clients", "batches", "dropout", "fisher", "noise")
_global_state = threading.RLock()


def seed_for(purpose: str, seed: int, round: int = 0, client: int = 0) -> int:
    """The 64-bit seed of one purpose's stream, for a run's seed, a round and a client."""
    sequence = np.random.SeedSequence([_PURPOSES.index(purpose), seed, round, client])
    return int(sequence.generate_state(1, np.uint64)[0])


def generator(purpose: str, seed: int, round: int = 0, client: int = 0) -> torch.Generator:
    """A new torch generator at the start of the stream that `seed_for` names."""
    return torch.Generator().manual_seed(seed_for(purpose, seed, round, client))


def seed_torch(seed: int, device: torch.device | None = None) -> None:
    """Seed the global generators of the CPU and `device`: far sooner than `torch.manual_seed`."""
    torch.default_generator.manual_seed(seed)
    if device is not None and device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)


@contextmanager
def torch_state(seed: int, threads: int) -> Iterator[None]:
    """Sole use of torch's global generator and thread count, both put back afterwards."""
    with _global_state, torch.random.fork_rng(devices=[]), using_threads(threads):
        seed_torch(seed)
        yield


@contextmanager
def global_streams(seed: int) -> Iterator[None]:
    """Seed torch's, NumPy's and Python's global generators for a user's code; restore them."""
    with torch_state(seed, 1):
        of_python, of_numpy = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)


@contextmanager
def using_threads(threads: int) -> Iterator[None]:
    """Set torch's thread count for the length of the block."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
