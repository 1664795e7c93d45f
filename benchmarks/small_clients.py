"""Whole rounds of many small MNIST clients, beside a careful stock loop.

A round is training a tenth of the clients, averaging, scoring all test rows and a checkpoint.
"""

import os
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from noniid_data import load_federation

from .our_training import whole_rounds

_FRACTION, _BATCH, _RATE, _ROUNDS = 0.1, 10, 0.05, 6


class Own(nn.Module):
    """A model as a user would write it."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 16, 3, padding=1), nn.Conv2d(16, 32, 3, padding=1)
        self.hidden, self.head = nn.Linear(32 * 7 * 7, 128), nn.Linear(128, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(F.relu(self.first(x)), 2)
        x = F.max_pool2d(F.relu(self.second(x)), 2)
        return self.head(F.relu(self.hidden(x.view(x.size(0), -1))))


class OwnWithDropout(Own):
    def forward(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(F.relu(self.first(x)), 2)
        x = F.max_pool2d(F.relu(self.second(x)), 2)
        x = F.relu(self.hidden(x.view(x.size(0), -1)))
        return self.head(F.dropout(x, 0.5, self.training))


class OwnWithSkip(Own):
    """No plain chain, so it runs as a recorded pass."""

    def __init__(self) -> None:
        super().__init__()
        self.residual = nn.Linear(128, 128)

    def forward(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(F.relu(self.first(x)), 2)
        x = F.max_pool2d(F.relu(self.second(x)), 2)
        x = F.relu(self.hidden(x.view(x.size(0), -1)))
        return self.head(x + F.relu(self.residual(x)))


def deeper() -> nn.Module:
    """Two convolutions before each pooling, as in VGG: most of its time is their arithmetic."""
    model = Own()
    model.first = nn.Sequential(model.first, nn.ReLU(), nn.Conv2d(16, 16, 3, padding="same"))
    model.second = nn.Sequential(model.second, nn.ReLU(), nn.Conv2d(32, 32, 3, padding="same"))
    return model


def _with_norm(norm: Callable[[int], nn.Module]) -> nn.Module:
    model = Own()
    model.first = nn.Sequential(model.first, norm(16))
    model.second = nn.Sequential(model.second, norm(32))
    return model


def with_batch_norm() -> nn.Module:
    return _with_norm(nn.BatchNorm2d)


def with_group_norm() -> nn.Module:
    return _with_norm(partial(nn.GroupNorm, 2))


OWN = {
    "own": Own,
    "own with dropout": OwnWithDropout,
    "own with BatchNorm": with_batch_norm,
    "own with GroupNorm": with_group_norm,
    "own with a skip connection": OwnWithSkip,
    "own with four convolutions": deeper,
}


def ours(work: str, model: str, clients: int, device: str) -> float:
    settings = {"optimizer": "sgd", "lr": _RATE, "batch_size": _BATCH, "fraction": _FRACTION}
    settings |= {"model": OWN.get(model, model), "augment": "none", "device": device}
    federation = load_federation("mnist", "iid", num_clients=clients)
    return statistics.median(whole_rounds(work, federation, _ROUNDS, settings)[1:])


def _stock_model(name: str) -> nn.Module:
    if name in OWN:
        return OWN[name]()
    channels, widths = {
        "mlp": ((), (784, 200, 200)),
        "lenet": (((1, 6), (6, 16)), (256, 120, 84)),
        "cnn": (((1, 32), (32, 64)), (1024, 512)),
    }[name]
    layers: list[nn.Module] = []
    for inputs, outputs in channels:
        layers += nn.Conv2d(inputs, outputs, 5), nn.ReLU(), nn.MaxPool2d(2)
    layers.append(nn.Flatten())
    for inputs, outputs in pairwise(widths):
        layers += nn.Linear(inputs, outputs), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(widths[-1], 10))


def stock(work: str, name: str, clients: int, device: str, all_threads: bool) -> float:
    """Tensors stay resident, there is no DataLoader, and one model and optimizer are reused."""
    torch.set_num_threads(len(os.sched_getaffinity(0)) if all_threads else 1)
    whole = load_federation("mnist", "iid", num_clients=1)
    (x, y), (test_x, test_y) = (
        (
            torch.tensor(rows.x, device=device)[:, None].float().sub(33.3).div(78.6),
            torch.tensor(rows.y, device=device),
        )
        for rows in (whole.pooled("train"), whole.pooled("test"))
    )
    shares = list(zip(x.chunk(clients), y.chunk(clients), strict=True))
    model = _stock_model(name).to(device)
    optimizer, live = torch.optim.SGD(model.parameters(), _RATE), model.state_dict()
    state = {key: value.clone() for key, value in live.items()}
    random, seconds = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory(dir=work) as out:
        for _ in range(4):
            started = perf_counter()
            chosen = random.choice(clients, round(_FRACTION * clients), replace=False)
            total = {
                key: torch.zeros_like(value, dtype=torch.float32) for key, value in state.items()
            }
            model.train()
            for own_x, own_y in (shares[k] for k in chosen):
                model.load_state_dict(state)
                for rows in torch.randperm(len(own_y), device=device).split(_BATCH):
                    optimizer.zero_grad()
                    F.cross_entropy(model(own_x[rows]), own_y[rows]).backward()
                    optimizer.step()
                for key, value in live.items():
                    total[key].add_(value, alpha=1 / len(chosen))
            state = total
            model.eval().load_state_dict(state)
            with torch.no_grad():
                logits = torch.cat([model(batch) for batch in test_x.split(250)])
            accuracy = float((logits.argmax(1) == test_y).float().mean())
            torch.save({"state": state, "accuracy": accuracy}, Path(out) / "checkpoint.pt")
            seconds.append(perf_counter() - started)
    return statistics.median(seconds[1:])
