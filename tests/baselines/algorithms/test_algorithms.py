"""Each algorithm against a closed form, on the real round loop and client."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from baselines import ALGORITHMS, Settings
from baselines.algorithms import (
    FedAdagrad,
    FedAdam,
    FedAvg,
    FedAvgM,
    FedCurv,
    FedNova,
    FedPA,
    FedProx,
    FedSGD,
    FedYogi,
    Scaffold,
)
from baselines.algorithms.fednova import effective_steps
from baselines.algorithms.fedpa import posterior_delta
from baselines.posterior.gaussians import Gaussian
from baselines.posterior.simulation import Loss, simulate
from baselines.training.rounds import choose_turns, federate, first_state, take_turn
from noniid_data import load_federation

RANDOM = np.random.RandomState(0)
CLIENTS = [Gaussian(RANDOM.randn(3), root @ root.T + np.eye(3)) for root in RANDOM.randn(3, 3, 3)]
START = np.array([1.0, -2.0, 0.5])


def path(algorithm, clients=CLIENTS, start=START, **options):
    options = {"rounds": 3, "steps": 5, "rate": 0.02} | options
    return simulate(algorithm, list(map(Loss.of, clients)), start, **options)


def descend(client, x, steps=5, rate=0.02):
    return client.mean + np.linalg.matrix_power(np.eye(3) - rate * client.precision, steps) @ (
        x - client.mean
    )


class Constant:
    """An objective whose gradient is the same at every step."""

    def __init__(self, gradient, steps, statistics=0.0):
        self.weights, self.steps = torch.zeros(1), steps
        self.gradients = lambda *options: (torch.tensor([gradient]) for _ in range(steps))
        self.statistics = lambda: torch.tensor([statistics])
        self.fisher = lambda share: torch.ones(1)


class Cohort:
    def __init__(self, algorithm, objectives, sizes, settings):
        self.algorithm, self.objectives, self.sizes, self.settings = (
            algorithm,
            objectives,
            sizes,
            settings,
        )
        self.memories = {}

    def train(self, state, turns):
        for turn in turns:
            objective, memory = self.objectives[turn.client], self.memories.get(turn.client, {})
            report, self.memories[turn.client] = take_turn(
                self.algorithm, objective, self.settings, turn, state, memory
            )
            yield report

    def run(self, rounds):
        state = first_state({"weights": torch.zeros(1), "statistics": torch.zeros(1)})
        return [
            done.state
            for done in federate(self.algorithm, state, self, self.settings, range(1, rounds + 1))
        ]


def test_fedavg_is_the_mean_of_local_descents():
    assert_close(path(FedAvg())[1], np.mean([descend(client, START) for client in CLIENTS], axis=0))


@pytest.mark.parametrize("name", ["fedavg", "fedadam", "fednova", "scaffold"])
def test_statistics_and_adams_state_are_averaged_by_size(name):
    objectives = [Constant(1.0, 1, statistics=0.0), Constant(5.0, 5, statistics=4.0)]
    (state,) = Cohort(ALGORITHMS[name](), objectives, [1, 3], Settings(lr=0.1)).run(1)
    assert state["carried/statistics"] == 3 and state["carried/adam_step"] == 4
    assert_close(state["carried/adam_mean"], torch.tensor([0.25 * 0.1 + 0.75 * 5 * (1 - 0.9**5)]))


@pytest.mark.parametrize(
    "algorithm",
    [FedCurv(lambda_=0), FedProx(mu=0), FedNova(), FedAvgM(1, 0), FedPA(burn_in_rounds=3)],
    ids=str,
)
def test_what_reduces_to_fedavg(algorithm):
    assert_close(path(algorithm), path(FedAvg()))


@pytest.mark.parametrize("algorithm", [FedCurv(), Scaffold()], ids=str)
def test_round_one_and_a_lone_client_are_fedavg(algorithm):
    ours, theirs = path(algorithm), path(FedAvg())
    assert_close(ours[1], theirs[1])
    assert np.abs(ours[2] - theirs[2]).max() > 1e-3
    assert_close(path(algorithm, CLIENTS[:1]), path(FedAvg(), CLIENTS[:1]))


def test_fedcurv_descends_the_penalty_over_the_other_clients():
    ends = [torch.tensor(descend(client, START)) for client in CLIENTS]
    reached = []
    for k, client in enumerate(CLIENTS):
        w = torch.stack(ends).mean(0).requires_grad_()
        for _ in range(5):
            offset = w - torch.tensor(client.mean)
            others = [j for j in range(3) if j != k]
            penalty = sum(
                (torch.tensor(CLIENTS[j].precision).diag() * (w - ends[j]) ** 2).sum()
                for j in others
            )
            loss = offset @ torch.tensor(client.precision) @ offset / 2 + 0.7 * penalty
            w = w - 0.02 * torch.autograd.grad(loss, w)[0]
        reached.append(w.detach().numpy())
    assert_close(path(FedCurv(lambda_=0.7))[2], np.mean(reached, axis=0))


def test_fedprox_ends_at_the_proximal_point():
    a, b = CLIENTS[0].precision, CLIENTS[0].mean
    expected = np.linalg.solve(a + 2 * np.eye(3), a @ b + 2 * START)
    assert_close(path(FedProx(mu=2), CLIENTS[:1], rounds=1, steps=600)[1], expected)


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_fednova_weighs_clients_by_size_and_not_by_steps(momentum):
    assert effective_steps(3, 0.9) == pytest.approx(5.61)
    settings = Settings(optimizer="sgd", lr=0.1, momentum=momentum)
    (state,) = Cohort(FedNova(), [Constant(1.0, 1), Constant(-2.0, 3)], [1, 3], settings).run(1)
    tau = 0.25 * 1 + 0.75 * (5.61 if momentum else 3)
    assert float(state["weights"]) == pytest.approx(-0.1 * tau * (0.25 * 1 + 0.75 * -2))


def test_scaffold_removes_the_drift():
    clients = [Gaussian(np.array([b]), np.array([[h]])) for h, b in ((1.0, 0.0), (3.0, 4.0))]
    ends = [
        path(kind(), clients, [0.0], rounds=150, steps=10, rate=0.01)[-1, 0]
        for kind in (Scaffold, FedAvg)
    ]
    assert ends[0] == pytest.approx(3.0) and abs(ends[1] - 3) > 0.05


def test_scaffolds_control_is_the_mean_over_all_clients_when_some_sit_out():
    settings, sizes = Settings(optimizer="sgd", lr=0.1, fraction=0.5), [1, 2, 3, 4]
    cohort = Cohort(Scaffold(), [Constant(float(k + 1), 2) for k in range(4)], sizes, settings)
    state = cohort.run(2)[-1]
    assert float(state["control"]) == pytest.approx(
        sum(sizes[k] * (k + 1) for k in cohort.memories) / 10
    )


@pytest.mark.parametrize(("count", "dimension"), [(3, 40), (40, 3), (1, 5)])
def test_fedpas_delta_is_a_dense_solve(count, dimension):
    random = np.random.RandomState(count)
    samples, x, r = (
        random.randn(count, dimension),
        random.randn(dimension),
        1 / (1 + (count - 1) * 0.3),
    )
    spread = np.cov(samples.T) if count > 1 else 0
    expected = np.linalg.solve(r * np.eye(dimension) + (1 - r) * spread, x - samples.mean(0))
    assert_close(posterior_delta(torch.tensor(x), torch.tensor(samples), 0.3).numpy(), expected)


def test_fedpas_worked_example():
    samples = torch.tensor([[1.0, 0], [0, 1], [2, 2]])
    assert_close(posterior_delta(torch.zeros(2), samples, 0.5), torch.tensor([-0.8, -0.8]))


def test_fedpa_samples_windows_of_iterates_after_the_burn_in():
    iterates = torch.tensor(np.array([descend(CLIENTS[0], START, step) for step in range(1, 13)]))
    delta = posterior_delta(torch.tensor(START), iterates[6:].view(3, 2, 3).mean(1), 5.0).numpy()
    algorithm = FedPA(server_rate=0.5, rho=5, samples=3, burn_in=0.5, burn_in_rounds=0)
    assert_close(path(algorithm, CLIENTS[:1], steps=12)[1], START - 0.5 * delta)


@pytest.mark.parametrize(
    ("algorithm", "second_moment"),
    [
        (FedAvgM(0.7, 0.8), None),
        (FedAdam(0.1, 0.8, 0.01, 0.9), lambda v, d: 0.9 * v + 0.1 * d**2),
        (FedYogi(0.1, 0.8, 0.01, 0.9), lambda v, d: v - 0.1 * d**2 * np.sign(v - d**2)),
        (FedAdagrad(0.1, 0.8, 0.01), lambda v, d: v + d**2),
    ],
    ids=["fedavgm", "fedadam", "fedyogi", "fedadagrad"],
)
def test_server_optimizers_follow_their_equations(algorithm, second_moment):
    x, m, v = START, 0, 0.01**2
    for ours in path(algorithm, rounds=6)[1:]:
        change = np.mean([descend(client, x) for client in CLIENTS], axis=0) - x
        m = 0.8 * m + (0.2 if second_moment else 1) * change
        v = second_moment(v, change) if second_moment else v
        x = x + (0.1 * m / (np.sqrt(v) + 0.01) if second_moment else 0.7 * m)
        assert_close(ours, x)


@pytest.mark.parametrize("scheme", ["quantity", "pathological"])
def test_fedsgd_is_a_centralized_full_batch_step(train, scheme):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 10))
    options = {"model": model, "augment": "none", "normalize": False, "rounds": 1}
    _, ours = train(load_federation("digits", scheme), FedSGD(server_rate=0.5), **options)
    whole = load_federation("digits", "iid", num_clients=1).client(0)
    nn.functional.cross_entropy(
        model(torch.tensor(whole.x) / 255), torch.tensor(whole.y)
    ).backward()
    assert_close(ours, {name: p.detach() - 0.5 * p.grad for name, p in model.named_parameters()})


def test_one_client_is_plain_training_with_one_adam(train):
    torch.manual_seed(0)
    model, federation = (
        nn.Sequential(nn.Flatten(), nn.Linear(64, 10)),
        load_federation("digits", "iid", num_clients=1),
    )
    options = {
        "model": model,
        "augment": "none",
        "normalize": False,
        "batch_size": 2000,
        "lr": 0.01,
        "rounds": 3,
    }
    results = [
        train(federation, ALGORITHMS[name](), **options)[1] for name in ("fedavg", "centralized")
    ]
    whole, optimizer = federation.client(0), torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(3):
        optimizer.zero_grad()
        nn.functional.cross_entropy(
            model(torch.tensor(whole.x) / 255), torch.tensor(whole.y)
        ).backward()
        optimizer.step()
    assert_close(results, [dict(model.state_dict())] * 2, atol=1e-4, rtol=0)


def test_partial_participation_draws_evenly_and_reweighs():
    rounds = [
        choose_turns([5, 0, 10, 20, 40], Settings(fraction=0.5), number) for number in range(400)
    ]
    assert all(
        len(turns) == 2 and sum(turn.share for turn in turns) == pytest.approx(1)
        for turns in rounds
    )
    chosen = np.bincount([turn.client for turns in rounds for turn in turns])
    assert chosen[1] == 0 and np.abs(chosen[[0, 2, 3, 4]] - 200).max() < 35
