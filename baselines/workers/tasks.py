"""What a worker does. A task depends on its arguments alone, so it can run anywhere, or twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from .. import models
from ..algorithms import Algorithm
from ..core.randomness import torch_state
from ..core.settings import Settings
from ..core.storage import Tensors
from ..training.client import Turn
from ..training.inputs import Inputs
from ..training.network import Network
from ..training.objective import RowsObjective
from ..training.rounds import model_of, personal_model, require_finite, take_turn

_EVALUATION_BATCH = 100
_resident: dict[str, Network] = {}


@dataclass(frozen=True)
class Job:
    """What stays the same through a run. `private` names the layers that stay on each client."""

    key: str
    algorithm: Algorithm
    settings: Settings
    inputs: Inputs
    classes: int
    private: tuple[str, ...] = ()


def train(job: Job, turn: Turn, rows: Tensors, state: Tensors, memory: Tensors) -> list[Tensors]:
    """One client's report, its new memory, and the count of rows that it trained on."""
    rows, state, memory = (_on_device(job, tensors) for tensors in (rows, state, memory))
    with _loaded(job, state, memory) as network:
        objective = _objective(job, network, turn, rows)
        report, memory = take_turn(job.algorithm, objective, job.settings, turn, state, memory)
    require_finite(memory, f"round {turn.round}, client {turn.client}: its memory")
    return [report, memory, {"rows": torch.tensor(objective.rows_trained)}]


def answer(job: Job, round: int, asked: Tensors, state: Tensors, memory: Tensors) -> list[Tensors]:
    """How the weights of `state`, with any private layers in `memory`, answer the rows `asked`."""
    with _loaded(job, _on_device(job, state), _on_device(job, memory)) as network:
        return [_answers(job, network, round, asked)]


def answer_personally(
    job: Job, turn: Turn, asked: Tensors, state: Tensors, memory: Tensors, rows: Tensors
) -> list[Tensors]:
    """As `answer`, with the model that the algorithm chooses for a client that trains on `rows`."""
    rows, state, memory = (_on_device(job, tensors) for tensors in (rows, state, memory))
    with _loaded(job, state, memory) as network:
        objective = _objective(job, network, turn, rows)
        network.load(personal_model(job.algorithm, objective, job.settings, turn, state, memory))
        return [_answers(job, network, turn.round, asked)]


def _answers(job: Job, network: Network, round: int, asked: Tensors) -> Tensors:
    """Each row's predicted class, its loss, and the last class's logit less the first's."""
    asked = _on_device(job, asked)
    found = {}
    for split in (name.removesuffix("/x") for name in asked if name.endswith("/x")):
        batches = asked[f"{split}/x"].split(_EVALUATION_BATCH)
        logits = torch.cat([network.logits(job.inputs(batch)) for batch in batches]).double()
        require_finite({"logits": logits}, f"round {round}: the model's output")
        loss = F.cross_entropy(logits, asked[f"{split}/y"], reduction="none")
        found[split] = torch.stack([logits.argmax(1), loss, logits[:, -1] - logits[:, 0]], dim=1)
    return found


def _objective(job: Job, network: Network, turn: Turn, rows: Tensors) -> RowsObjective:
    x, y = rows["x"], rows["y"]
    return RowsObjective(
        network, job.inputs, x, y, job.classes, job.settings, turn.round, turn.client
    )


@contextmanager
def _loaded(job: Job, state: Tensors, memory: Tensors) -> Iterator[Network]:
    """This process's one model, holding the weights of `state` and the layers in `memory`."""
    settings = job.settings
    assert settings.threads is not None
    with torch_state(0, settings.threads):
        if job.key not in _resident:
            _resident.clear()
            torch.backends.cudnn.deterministic = True
            model = models.build(settings, job.inputs.shape, job.classes)
            _resident[job.key] = Network(model, settings.device, settings.precision, job.private)
            torch.manual_seed(0)  # whether a model was just built must not show
        network = _resident[job.key]
        network.load(model_of(state, memory))
        yield network


def _on_device(job: Job, tensors: Tensors) -> Tensors:
    return {name: value.to(job.settings.device) for name, value in tensors.items()}
