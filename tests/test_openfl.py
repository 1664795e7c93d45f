"""The example against OpenFL's own classes. `make test-openfl` gives it an environment."""

from pathlib import Path

import numpy as np
import pytest

from noniid_data import load_partition

Plan = pytest.importorskip("openfl.federated").Plan


def loader_for(data_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    settings = {"batch_size": 8, "dataset": "digits", "scheme": "dirichlet-alpha_0.9"}
    plan = Plan()
    plan.config["data_loader"] = {"template": "openfl_loader.PartitionLoader", "settings": settings}
    plan.cols_data_paths = {"one": data_path}
    return plan.get_data_loader("one")


def test_the_shapes_need_no_data(monkeypatch):
    loader = loader_for(None, monkeypatch)
    assert loader.X_train is None
    assert (loader.get_feature_shape(), loader.get_num_classes()) == ([1, 8, 8], 10)


def test_a_collaborator_gets_its_share_in_batches(monkeypatch):
    loader = loader_for("3", monkeypatch)
    train, test = (
        load_partition("digits", "dirichlet", 3, s, alpha=0.9) for s in ("train", "test")
    )
    x, y = zip(*loader.get_train_loader(), strict=True)
    assert x[0].shape == (8, 1, 8, 8) and sorted(np.concatenate(y)) == sorted(train.y)
    assert np.concatenate(x).sum() == pytest.approx(train.x.sum() / 255, rel=1e-4)
    assert loader.get_valid_data_size() == len(test)
