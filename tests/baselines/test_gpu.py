"""Training on CUDA, against the CPU. These are skipped without a GPU."""

import numpy as np
import pytest
import torch
from torch import nn

from baselines import ALGORITHMS
from baselines.core import machine
from baselines.workers import tasks
from noniid_data import load_federation

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


def clients():
    random = np.random.default_rng(0)
    y = np.arange(500) % 4
    x = (random.integers(0, 128, (500, 28, 28)) + 40 * y[:, None, None]).astype(np.uint8)
    return load_federation(((x[:400], y[:400]), (x[400:], y[400:])), "quantity", num_clients=4)


def with_dropout():
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 32), nn.Dropout(), nn.Linear(32, 4))


def with_batch_norm():
    return nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(2704, 4))


@pytest.mark.parametrize("device", ["cuda:99", "cuda:", "cuda:one", "cudax", "gpu"])
def test_a_device_that_is_not_there_is_named(device):
    with pytest.raises(ValueError, match=repr(device)):
        machine.describe(device)


@needs_gpu
@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_reaches_the_cpus_weights(train, name):
    options = {"model": "lenet", "optimizer": "sgd", "batch_size": 16, "rounds": 3}
    (cpu, expected), (gpu, found) = (
        train(clients(), name, device=device, **options) for device in ("cpu", "cuda")
    )
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    assert gpu["history"][-1]["loss"] == pytest.approx(cpu["history"][-1]["loss"], abs=1e-3)


@needs_gpu
def test_a_float32_resnet_has_the_cpus_gradient_and_fisher(train):
    options = {"optimizer": "sgd", "lr": 1e-5, "batch_size": 32, "precision": "float32"}
    cpu, gpu = (train(clients(), "fedcurv", device=device, **options) for device in ("cpu", "cuda"))
    torch.testing.assert_close(gpu[1], cpu[1], atol=1e-4, rtol=1e-4)


@needs_gpu
@pytest.mark.parametrize(
    "model", ["resnet18", "resnet18-gn", "lenet", with_dropout, with_batch_norm]
)
def test_weights_do_not_depend_on_lanes_or_on_resuming(train, monkeypatch, model):
    options = {"model": model, "batch_size": 16, "device": "cuda"}
    _, expected = train(clients(), "fedcurv", "at once", rounds=3, **options)
    monkeypatch.setattr("baselines.workers.lanes._MOST_LANES", 1)
    for rounds in (1, 3):
        tasks._resident.clear()
        _, found = train(clients(), "fedcurv", "resumed", rounds=rounds, **options)
    torch.testing.assert_close(found, expected, atol=0, rtol=0)
