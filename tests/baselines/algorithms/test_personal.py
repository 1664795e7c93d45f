"""Personalised algorithms, FedDyn and MOON against closed forms, on the real loop and client."""

import math
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from baselines import Settings
from baselines.algorithms import (
    Ditto,
    FedAvg,
    FedBN,
    FedDyn,
    FedPer,
    FedRep,
    FineTune,
    Local,
    Moon,
)
from baselines.algorithms.moon import contrastive_loss
from baselines.experiment.start import Start
from baselines.paper.protocol import with_defaults
from baselines.training.client import Turn
from baselines.training.rounds import (
    federate,
    first_memory,
    first_state,
    personal_model,
    take_turn,
)
from noniid_data import load_federation


def vector(*values):
    return torch.tensor(values, dtype=torch.float64)


class Formula:
    """An objective whose loss is a function of the weights. An epoch is one step."""

    def __init__(self, loss, size, steps, statistics=()):
        self.loss, self.steps, self.weights = loss, steps, vector(*[0] * size)
        self.statistics = lambda: vector(*statistics)

    def gradients(self, epochs, penalty, only):
        for _ in range(self.steps if epochs is None else epochs):
            weights = self.weights.clone().requires_grad_()
            yield torch.autograd.grad(self.loss(*weights), weights)[0]

    @contextmanager
    def aside(self, model):
        yield


class Study:
    def __init__(self, algorithm, objectives, shared, private=None, sizes=(1, 1), **settings):
        self.algorithm, self.objectives, self.sizes = algorithm, objectives, sizes
        self.settings = Settings(optimizer="sgd", **settings)
        model = {"weights": vector(*shared), "statistics": vector()}
        if private is not None:
            model |= {"private/weights": vector(*private)}
            model |= {"private/statistics": 0 * objectives[0].statistics()}
        self.state, self.memories = first_state(model), [first_memory(model)] * len(sizes)
        self.path = []

    def train(self, state, turns):
        for turn in turns:
            k = turn.client
            report, self.memories[k] = take_turn(
                self.algorithm, self.objectives[k], self.settings, turn, state, self.memories[k]
            )
            yield report

    def run(self, rounds):
        for done in federate(self.algorithm, self.state, self, self.settings, range(1, rounds + 1)):
            self.state = done.state
            self.path += done.state["weights"].tolist()
        return self

    def personal(self, name):
        models = [
            personal_model(
                self.algorithm, each, self.settings, Turn(1, k, 0.5, 0.5, 2), self.state, memory
            )
            for k, (each, memory) in enumerate(zip(self.objectives, self.memories, strict=True))
        ]
        return [float(model[name]) for model in models]


def quadratics(steps):
    return [
        Formula(lambda w, h=h, b=b: h * (w - b) ** 2 / 2, 1, steps) for h, b in ((1, 0), (3, 4))
    ]


def test_feddyn_with_exact_local_solves():
    equal = Study(FedDyn(1), quadratics(60), [0], lr=0.2).run(20)
    assert equal.path == pytest.approx([3] * 20, abs=1e-6)
    assert [float(m["drift"]) for m in equal.memories] == pytest.approx([-3, 3], abs=1e-4)
    unequal = Study(FedDyn(1), quadratics(30), [0], sizes=(1, 3), lr=0.3).run(40)
    assert unequal.path[:3] == pytest.approx([36 / 11, 42 / 11, 3.917355])
    assert unequal.path[-1] == pytest.approx(3.6, abs=1e-4)


def test_feddyn_removes_the_drift_that_fedavg_keeps():
    ends = [
        Study(each, quadratics(10), [0], lr=0.01).run(rounds).path[-1]
        for each, rounds in ((FedDyn(1), 200), (FedAvg(), 80))
    ]
    assert ends == pytest.approx([3.0, 2.932221], abs=1e-4)


def test_feddyn_averages_the_drift_over_all_clients_when_some_sit_out():
    study = Study(FedDyn(1), quadratics(3) * 2, [1], sizes=(1, 2, 3, 4), lr=0.1, fraction=0.5)
    drifts = [float(memory.get("drift", 0)) for memory in study.run(3).memories]
    assert float(study.state["_drift"]) == pytest.approx(np.mean(drifts))


def test_local_training_ends_at_each_clients_own_minimum():
    study = Study(Local(), quadratics(20), [], private=[1], lr=0.3).run(3)
    assert study.personal("private/weights") == pytest.approx([0, 4], abs=1e-6)


@pytest.mark.parametrize(("steps", "expected"), [(2, [1.62, 3.02]), (0, [2, 2])])
def test_fine_tuning_steps_from_x_and_leaves_it(steps, expected):
    study = Study(FineTune(steps), quadratics(1), [2], lr=0.1)
    assert study.personal("weights") == pytest.approx(expected) and study.state["weights"] == 2


@pytest.mark.parametrize(("algorithm", "body"), [(FedPer(), 1.2), (FedRep(), 1.225)], ids=str)
def test_heads_stay_and_bodies_are_averaged(algorithm, body):
    losses = [Formula(lambda u, v, t=t: (u * v - t) ** 2 / 2, 2, 1) for t in (2, 4)]
    study = Study(algorithm, losses, [1], private=[1], lr=0.1).run(1)
    assert study.path == pytest.approx([body])
    assert study.personal("private/weights") == pytest.approx([1.1, 1.3])


def test_private_statistics_stay_on_their_clients():
    objectives = [Formula(lambda w: w, 1, 1, statistics=[mean]) for mean in (0, 4)]
    study = Study(FedBN(), objectives, [0], private=[], lr=0.1).run(2)
    assert study.personal("private/statistics") == [0, 4]
    assert not len(study.state["carried/statistics"])


def test_dittos_models_end_between_their_own_minimum_and_x():
    study = Study(Ditto(1), quadratics(60), [3], lr=0.2).run(1)
    assert study.personal("weights") == pytest.approx([1.5, 3.75])


def test_moons_term():
    across, up = torch.eye(2).split(1)
    assert contrastive_loss(7 * across, across, up, 0.5) == pytest.approx(0.126928, abs=1e-6)
    assert contrastive_loss(across, up, across, 0.5) == pytest.approx(2.126928)
    z = torch.tensor([[0.3, 0.8]], requires_grad=True)
    term = contrastive_loss(z, up, up, 0.5)
    assert term.item() == pytest.approx(math.log(2))
    assert_close(torch.autograd.grad(term, z)[0], torch.zeros(1, 2))


def table(last_client=0.0):
    """Three clients of 20 rows, of which the last can be changed."""
    x, y = np.random.RandomState(0).randn(60, 4), np.arange(60) % 3
    x[40:] += last_client
    rows = {k: range(20 * k, 20 * k + 20) for k in range(3)}
    return load_federation(((x, y), (x, y)), {"train": rows, "test": rows})


def with_everything():
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 3))


OPTIONS = {"model": with_everything, "lr": 0.05, "batch_size": 8, "rounds": 3, "normalize": False}


def losses(result):
    return [entry["loss"] for entry in result["history"]]


@dataclass(frozen=True)
class Keeps(FedPer):
    names: tuple = ()

    def private_layers(self, layers):
        return self.names


@pytest.mark.parametrize("algorithm", [Ditto(), FineTune(), Keeps()], ids=lambda each: each.name)
def test_x_is_fedavgs_bit_for_bit(train, algorithm):
    (ours, weights), (theirs, expected) = (
        train(table(), each, **OPTIONS) for each in (algorithm, FedAvg())
    )
    assert_close(weights, expected, rtol=0, atol=0)
    assert ours["history"][-1]["accuracy"] == theirs["history"][-1]["accuracy"]
    assert (losses(ours) != losses(theirs)) == algorithm.personalises


def test_moon_without_its_term_is_fedavg(train):
    # A penalty goes through autograd, which rounds otherwise. Before BatchNorm a bias's gradient
    # is all rounding, and Adam would scale that up.
    options = OPTIONS | {"optimizer": "sgd"}
    weights, expected = (train(table(), each, **options)[1] for each in (Moon(0), FedAvg()))
    assert_close(weights, expected)


@pytest.mark.parametrize("algorithm", [Ditto(0), Keeps(("0", "1", "3"))], ids=str)
def test_what_reduces_to_local_training(train, algorithm):
    ours, alone = (train(table(), each, **OPTIONS)[0] for each in (algorithm, Local()))
    assert losses(ours) == losses(alone)


def test_a_local_client_is_deaf_to_the_others(train, tmp_path):
    def memory(federation, client):
        result, shared = train(federation, Local(), **OPTIONS)
        assert not shared and result["history"][-1]["bytes_up"] == 0
        assert result["history"][-1]["bytes_down"] == 0
        return result["checkpoint"][f"memory-3-{client}.safetensors"]

    assert memory(table(), 0) == memory(table(5.0), 0)
    assert memory(table(), 2) != memory(table(5.0), 2)


def test_fedbn_without_batchnorm_is_fedavg_and_says_so(train, capsys):
    ours, theirs = (train(table(), each)[1] for each in (FedBN(), FedAvg()))
    assert_close(ours, theirs, rtol=0, atol=0)
    assert "no BatchNorm" in capsys.readouterr().err


def test_fedper_without_a_body_is_local_and_says_so(train, capsys):
    ours, alone = (train(table(), each, model="logistic")[0] for each in (FedPer(), Local()))
    assert losses(ours) == losses(alone) and "all head" in capsys.readouterr().err


def test_fedbn_finds_all_twenty_of_resnets_layers():
    shape, hardware = (1, 28, 28), {"bfloat16": False}
    start = Start(FedBN(), with_defaults(Settings(), "", shape, FedBN(), hardware), shape, 10)
    model = start.model()
    assert len(start.private) == 20 and len(model["private/weights"]) == 9600
    assert not len(model["statistics"])


def test_the_head_is_the_dense_layer_that_runs_last(train):
    class Backwards(nn.Module):
        def __init__(self):
            super().__init__()
            self.out, self.hidden = nn.Linear(8, 3), nn.Linear(4, 8)

        def forward(self, x):
            return self.out(self.hidden(x).relu())

    result, shared = train(table(), FedPer(), model=Backwards, optimizer="sgd")
    assert shared.keys() == {"hidden.weight", "hidden.bias"}
    assert result["history"][-1]["bytes_up"] == 3 * 4 * (4 * 8 + 8)


def test_moon_is_a_plain_loop_over_three_networks(train):
    def network():
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))

    federation, server, old = table(), network(), {}
    for _ in range(3):
        for k, client in enumerate(federation):
            x, y, model = torch.tensor(client.x).float(), torch.tensor(client.y), network()
            model.load_state_dict(server.state_dict())
            optimizer = torch.optim.SGD(model.parameters(), 0.5)
            for _ in range(2):
                z = model[:2](x)
                others = [each[:2](x).detach() for each in (server, old.get(k, server))]
                pairs = torch.stack([torch.cosine_similarity(z, each) for each in others], 1)
                term = nn.functional.cross_entropy(pairs / 0.2, torch.zeros_like(y))
                optimizer.zero_grad()
                (nn.functional.cross_entropy(model[2](z), y) + 5 * term).backward()
                optimizer.step()
            old[k] = model
        states = [each.state_dict() for each in old.values()]
        server.load_state_dict({name: sum(s[name] for s in states) / 3 for name in states[0]})
    options = {"optimizer": "sgd", "lr": 0.5, "epochs": 2, "rounds": 3, "normalize": False}
    _, ours = train(federation, Moon(5, 0.2), model=network(), **options)
    assert_close(ours, dict(server.state_dict()))
