from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torchvision.models import resnet18
from torchvision.transforms import functional as transform

from baselines import Client, Settings
from baselines.models import initialize
from baselines.models.kernels import AtStrideTwo, ByWinograd
from baselines.models.lenet import LeNet
from baselines.models.resnet import ResNet18
from baselines.training.client import Turn
from baselines.training.inputs import Inputs, flip_and_rotate
from baselines.training.layers import layers_of
from baselines.training.network import Network
from baselines.training.objective import RowsObjective, batch_sizes


class AsStored:
    def __call__(self, rows):
        return rows

    def batches(self, x, order, sizes, random):
        return x[order].split(sizes)


def torchvisions(channels, group_norm=False):
    model = resnet18(num_classes=10, norm_layer=partial(nn.GroupNorm, 2) if group_norm else None)
    if channels != 3:
        model.conv1 = nn.Conv2d(channels, 64, 7, 2, 3, bias=False)
    return model


def pair(channels, size, **options):
    torch.manual_seed(0)
    ours = ResNet18(channels, size, 10, **options).double()
    stock = torchvisions(channels, options.get("group_norm")).double()
    ours.load_stock(stock.state_dict())
    return ours, stock, torch.randn(4, channels, size, size).double(), torch.arange(4)


def in_stock_layout(ours, vector, stock):
    """A vector over our parameters as a stock state dict, with zeros for dead weights."""
    nn.utils.vector_to_parameters(vector.clone(), ours.parameters())
    return ours.export(
        {name: torch.zeros_like(value) for name, value in stock.state_dict().items()}
    )


@pytest.mark.parametrize(
    ("channels", "size", "options"),
    [
        (1, 28, {}),
        (3, 64, {}),
        (1, 28, {"matrix_size": 2}),
        (3, 37, {}),
        (1, 8, {}),
        (1, 28, {"group_norm": True}),
    ],
)
def test_outputs_and_gradients_are_torchvisions(channels, size, options):
    ours, stock, x, y = pair(channels, size, **options)
    network = Network(ours)
    gradient = network.gradient(x, y)
    F.cross_entropy(stock(x), y).backward()
    assert_close(ours.eval()(x), stock.eval()(x))
    gradients = in_stock_layout(ours, gradient, stock)
    for name, parameter in stock.named_parameters():
        assert_close(gradients[name], parameter.grad)


@pytest.mark.parametrize("size", range(2, 18))
@pytest.mark.parametrize(("kind", "stride"), [(ByWinograd, 1), (AtStrideTwo, 2)])
def test_each_kernel_is_pytorchs_convolution_at_every_size(kind, stride, size):
    torch.manual_seed(size)
    x, kernel = (
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in ((size, size, 3, 4), (3, 3, 4, 5))
    )
    ours = kind.apply(x, kernel)
    theirs = F.conv2d(x.permute(2, 3, 0, 1), kernel.permute(3, 2, 0, 1), None, stride, 1)
    theirs, gradient = theirs.permute(2, 3, 0, 1), torch.randn_like(ours)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(y, (x, kernel), gradient) for y in (ours, theirs)))


@pytest.mark.parametrize("size", [2, 3, 4])
def test_winograd_in_bfloat16_loses_only_a_few_roundings(size):
    torch.manual_seed(size)
    x, kernel = torch.randn(size, size, 8, 64).bfloat16(), torch.randn(3, 3, 64, 8).bfloat16()
    exact = F.conv2d(x.double().permute(2, 3, 0, 1), kernel.double().permute(3, 2, 0, 1), padding=1)
    error = ByWinograd.apply(x, kernel).permute(2, 3, 0, 1) - exact
    assert error.norm() / exact.norm() < 2 * 2**-8


def test_only_live_weights_are_held():
    assert len(Network(ResNet18(1, 28, 10)).weights) == 4_228_554


@pytest.mark.parametrize(("channels", "group_norm"), [(1, False), (3, False), (4, True)])
def test_initial_weights_and_layers_are_torchvisions(channels, group_norm):
    ours = ResNet18(channels, 28, 10, group_norm)
    torch.manual_seed(channels)
    found = initialize(ours)
    torch.manual_seed(channels)
    stock = torchvisions(channels, group_norm)
    assert_close(found, stock.state_dict(), atol=0, rtol=0)
    expected = layers_of(stock, torch.zeros(2, channels, 28, 28))
    assert repr(ours.stock_layers()) == repr(expected)


def test_adam_steps_are_torchvisions_and_the_export_loads():
    ours, stock, x, y = pair(1, 28)
    initial = {name: value.clone() for name, value in stock.state_dict().items()}
    settings, network = Settings(epochs=3, lr=1e-4), Network(ours)
    objective = RowsObjective(network, AsStored(), x, y, 10, settings, 1, 0)
    client = Client(objective, settings, Turn(1, 0, 1.0, 1.0, 1), network.state())
    client.train(network.weights.clone())
    optimizer = torch.optim.Adam(stock.parameters(), 1e-4)
    for _ in range(3):
        optimizer.zero_grad()
        F.cross_entropy(stock(x), y).backward()
        optimizer.step()
    exported = ours.export(initial)
    for name, value in stock.state_dict().items():
        if "num_batches" not in name:
            assert_close(exported[name], value, atol=1e-6, rtol=1e-6)
    stock.load_state_dict(exported)


@pytest.mark.parametrize(
    ("precision", "matrix_size", "least"), [("float32", 16, 0.999), ("bfloat16", 4, 0.8)]
)
def test_lower_precisions_point_the_same_way(precision, matrix_size, least):
    ours, _, _, _ = pair(1, 28, matrix_size=matrix_size)
    x, y = torch.randn(16, 1, 28, 28), torch.arange(16) % 10
    exact = Network(ours).gradient(x.double(), y)
    network = Network(ours.float(), precision=precision)
    assert F.cosine_similarity(network.gradient(x, y).double(), exact, dim=0) > least
    assert network.squared_gradients(x[:2], y[:2]).isfinite().all()


@pytest.mark.parametrize("group_norm", [False, True])
def test_the_resnets_fisher_squares_each_samples_gradient(group_norm):
    ours, stock, x, y = pair(1, 28, group_norm=group_norm)
    squares = in_stock_layout(ours, Network(ours).squared_gradients(x, y), stock)
    parameters = dict(stock.eval().named_parameters())
    each = [
        torch.autograd.grad(F.cross_entropy(stock(x[[k]]), y[[k]]), parameters.values())
        for k in range(4)
    ]
    for name, gradients in zip(parameters, zip(*each, strict=True), strict=True):
        assert_close(squares[name], torch.stack(gradients).square().sum(0))


def test_the_fisher_of_softmax_regression_has_its_closed_form():
    torch.manual_seed(0)
    model, x, y = nn.Linear(5, 3, bias=False), torch.randn(70, 5), torch.arange(70) % 3
    objective = RowsObjective(Network(model), AsStored(), x, y, 3, Settings(), 1, 0)
    errors = model(x).softmax(1) - F.one_hot(y)
    assert_close(objective.fisher(1.0).view(3, 5), errors.square().T @ x.square() / 70)
    whole = RowsObjective(Network(model), AsStored(), x, y, 3, Settings(batch_size=70), 1, 0)
    assert_close(whole.last_batch_fisher().view(3, 5), (errors.T @ x / 70).square())


@pytest.mark.parametrize(("channels", "size"), [(1, 28), (3, 32), (3, 23)])
def test_lenet_is_the_plain_stack_of_layers(channels, size):
    model, x = LeNet(channels, size, 10).double(), torch.randn(3, channels, size, size).double()
    pool = nn.ReLU(), nn.MaxPool2d(2)
    dense = nn.Flatten(), model.fc1, nn.ReLU(), model.fc2, nn.ReLU(), model.fc3
    assert_close(model(x), nn.Sequential(model.conv1, *pool, model.conv2, *pool, *dense)(x))


def test_flips_and_rotations_are_torchvisions():
    images, degrees = torch.rand(6, 3, 28, 20), torch.tensor([0, 0, 3.3, -9.7, 7.1, -1.2])
    flipped = torch.arange(6) % 2 == 1
    for k, ours in enumerate(flip_and_rotate(images, flipped, degrees)):
        theirs = transform.rotate(
            images[k].flip(-1) if flipped[k] else images[k], float(degrees[k])
        )
        assert (ours != theirs).float().mean() < 0.005  # a pixel on a boundary may round either way


@pytest.mark.parametrize(("augment", "share"), [("flip-rotate", 0.4), ("rotate", 0), ("none", 0)])
def test_the_share_of_images_that_is_flipped(augment, share):
    rows = torch.arange(8).expand(4000, 8, 8)[..., None].to(torch.uint8)
    inputs, random = Inputs((1, 8, 8), (3.5,), (2.0,), augment), torch.Generator().manual_seed(0)
    x = torch.cat(list(inputs.batches(rows, torch.arange(4000), [40] * 100, random)))
    assert (x[:, 0, 4, 2] > 0).float().mean() == pytest.approx(share, abs=0.03)


def test_no_batch_is_a_single_row():
    assert [batch_sizes(rows, 64) for rows in (65, 10, 2, 129, 130)] == [
        [65],
        [10],
        [2],
        [64, 65],
        [64, 64, 2],
    ]
