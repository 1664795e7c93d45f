"""A run's scores, against scikit-learn's on the saved model."""

import json

import numpy as np
import pytest
import torch
from sklearn import metrics

from noniid_data import load_federation

OPTIONS = {"model": "logistic", "optimizer": "sgd", "lr": 0.3, "normalize": False}


def patients(clients):
    random = np.random.RandomState(0)
    x = random.randn(600, 3).round()  # many rows tie, which AUROC must count as half
    y = (x[:, 0] + random.randn(600) > 0.8).astype(int)
    options = {"local_test_fraction": 0.3, "validation_fraction": 0.2}
    return load_federation((x, y), "iid", num_clients=clients, **options)


def test_scores_are_scikit_learns(train):
    federation = patients(12)
    result, weights = train(federation, "fedavg", **OPTIONS)
    test, validation = (federation.pooled(split) for split in ("test", "validation"))

    def chance(rows):
        logits = torch.tensor(rows.x).float() @ weights["1.weight"].T + weights["1.bias"]
        return logits.double().softmax(1)[:, 1].numpy()

    right = (chance(test) > 0.5) == test.y
    owners = federation.partition.owners("test")[test.indices]
    by_client = [right[owners == k] for k in range(12)]
    expected = {
        "accuracy": right.mean(),
        "personal_accuracy": right.mean(),
        "balanced_accuracy": metrics.balanced_accuracy_score(test.y, chance(test) > 0.5),
        "loss": metrics.log_loss(test.y, chance(test)),
        "auroc": metrics.roc_auc_score(test.y, chance(test)),
        "worst_tenth_accuracy": np.mean(sorted(map(np.mean, by_client))[:2]),
        "validation_accuracy": metrics.accuracy_score(validation.y, chance(validation) > 0.5),
        "validation_loss": metrics.log_loss(validation.y, chance(validation)),
    }
    last = result["history"][-1]
    assert {name: last[name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert result["clients"]["correct"] == list(map(sum, by_client))
    assert result["clients"]["total"] == list(map(len, by_client))


def test_each_client_is_scored_with_its_own_model(train):
    """Two groups of clients give opposite labels, so no one model can serve both."""
    x = np.random.RandomState(0).randn(400, 2)
    options = {"concept_groups": 2, "local_test_fraction": 0.25, "validation_fraction": 0.25}
    federation = load_federation((x, x[:, 0] > 0), "iid", num_clients=4, **options)
    last = train(federation, "ditto", epochs=10, **OPTIONS)[0]["history"][-1]
    assert last["accuracy"] < 0.7 < 0.9 < last["personal_accuracy"]
    assert min(last["validation_accuracy"], last["auroc"], last["balanced_accuracy"]) > 0.9


def test_a_result_does_not_grow_with_clients_times_rounds(train):
    few, many = (train(patients(clients), "local", **OPTIONS)[0]["history"] for clients in (2, 30))
    assert len(json.dumps(many)) < 1.2 * len(json.dumps(few))
