import numpy as np
import pytest

from noniid_data import load_federation


@pytest.fixture
def blobs():
    """A federation of three overlapping classes, whose labels are not 0, 1 and 2."""

    def make(scheme="iid", **options):
        random = np.random.RandomState(0)
        y = np.arange(300) % 3
        x = random.randn(300, 4) + y[:, None] * [1.0, -1.0, 0.5, 0.0]
        y = np.array([2, 5, 9])[y]
        if isinstance(scheme, str):
            options = {"num_clients": 3} | options
        return load_federation(((x[:210], y[:210]), (x[210:], y[210:])), scheme, **options)

    return make


@pytest.fixture
def boosting(command, monkeypatch, tmp_path, in_process):
    from baselines.boosting import command as module

    monkeypatch.setattr(module, "executor_of", lambda arguments: in_process)
    return lambda line, **options: command(
        module.main, "--out", tmp_path / "runs", *line.split(), **options
    )
