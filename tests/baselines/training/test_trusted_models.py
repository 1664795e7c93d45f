"""Which models may train without their `forward`, and that every model gives its own results."""

import copy
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.functional import relu
from torch.testing import assert_close

from baselines import Settings
from baselines.models import build
from baselines.models.plain import plain_operations
from baselines.models.predictable import is_predictable
from baselines.training.inputs import Inputs
from baselines.training.network import Network

TEMPERATURE = 2.0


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


class WithConstants(Usual):
    def __init__(self):
        super().__init__()
        self.width, self.share, self.activation = 18, 0.3, torch.tanh

    def forward(self, x, also_features=False):
        if x.dim() == 3:
            x = x.unsqueeze(1)
        x = self.activation(self.pool(self.conv(x.float()))).contiguous().view(len(x), self.width)
        logits = self.fc(F.dropout(x, self.share, self.training))
        return (logits, x) if also_features else logits


def flat_width(x):
    width = 1
    for axis in range(1, x.ndim):
        width *= x.shape[axis]
    return width


class WithHelpers(Usual):
    def features(self, x):
        return self.pool(relu(self.conv(x)))

    def forward(self, x):
        x = self.features(x)
        return F.linear(x.view(-1, flat_width(x)), self.fc.weight, self.fc.bias)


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


class NormalisesLargeBatches(Usual):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm2d(2)

    def forward(self, x):
        x = self.conv(x)
        if len(x) > 3:
            x = self.norm(x)
        return self.fc(F.dropout(self.pool(x).flatten(1), 0.2, self.training))


class ByValue(Usual):
    def forward(self, x):
        x = self.pool(self.conv(x.tanh()) if x.mean() > 0.01 else self.conv(x))
        return self.fc(x.flatten(1))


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


class ThroughAProperty(Usual):
    @property
    def head(self):
        return random.choice([self.fc, nn.Identity()])

    def forward(self, x):
        return self.head(self.pool(self.conv(x)).flatten(1))


class Moody(nn.Identity):
    def dropout(self, x):
        return sometimes(x)


class ThroughAChildsMethod(Usual):
    def __init__(self):
        super().__init__()
        self.child = Moody()

    def forward(self, x):
        return self.child.dropout(self.fc(self.pool(self.conv(x)).flatten(1)))


class ReadsAGlobal(nn.Module):
    def forward(self, x):
        return x / TEMPERATURE


class ReadsItsClass(nn.Module):
    temperature = 2.0

    def forward(self, x):
        return x / self.temperature


class FillsADefault(nn.Module):
    def forward(self, x, calls=[]):  # noqa: B006
        calls += [None]
        return x * len(calls)


@pytest.mark.parametrize(
    "kind",
    [
        *(Counting, ThroughAHelper, ThroughAProperty, ThroughAChildsMethod),
        *(ReadsAGlobal, ReadsItsClass, FillsADefault),
    ],
)
def test_a_model_that_could_change_between_calls_is_always_called(kind):
    assert not is_predictable(nn.Sequential(kind()))


def changed(change):
    model = Usual()
    change(model)
    return model


@pytest.mark.filterwarnings("ignore:Using padding=")
def test_only_a_model_that_cannot_vary_is_a_chain():
    example = torch.zeros(2, 1, 8, 8)
    for kind in (Usual, AlsoUsual, WithDropout, WithConstants, WithHelpers):
        assert plain_operations(kind(), example), kind
    kinds = OnlyInTraining, ByValue, Counting, Residual, Twice, ThroughAHelper
    for model in (
        *(kind() for kind in (*kinds, DropsInEvalToo, PoolsByMode)),
        changed(lambda model: model.fc.register_forward_hook(lambda *_: None)),
        changed(lambda model: model.fc.weight.register_hook(lambda gradient: gradient * 0)),
        changed(lambda model: model.conv.requires_grad_(False)),
        changed(lambda model: setattr(model, "pool", nn.AdaptiveAvgPool2d(3))),
        changed(lambda model: setattr(model, "conv", nn.Conv2d(1, 2, 3, padding_mode="reflect"))),
        nn.Sequential(Usual(), nn.BatchNorm1d(18, momentum=None)),
        nn.Sequential(Usual(), nn.BatchNorm1d(18, affine=False)),
        nn.Sequential(Usual(), nn.BatchNorm1d(18, track_running_stats=False)),
        nn.Sequential(Usual(), nn.LogSoftmax(0)),
        nn.Sequential(Usual(), nn.LogSoftmax(1), nn.ReLU()),
        nn.Sequential(Usual(), nn.LeakyReLU(-0.5)),
        nn.Sequential(nn.Conv2d(1, 2, 2, padding="same"), nn.Flatten()),
    ):
        assert plain_operations(model, example) is None, model


class WritesThroughAView(Usual):
    def forward(self, x):
        x = self.pool(self.conv(x))
        x.view(-1, 18).mul_(3)
        return self.fc(x.flatten(1))


@pytest.mark.parametrize("usual_rows", [2, 6])
@pytest.mark.parametrize(
    "kind",
    [
        *(WithDropout, WithConstants, WithHelpers, WritesThroughAView, Residual),
        *(OnlyInTraining, ByBatchSize, NormalisesLargeBatches, ByValue),
    ],
)
def test_a_users_model_gives_its_own_results_for_batches_of_every_size(kind, usual_rows):
    torch.manual_seed(0)
    model, inputs = kind(), Inputs((1, 8, 8), (100.0,), (50.0,), "none")
    network = Network(copy.deepcopy(model))
    first = network.state()
    network.specialise(torch.zeros(usual_rows, 1, 8, 8))
    network.load(first)
    for rows in (2, 6, 3, 7, 6):
        x, y = inputs(torch.randint(256, (rows, 8, 8, 1))), torch.arange(rows)
        assert_close(network.logits(x), model.eval()(x))
        torch.manual_seed(rows)
        gradient = network.gradient(x, y)
        torch.manual_seed(rows)
        loss = F.cross_entropy(model.train()(x), y)
        parts = torch.autograd.grad(loss, model.parameters(), materialize_grads=True)
        assert_close(gradient, torch.cat([part.flatten() for part in parts]))
        assert_close(network.model.state_dict(), model.state_dict())
