"""What a worker does. A task depends on its arguments alone, so it can run anywhere, or twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from .. import models
from ..algorithms import Algorithm
from ..core.randomness import seed_for, torch_state
from ..core.settings import Settings
from ..core.storage import Tensors
from ..training.inputs import Inputs
from ..training.network import Network
from ..training.objective import RowsObjective
from ..training.rounds import Turn, require_finite, split, take_turn

_EVALUATION_BATCH = 100
_resident: dict[str, Network] = {}


@dataclass(frozen=True)
class Job:
    """What stays the same through a run."""

    key: str
    algorithm: Algorithm
    settings: Settings
    inputs: Inputs
    classes: int


def train(job: Job, turn: Turn, rows: Tensors, state: Tensors, memory: Tensors) -> list[Tensors]:
    """One client's report, its new memory, and the count of rows that it trained on."""
    settings = job.settings
    rows, state, memory = (_on_device(job, tensors) for tensors in (rows, state, memory))
    seed = seed_for("dropout", settings.seed, 0 if settings.replay else turn.round, turn.client)
    with _loaded(job, state, seed) as network:
        objective = RowsObjective(
            network, job.inputs, rows["x"], rows["y"], settings, turn.round, turn.client
        )
        report, memory = take_turn(job.algorithm, objective, settings, turn, state, memory)
    return [report, memory, {"rows": torch.tensor(objective.rows_trained)}]


def predict(job: Job, round: int, rows: Tensors, state: Tensors) -> list[Tensors]:
    """The class that the weights of `state` give each of `rows`."""
    with _loaded(job, state, 0) as network:
        batches = _on_device(job, rows)["x"].split(_EVALUATION_BATCH)
        logits = torch.cat([network.logits(job.inputs(batch)) for batch in batches])
    require_finite({"logits": logits}, f"round {round}: the model's output")
    return [{"classes": logits.argmax(1)}]


@contextmanager
def _loaded(job: Job, state: Tensors, seed: int) -> Iterator[Network]:
    """This process's one model, holding the weights of `state`."""
    settings = job.settings
    assert settings.threads is not None
    with torch_state(seed, settings.threads):
        if job.key not in _resident:
            _resident.clear()
            torch.backends.cudnn.deterministic = True
            model = models.build(settings, job.inputs.shape, job.classes)
            _resident[job.key] = Network(model, settings.device, settings.precision)
            torch.manual_seed(seed)  # whether a model was just built must not show
        network = _resident[job.key]
        network.load(state["weights"], split(state)[1]["statistics"])
        yield network


def _on_device(job: Job, tensors: Tensors) -> Tensors:
    return {name: value.to(job.settings.device) for name, value in tensors.items()}
