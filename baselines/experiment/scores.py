"""A round's scores, from the answers to every test and validation row."""

import math
from typing import Any, NamedTuple

import numpy as np

from .data import TrainingData


class Answers(NamedTuple):
    """For each row of a split: the predicted class, the loss, and the lead of the last class."""

    predicted: np.ndarray
    loss: np.ndarray
    lead: np.ndarray


def score(
    own: dict[str, Answers], common: dict[str, Answers], data: TrainingData
) -> dict[str, Any]:
    """The scores of a `history` entry.

    `own` has each split's answers by each client's own model, and `common` by the global one, or
    again by their own where private layers leave no global model.
    """
    test, answers = data.held_out["test"], own["test"]
    right = answers.predicted == test.labels
    correct, total = _by_client(answers, data)
    own_share = np.sort(correct[total > 0] / total[total > 0])
    class_rows = np.bincount(test.labels, minlength=data.classes)
    class_hits = np.bincount(test.labels, right, minlength=data.classes)
    scores = {
        "accuracy": float(np.mean(common["test"].predicted == test.labels)),
        "personal_accuracy": float(right.mean()),
        "balanced_accuracy": float(
            np.mean(class_hits[class_rows > 0] / class_rows[class_rows > 0])
        ),
        "loss": float(answers.loss.mean()),
        "client_accuracy": {
            "mean": float(own_share.mean()),
            "worst": float(own_share.min()),
            "deviation": float(own_share.std()),
        },
        "worst_tenth_accuracy": float(own_share[: math.ceil(len(own_share) / 10)].mean()),
        "own_classes_accuracy": None if data.own_files else _own_classes(answers, data),
    }
    if data.classes == 2 and class_rows.all():
        scores["auroc"] = _auroc(answers.lead, test.labels == 1)
    is_unseen = np.isin(test.owners, data.unseen)
    if is_unseen.any():
        scores["unseen_accuracy"] = float(right[is_unseen].mean())
        if not is_unseen.all():
            scores["seen_accuracy"] = float(right[~is_unseen].mean())
    if "validation" in own:
        checked, labels = own["validation"], data.held_out["validation"].labels
        scores["validation_accuracy"] = float(np.mean(checked.predicted == labels))
        scores["validation_loss"] = float(checked.loss.mean())
    return scores


def client_counts(own: dict[str, Answers], data: TrainingData) -> dict[str, list[int]]:
    """A result's `clients`: each one's correct answers and test rows, and who is unseen."""
    correct, total = _by_client(own["test"], data)
    return {"correct": correct.tolist(), "total": total.tolist(), "unseen": list(data.unseen)}


def _by_client(answers: Answers, data: TrainingData) -> tuple[np.ndarray, np.ndarray]:
    test = data.held_out["test"]
    right = answers.predicted == test.labels
    return (
        np.bincount(test.owners[right], minlength=data.num_clients),
        np.bincount(test.owners, minlength=data.num_clients),
    )


def _own_classes(answers: Answers, data: TrainingData) -> float | None:
    """The paper's code tests each client on every test row of the classes that it holds."""
    labels = data.held_out["test"].labels
    rows = np.bincount(labels, minlength=data.classes)
    hits = np.bincount(labels, answers.predicted == labels, minlength=data.classes)
    correct, tested = np.stack([hits, rows]) @ data.held_classes.T
    return float(np.mean(correct[tested > 0] / tested[tested > 0])) if tested.any() else None


def _auroc(lead: np.ndarray, is_positive: np.ndarray) -> float:
    """The chance that a positive row outranks a negative one, with a tie as half."""
    negatives, positives = np.sort(lead[~is_positive]), lead[is_positive]
    below = np.searchsorted(negatives, positives, "left")
    not_above = np.searchsorted(negatives, positives, "right")
    return float(np.mean(below + not_above) / 2 / len(negatives))
