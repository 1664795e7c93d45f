"""What a worker does. A task depends on its arguments alone, so it can run anywhere, or twice."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from .. import algorithms, models
from ..algorithms import Algorithm
from ..core.machine import on_device
from ..core.randomness import seed_torch, torch_state
from ..core.settings import Settings
from ..core.storage import Tensors
from ..training.client import Turn
from ..training.inputs import Inputs
from ..training.network import Network
from ..training.objective import RowsObjective
from ..training.rounds import Sum, model_of, personal_model, require_finite, take_turn
from .lanes import Lanes

_resident: dict[str, Lanes] = {}


@dataclass(frozen=True)
class Job:
    """What stays the same through a run. `private` names the layers that stay on each client.

    `most_rows` are those of the largest client.
    """

    key: str
    algorithm: Algorithm
    settings: Settings
    inputs: Inputs
    classes: int
    most_rows: int
    private: tuple[str, ...] = ()

    @property
    def is_built_in(self) -> bool:
        """Whether the algorithm is ours, and so known to change nothing that it is given."""
        return type(self.algorithm).__module__.startswith(f"{algorithms.__name__}.")


def train(job: Job, turns: Sequence[Turn], state: Tensors, *inputs: Tensors) -> list[Tensors]:
    """The sum of the turns' reports, the count of rows trained on, and each one's new memory.

    `inputs` are each turn's training rows and its memory, in turn.
    """

    def take(
        network: Network, turn: Turn, rows: Tensors, memory: Tensors
    ) -> tuple[Tensors, Tensors, int]:
        memory, given = _on_device(job, memory), _apart(job, shared)
        network.load_statistics(model_of(shared, memory))  # the client brings the weights
        objective = _objective(job, network, turn, rows)
        report, memory = take_turn(job.algorithm, objective, job.settings, turn, given, memory)
        return _apart(job, report), _apart(job, memory), objective.rows_trained

    total, memories, rows_trained = Sum(may_keep=True), [], 0
    with _lanes(job) as lanes:
        shared = _on_device(job, state)
        for report, memory, rows in lanes.map(take, turns, inputs[::2], inputs[1::2]):
            total.add(report)
            memories.append(memory)
            rows_trained += rows
    return [total.tensors, {"rows": torch.tensor(rows_trained)}, *memories]


def answer(
    job: Job, round: int, turns: Sequence[Turn | None], state: Tensors, *inputs: Tensors
) -> list[Tensors]:
    """For each split, the answers to its rows: see `_answers`.

    `inputs` come in threes, one for each of `turns`: the rows asked, a client's memory, and its
    training rows. With a turn, the algorithm chooses that client's model. With None, the model is
    that of `state`, with any private layers in the memory.
    """

    def answer_one(
        network: Network, turn: Turn | None, asked: Tensors, memory: Tensors, rows: Tensors
    ) -> Tensors:
        memory = _on_device(job, memory)
        network.load(model_of(shared, memory))
        if turn:
            objective, given = _objective(job, network, turn, rows), _apart(job, shared)
            network.load(
                personal_model(job.algorithm, objective, job.settings, turn, given, memory)
            )
        else:
            seed_torch(0, network.weights.device)
        return _answers(job, network, round, asked)

    parts: dict[str, list[torch.Tensor]] = {}
    with _lanes(job) as lanes:
        shared = _on_device(job, state)
        for found in lanes.map(answer_one, turns, inputs[::3], inputs[1::3], inputs[2::3]):
            for split, answers in found.items():
                parts.setdefault(split, []).append(answers)
    return [{split: torch.cat(answers) for split, answers in parts.items()}]


def _answers(job: Job, network: Network, round: int, asked: Tensors) -> Tensors:
    """Each row's predicted class, its loss, and the last class's logit less the first's."""
    asked = _on_device(job, asked)
    found = {}
    for split in (name.removesuffix("/x") for name in asked if name.endswith("/x")):
        batches = asked[f"{split}/x"].split(network.rows_at_once)
        logits = torch.cat([network.logits(job.inputs(batch)) for batch in batches]).double()
        require_finite({"logits": logits}, f"round {round}: the model's output")
        loss = F.cross_entropy(logits, asked[f"{split}/y"], reduction="none")
        found[split] = torch.stack([logits.argmax(1), loss, logits[:, -1] - logits[:, 0]], dim=1)
    return found


def _objective(job: Job, network: Network, turn: Turn, rows: Tensors) -> RowsObjective:
    rows = _on_device(job, rows)
    return RowsObjective(
        network,
        job.inputs,
        rows["x"],
        rows["y"],
        job.classes,
        job.settings,
        turn.round,
        turn.client,
    )


@contextmanager
def _lanes(job: Job) -> Iterator[Lanes]:
    """Sole use of this process's copies of the job's model."""
    settings, shape = job.settings, job.inputs.shape
    assert settings.threads is not None

    def build() -> Network:
        model = models.build(settings, shape, job.classes)
        return Network(model, settings.device, settings.precision, job.private)

    with torch_state(0, settings.threads), on_device(settings.device):
        if job.key not in _resident:
            _resident.clear()
            rows = min(settings.batch_size, job.most_rows)
            example = torch.zeros(rows, *shape, device=settings.device)
            _resident[job.key] = Lanes(build, example, may_overlap=job.is_built_in)
        yield _resident[job.key]


def _on_device(job: Job, tensors: Tensors) -> Tensors:
    device = job.settings.device
    return tensors if device == "cpu" else {k: value.to(device) for k, value in tensors.items()}


def _apart(job: Job, tensors: Tensors) -> Tensors:
    """Copies, for a user's algorithm: what it keeps or changes must not reach the next client."""
    return tensors if job.is_built_in else {name: value.clone() for name, value in tensors.items()}
