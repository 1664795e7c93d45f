import pytest
from safetensors.torch import load_file

from baselines import run
from baselines.core import machine
from baselines.workers.executors import Executor


class InProcess(Executor):
    """Saves each test the seconds that worker processes take to start."""

    slots = 1

    def __init__(self, workers=None):
        pass

    def submit(self, call):
        return call.run

    def describe(self, device):
        return machine.describe(device)

    def close(self):
        pass


@pytest.fixture
def in_process():
    return InProcess()


@pytest.fixture
def train(tmp_path):
    """`run`, which also gives the saved model."""

    def train(federation, algorithm, out="runs", **options):
        options = (
            {"rounds": 2} | ({} if "workers" in options else {"executor": InProcess()}) | options
        )
        result = run(federation, algorithm, out=tmp_path / out, **options)
        return result, load_file(tmp_path / out / result["name"] / "model.safetensors")

    return train


@pytest.fixture
def reproduce(command, monkeypatch, tmp_path):
    from baselines import options, reproduce

    monkeypatch.setattr(options, "LocalExecutor", InProcess)
    return lambda line, **options: command(
        reproduce.main, "--out", tmp_path / "runs", *line.split(), **options
    )
