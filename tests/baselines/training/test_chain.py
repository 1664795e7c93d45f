"""The written-out passes against autograd, and which models are trusted to them."""

import copy
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

from baselines import Settings
from baselines.models import build
from baselines.models.plain import plain_operations
from baselines.training.inputs import Inputs
from baselines.training.network import Network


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
        pool = draw.choice(
            [nn.MaxPool2d(2), nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(2, ceil_mode=True)]
        )
        layers += draw.sample([nn.ReLU(), pool], draw.randint(0, 2))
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


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("chain", [random_chain, wide_chain])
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


@pytest.mark.parametrize("chain", [random_chain, wide_chain])
def test_many_rows_are_scored_in_parts_and_in_order(chain, monkeypatch):
    monkeypatch.setattr("baselines.training.chain._CACHED_VALUES", 1)
    for seed in range(8):
        model, shape = chain(seed)
        network, x = Network(copy.deepcopy(model)), torch.randn(37, *shape).double()
        network.specialise(x[:3])
        network.model.forward = None
        assert_close(network.logits(x), model(x), check_dtype=False)


@pytest.mark.parametrize("name", ["mlp", "logistic", "lenet", "cnn"])
def test_our_small_models_are_plain(name):
    model = build(Settings(model=name), (3, 32, 32), 10)
    assert plain_operations(model, torch.zeros(2, 3, 32, 32))


class Usual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.pool, self.fc = nn.Conv2d(1, 2, 3), nn.MaxPool2d(2, 2), nn.Linear(18, 18)

    def forward(self, x):
        x = self.pool(F.relu(self.conv(x)))
        return self.fc(x.view(x.size(0), -1))


class AlsoUsual(Usual):
    def forward(self, x):
        x = nn.functional.max_pool2d(torch.relu(self.conv(x)), 2)
        return self.fc(torch.flatten(x, 1).reshape(x.shape[0], 18))


class WithDropout(Usual):
    def forward(self, x):
        x = self.pool(F.dropout2d(self.conv(x), training=self.training)).view(-1, 18)
        return F.log_softmax(self.fc(F.dropout(x, 0.5, self.training)), dim=1)


class DropsInEvalToo(Usual):
    def forward(self, x):
        return self.fc(F.dropout(self.pool(self.conv(x)).flatten(1)))


class PoolsByMode(Usual):
    def forward(self, x):
        return self.fc(F.max_pool2d(self.conv(x), 1 + self.training, 2).flatten(1))


class OnlyInTraining(Usual):
    def forward(self, x):
        x = self.pool(self.conv(x)).flatten(1)
        return self.fc(x.relu() if self.training else x)


class ByBatchSize(Usual):
    def forward(self, x):
        x = self.pool(self.conv(x)).flatten(1)
        return self.fc(x.relu() if x.size(0) > 5 else x)


class Counting(Usual):
    def forward(self, x):
        self.seen = x
        return self.fc(self.pool(self.conv(x)).flatten(1))


class Residual(Usual):
    def forward(self, x):
        x = self.pool(self.conv(x)).flatten(1)
        return x + self.fc(x)


class Twice(Usual):
    def forward(self, x):
        return self.fc(self.fc(self.pool(self.conv(x)).flatten(1)))


def sometimes(x):
    return x.relu() if random.random() < 0.5 else x


class ThroughAHelper(Usual):
    def forward(self, x):
        return self.fc(sometimes(self.pool(self.conv(x)).flatten(1)))


def changed(change):
    model = Usual()
    change(model)
    return model


def test_only_a_model_that_cannot_vary_is_a_chain():
    example = torch.zeros(2, 1, 8, 8)
    assert all(plain_operations(kind(), example) for kind in (Usual, AlsoUsual, WithDropout))
    kinds = OnlyInTraining, ByBatchSize, Counting, Residual, Twice, ThroughAHelper
    for model in (
        *(kind() for kind in (*kinds, DropsInEvalToo, PoolsByMode)),
        changed(lambda model: model.fc.register_forward_hook(lambda *_: None)),
        changed(lambda model: model.fc.weight.register_hook(lambda gradient: gradient * 0)),
        changed(lambda model: model.conv.requires_grad_(False)),
        changed(lambda model: setattr(model, "pool", nn.AvgPool2d(2))),
        changed(lambda model: setattr(model, "conv", nn.Conv2d(1, 2, 3, padding_mode="reflect"))),
        nn.Sequential(Usual(), nn.BatchNorm1d(18, momentum=None)),
        nn.Sequential(Usual(), nn.BatchNorm1d(18, affine=False)),
        nn.Sequential(Usual(), nn.BatchNorm1d(18, track_running_stats=False)),
        nn.Sequential(Usual(), nn.LogSoftmax(0)),
        nn.Sequential(Usual(), nn.LogSoftmax(1), nn.ReLU()),
        nn.Sequential(nn.Conv2d(1, 2, 3, 2), nn.Flatten()),
    ):
        assert plain_operations(model, example) is None, model


class WritesThroughAView(Usual):
    def forward(self, x):
        x = self.pool(self.conv(x))
        x.view(-1, 18).mul_(3)
        return self.fc(x.flatten(1))


@pytest.mark.parametrize("kind", [WithDropout, WritesThroughAView, Residual])
def test_a_users_model_gives_its_own_outputs_and_gradients(kind):
    model, y = kind(), torch.arange(5)
    x = Inputs((1, 8, 8), (100.0,), (50.0,), "none")(torch.randint(256, (5, 8, 8, 1)))
    network = Network(copy.deepcopy(model))
    network.specialise(x)
    assert_close(network.logits(x), model.eval()(x))
    torch.manual_seed(0)
    gradient = network.gradient(x, y)
    torch.manual_seed(0)
    parts = torch.autograd.grad(F.cross_entropy(model.train()(x), y), model.parameters())
    assert_close(gradient, torch.cat([part.flatten() for part in parts]))
