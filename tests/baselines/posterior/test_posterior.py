import math

import numpy as np
import pytest
import torch
from PIL import Image

from baselines.algorithms import FedAvg
from baselines.posterior.__main__ import main
from baselines.posterior.gaussians import Gaussian, grid_around, product, product_on_grid
from baselines.posterior.simulation import Loss, simulate
from baselines.posterior.study import COVARIANCES, MEANS, START, Study

CLIENTS = list(map(Gaussian.of, MEANS, COVARIANCES))
OPTIMUM = [0.63371973, -0.33799028]


def the_posts_loss(mean, covariance):
    """It climbs the density itself, along a central difference with step 1."""
    matrix = np.reshape(covariance, (2, 2))

    def density(w):
        return math.exp(-(w - mean) @ np.linalg.inv(matrix) @ (w - mean) / 2) / (
            2 * math.pi * np.linalg.det(matrix) ** 0.5
        )

    return Loss(
        lambda w: torch.tensor(
            [(density(w.numpy() - e) - density(w.numpy() + e)) / 2 for e in np.eye(2)]
        ),
        None,
    )


@pytest.mark.parametrize(
    ("rounds", "steps", "printed"),
    [(1000, 1, [0.64033788, -0.31200206]), (20, 120, [0.14657315, -0.12253487])],
)
def test_the_posts_printed_results(rounds, steps, printed):
    losses = list(map(the_posts_loss, MEANS, COVARIANCES))
    assert simulate(FedAvg(), losses, START, rounds=rounds, steps=steps, rate=0.3)[
        -1
    ] == pytest.approx(printed, abs=1e-8)


def test_the_product_in_closed_form_is_the_product_on_a_grid():
    whole, points = product(CLIENTS), grid_around(CLIENTS, np.array([[-5, -5], [5, 5]]), 201)
    assert whole.mean == pytest.approx(OPTIMUM, abs=1e-8)
    np.testing.assert_allclose(product_on_grid(CLIENTS, points), whole.density(points), atol=1e-8)


@pytest.mark.parametrize(
    ("steps", "end"),
    [(1, OPTIMUM), (10, [0.4071487, -0.24738094]), (120, [0.00141241, -0.10044948])],
)
def test_fedavgs_fixed_points(steps, end):
    path = simulate(
        FedAvg(), list(map(Loss.of, CLIENTS)), START, rounds=600 // steps, steps=steps, rate=0.1
    )
    assert path[-1] == pytest.approx(end, abs=1e-7)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_fedpa_ends_five_times_closer_than_fedavg(seed):
    fedavg, fedpa = (
        np.linalg.norm(path[-1] - OPTIMUM) for path in Study(CLIENTS).long_rounds(seed).values()
    )
    assert 5 * fedpa < fedavg


def test_the_command_on_ones_own_gaussians(command, tmp_path):
    own = ["--mean", 0, 0, "--covariance", 0.01, 0, 0, 0.04]
    own += ["--mean", 1, -1, "--covariance", 0.03, 0, 0, 0.01]
    table = command(main, *own, "--out", tmp_path / "p.png").split("\n\n")[0].splitlines()[1:]
    rows = {line[:30].strip(): list(map(float, line.split()[-3:])) for line in table}
    assert rows["true optimum, in closed form"] == [0.25, -0.8, 0]
    assert (
        rows["FedAvg, 1 step"][2] == 0
        and 5 * rows["FedPA, 2000 steps"][2] < rows["FedAvg, 2000 steps"][2]
    )
    assert Image.open(tmp_path / "p.png").width > 1000
    assert "not positive definite" in command(
        main, "--mean", 0, 0, "--covariance", 1, 2, 2, 1, fails=True
    )
