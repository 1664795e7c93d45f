"""A recorded pass against autograd, on other batches and weights than it was recorded with."""

import copy
import random
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

from baselines import Settings
from baselines.models import build, initialize, predictable
from baselines.training.network import Network


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(2, 4, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)) for _ in range(2)
        )
        self.twice, self.unused, self.head = nn.Linear(4, 4), nn.Linear(2, 2), nn.Linear(4, 4)

    def forward(self, x):
        x *= 2
        x = F.leaky_relu(self.first(x))
        for block in self.blocks:
            x = torch.tanh(x + block(x))
        x = x * 3
        x = x + x[:, :1]  # the sum must not overwrite what it still reads
        x = F.dropout(F.avg_pool2d(x[:, :, 1:], 2).mean((2, 3)), 0.3, self.training)
        return self.head(self.twice(F.gelu(self.twice(x))))


def random_stack(seed):
    draw = random.Random(seed)
    activations = nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid
    on_maps = [
        *(nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.Dropout2d(0.2)),
        *(nn.MaxPool2d(2), nn.AvgPool2d(2), draw.choice(activations)()),
    ]
    on_rows = [nn.BatchNorm1d(6), nn.LayerNorm(6), nn.Dropout(0.2), draw.choice(activations)()]
    on_rows.append(nn.Softmax(1))
    side = 1 + seed % 2
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, draw.randint(1, 2), 1, groups=draw.randint(1, 2)),
        nn.ReLU(inplace=True),
        *draw.sample(on_maps, 4),
        *(nn.AdaptiveAvgPool2d(side), nn.Flatten(), nn.Linear(4 * side**2, 6)),
        *draw.sample(on_rows, 2),
        nn.Linear(6, 4),
    )


def recorded_and_plain(model, shape, precision=None, private=()):
    networks = [Network(copy.deepcopy(model), "cpu", precision, private) for _ in range(2)]
    networks[0].specialise(torch.zeros(5, *shape, dtype=networks[0].weights.dtype))
    networks[0].load(networks[1].state())
    return networks


def assert_same_training(networks, shape, steps=3, only=None, **tolerance):
    for step in range(steps):
        x, y = torch.randn(5, *shape, dtype=networks[0].weights.dtype), torch.randint(4, (5,))
        found = []
        for network in networks:
            torch.manual_seed(step)
            gradient = network.gradient(x.clone(), y).clone()
            network.descend(x.clone(), y, 0.01, only)
            found.append([gradient, network.state()])
        assert_close(*found, **tolerance)


@pytest.mark.parametrize("seed", range(30))
def test_a_users_model_trains_as_under_autograd_without_being_called(seed):
    torch.manual_seed(seed)
    model = (random_stack(seed) if seed else Residual()).double()
    networks = recorded_and_plain(model, (2, 9, 9))
    networks[0].model.forward = None
    assert_same_training(networks, (2, 9, 9))


def test_those_models_have_every_layer_that_is_trusted():
    models = [Residual(), *map(random_stack, range(1, 30))]
    met = {type(layer) for model in models for layer in model.modules()}
    assert set(predictable._STOCK) - met == {nn.Identity, nn.LogSoftmax}  # which chains have


@pytest.mark.parametrize(
    ("name", "side", "precision"),
    [
        ("resnet18", 28, "float32"),
        ("resnet18", 64, "float32"),
        ("resnet18-gn", 13, "float32"),
        ("resnet18", 28, "bfloat16"),
    ],
)
def test_a_resnet_has_autograds_gradient_and_statistics(name, side, precision):
    torch.manual_seed(0)
    model = build(Settings(model=name, precision=precision), (1, side, side), 4)
    initialize(model)
    networks = recorded_and_plain(model, (1, side, side), precision)
    networks[0].model.forward = None
    for _ in range(2):
        x, y = torch.randn(5, 1, side, side), torch.randint(4, (5,))
        assert_close(*(each.gradient(x, y) for each in networks), atol=1e-4, rtol=1e-4)
        assert_close(*(each.statistics() for each in networks))
        for each in networks:
            each.weights.mul_(1.25)


@pytest.mark.parametrize("only", ["shared", "private"])
def test_a_step_on_one_part_leaves_the_other(only):
    networks = recorded_and_plain(Residual().double(), (2, 9, 9), private=["head"])
    assert_same_training(networks, (2, 9, 9), only=only)


def test_other_batch_sizes_and_eval_mode_still_reach_the_model():
    networks = recorded_and_plain(Residual().double(), (2, 9, 9))
    for rows, training in ((5, False), (5, True), (3, True), (1, True), (5, True)):
        x, y = torch.randn(rows, 2, 9, 9).double(), torch.randint(4, (rows,))
        found = []
        for network in networks:
            torch.manual_seed(0)
            found.append([network.gradient(x.clone(), y, training), network.statistics()])
        assert_close(*found)


class Masked(nn.Module):
    def forward(self, x):
        return x + x[x > -0.5].mean()


class Counts(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += self.training
        return x * (1 + self.calls % 2)


@pytest.mark.parametrize("layer", [nn.BatchNorm1d(6, momentum=None), Masked(), Counts()])
def test_a_model_whose_operations_vary_is_not_recorded(layer):
    model = nn.Sequential(nn.Linear(3, 6), layer, nn.Linear(6, 4)).double()
    assert_same_training(recorded_and_plain(model, (3,)), (3,))


def test_recording_does_not_import_the_compiler():
    program = """
import sys, torch
from baselines.training.network import Network
network = Network(torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.LayerNorm(4)))
network.specialise(torch.zeros(5, 3))
sys.exit(network._recorded is None or "torch._dynamo" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
