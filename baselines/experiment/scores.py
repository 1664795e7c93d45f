"""A round's accuracies, from the aggregated model's predictions on the whole test set."""

from typing import Any

import numpy as np

from .data import TrainingData


def score(predictions: np.ndarray, data: TrainingData) -> dict[str, Any]:
    """The accuracies of a `history` entry, from each test row's predicted class."""
    right = predictions == data.test_labels
    rows, hits = np.bincount(data.test_owners), np.bincount(data.test_owners, right)
    own_share = hits[rows > 0] / rows[rows > 0]
    class_rows = np.bincount(data.test_labels, minlength=data.classes)
    class_hits = np.bincount(data.test_labels, right, minlength=data.classes)
    own_classes = [
        class_hits[held].sum() / tested
        for held in data.held_classes
        if (tested := class_rows[held].sum())
    ]
    return {
        "accuracy": float(right.mean()),
        "client_accuracy": {
            "mean": float(own_share.mean()),
            "worst": float(own_share.min()),
            "deviation": float(own_share.std()),
        },
        # The paper's code tests each client on every test row of the classes that it holds.
        "own_classes_accuracy": float(np.mean(own_classes)) if own_classes else None,
    }
