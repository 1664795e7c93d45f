"""Personalised runs of format 2, with every key that it added, keep opening and extending."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from baselines import load_results
from noniid_data import load_federation
from noniid_data.common import read_results

STORED = Path(__file__).parents[2] / "stored/runs-2-personal"


def as_stored():
    """The federation and the options of the stored runs."""
    x = np.arange(144).reshape(72, 2) % 7 / 7
    splits = {"local_test_fraction": 0.25, "validation_fraction": 0.25, "unseen_clients": 1}
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    for layer in model:
        layer.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
    options = {"model": model, "lr": 0.1, "lr_decay": 0.9, "batch_size": 8, "eval_every": 2}
    return load_federation(
        (x, (x[:, 0] > 0.4).astype(int)), "iid", num_clients=3, **splits
    ), options


@pytest.mark.parametrize("algorithm", ["ditto", "fedper"])
def test_a_stored_personalised_run_opens_and_extends(train, tmp_path, algorithm):
    shutil.copytree(STORED, tmp_path / "runs")
    (stored,) = (run for run in read_results(STORED) if run["algorithm"] == algorithm)
    federation, options = as_stored()
    assert train(federation, algorithm, **options)[0] == stored
    extended, unbroken = (
        train(federation, algorithm, out, rounds=4, **options)[0] for out in ("runs", "unbroken")
    )
    assert extended["history"][:1] == stored["history"]
    assert stored.keys() <= unbroken.keys()
    assert stored["history"][0].keys() <= unbroken["history"][0].keys()
    losses = [run["history"][-1]["loss"] for run in (extended, unbroken)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)  # stored by another CPU


def test_their_records_have_every_score():
    for record in load_results(STORED):
        assert {"auroc", "validation_loss", "unseen_accuracy", "balanced_accuracy"} < record.keys()
