"""The written-out passes against autograd."""

import copy
import random

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from baselines.training import linking
from baselines.training.network import Network


@pytest.fixture(params=["by lines", "channels last"], autouse=True)
def layout(request, monkeypatch):
    if request.param == "channels last":
        monkeypatch.setattr(linking, "_MANY_CHANNELS", 0)


def random_chain(seed):
    draw = random.Random(seed)
    shape = (draw.randint(1, 3), draw.randint(9, 14), draw.randint(9, 14))
    layers, channels = [], shape[0]
    for _ in range(draw.randint(0, 2)):
        outputs, kernel = draw.randint(1, 5), (draw.randint(1, 3), draw.randint(1, 3))
        padding = draw.choice([0, 1, (2, 0)])
        layers.append(
            nn.Conv2d(channels, outputs, kernel, padding=padding, bias=draw.random() < 0.7)
        )
        pools = [nn.MaxPool2d(2), nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(2, ceil_mode=True)]
        pools += nn.AvgPool2d(2), nn.AvgPool2d((3, 2), 2, 1, True, count_include_pad=False)
        activations = [nn.ReLU(), nn.ReLU(), nn.LeakyReLU(0.2), nn.Tanh(), nn.Sigmoid()]
        layers += draw.sample([draw.choice(activations), draw.choice(pools)], draw.randint(0, 2))
        channels = outputs
    layers.append(nn.Flatten())
    width = nn.Sequential(*layers)(torch.zeros(1, *shape)).shape[1]
    if draw.random() < 0.5:
        layers += nn.Linear(width, 7, bias=draw.random() < 0.7), nn.ReLU(inplace=True)
        width = 7
    return nn.Sequential(*layers, nn.Linear(width, 4)).double(), shape


def wide_chain(seed):
    draw = random.Random(seed)
    side, kernel = draw.randint(5, 12), draw.choice([3, 5])
    layers = [nn.Conv2d(32, 32, kernel, padding=draw.randint(0, 2)), nn.ReLU()]
    layers += nn.Conv2d(32, 33, 3, padding=1), nn.Flatten()
    width = nn.Sequential(*layers)(torch.zeros(1, 32, side, side)).shape[1]
    return nn.Sequential(*layers, nn.Linear(width, 4)).double(), (32, side, side)


def unusual_chain(seed):
    draw = random.Random(seed)
    convolutions = [
        nn.Conv2d(4, 4, 3, stride=(2, 1), padding=1),
        nn.Conv2d(4, 4, (3, 1), padding="same"),
        nn.Conv2d(4, 4, 2, padding="same", dilation=2),
        nn.Conv2d(4, 4, 2, padding="valid"),
        nn.Conv2d(4, 4, 1, groups=2),
    ]
    layers = draw.sample([*convolutions, nn.GroupNorm(2, 4), nn.MaxPool2d(2)], 3)
    width = nn.Sequential(*layers)(torch.zeros(1, 4, 8, 10)).numel()
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(width, 4)).double()
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.3)
    return model, (4, 8, 10)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("chain", [random_chain, wide_chain, unusual_chain])
def test_a_random_chain_has_autograds_outputs_gradients_and_steps(chain, seed):
    torch.manual_seed(seed)
    model, shape = chain(seed)
    rows = 1 + seed % 6
    # Rounded, so that a pooling window often has a tie.
    x, y = torch.randn(rows, *shape).double().round(), torch.randint(4, (rows,))
    head = [str(len(model) - 1)]
    plain, fast = (Network(copy.deepcopy(model), private=head) for _ in range(2))
    fast.specialise(x.new_zeros(3, *shape))
    assert fast.is_fixed
    fast.model.forward = None  # the passes do not call it
    assert_close(fast.logits(x), model(x), check_dtype=False)
    assert_close(fast.gradient(x, y), plain.gradient(x, y))
    for only in (None, "private", "shared")[: 3 if len(plain.state()["weights"]) else 2]:
        for network in (plain, fast):
            network.descend(x, y, 0.1, only)
        assert_close(fast.weights, plain.weights)


@pytest.mark.parametrize(
    "second", [nn.Conv2d(32, 32, 5), nn.Conv2d(32, 32, 1), nn.GroupNorm(2, 32)]
)
def test_a_step_on_one_part_leaves_nothing_behind_for_a_step_on_the_other(second):
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv2d(1, 32, 1), copy.deepcopy(second), nn.Flatten()).double()
    x, y = torch.randn(8, 1, 6, 6).double(), torch.randint(4, (8,))
    model = nn.Sequential(*layers, nn.Linear(layers(x).shape[1], 4).double())
    plain, fast = (Network(copy.deepcopy(model), private=["0"]) for _ in range(2))
    fast.specialise(x[:4])
    for network in (plain, fast):
        network.descend(x[:4], y[:4], 0.1, "private")
        network.descend(x[4:], y[4:], 0.1, "shared")
    assert_close(fast.weights, plain.weights)


@pytest.mark.parametrize("seed", range(40))
def test_dropout_drops_what_pytorchs_would_and_only_in_training(seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    chain, shape = random_chain(seed)
    layers, on_maps = [], True
    for layer in chain:
        if draw.random() < 0.5 and not isinstance(layer, nn.ReLU):
            kind = draw.choice([nn.Dropout, nn.Dropout2d]) if on_maps else nn.Dropout
            layers.append(kind(draw.choice([0.2, 0.5])))
        layers.append(layer)
        on_maps = on_maps and not isinstance(layer, nn.Flatten)
    model = nn.Sequential(*layers, nn.Dropout(0.1), *[nn.LogSoftmax(1)] * (seed % 2))
    rows = 1 + seed % 6
    x, y = torch.randn(rows, *shape).double(), torch.randint(4, (rows,))
    plain, fast = (Network(copy.deepcopy(model)) for _ in range(2))
    fast.specialise(x.new_zeros(3, *shape))
    assert not fast.is_fixed
    fast.model.forward = None
    assert_close(fast.logits(x), model.eval()(x), check_dtype=False)
    found = []
    for network in (plain, fast):
        torch.manual_seed(seed)
        gradients = [network.gradient(x, y, training).clone() for training in (True, False)]
        network.descend(x, y, 0.1)
        found.append([*gradients, network.weights])
    assert_close(*found)


@pytest.mark.parametrize("seed", range(40))
def test_batch_norm_has_pytorchs_gradients_and_statistics(seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    chain, shape = random_chain(seed)
    layers, example = [], torch.zeros(1, *shape).double()
    for layer in chain:
        if layer is chain[-1] or draw.random() < 0.4:
            kind = nn.BatchNorm2d if example.ndim == 4 else nn.BatchNorm1d
            layers.append(kind(example.shape[1], draw.choice([1e-5, 0.1]), draw.random()))
            for parameter in layers[-1].parameters():
                nn.init.normal_(parameter)
        layers.append(layer)
        example = layer(example)
    model = nn.Sequential(*layers).double()
    plain, fast = (Network(copy.deepcopy(model), private=["0"]) for _ in range(2))
    fast.specialise(torch.zeros(3, *shape).double())
    fast.load(plain.state())
    fast.model.forward = None
    x, y = torch.randn(150, *shape).double(), torch.randint(4, (150,))
    for rows, training in ((6, True), (5, False), (1, True), (3, True)):
        found = []
        for network in (plain, fast):
            gradient = network.gradient(x[:rows], y[:rows], training).clone()
            network.descend(x[:rows], y[:rows], 0.01)
            found.append([gradient, network.state(), network.logits(x).float()])
        assert_close(*found)


@pytest.mark.parametrize("chain", [random_chain, wide_chain, unusual_chain])
def test_many_rows_are_scored_in_parts_and_in_order(chain, monkeypatch):
    monkeypatch.setattr("baselines.training.chain._CACHED_VALUES", 1)
    for seed in range(8):
        model, shape = chain(seed)
        network, x = Network(copy.deepcopy(model)), torch.randn(37, *shape).double()
        network.specialise(x[:3])
        network.model.forward = None
        assert_close(network.logits(x), model(x), check_dtype=False)
