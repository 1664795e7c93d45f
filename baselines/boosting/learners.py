"""Weak learners. Each fits a voter to a resample; labels are class numbers from 0."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

Voter = Callable[[np.ndarray], np.ndarray]  # from rows to the class of each


class Learner(Protocol):
    """Fits voters, which take C-ordered, finite rows of `dtype`."""

    dtype: type

    def fit(self, x: np.ndarray, y: np.ndarray, drawn: np.ndarray) -> Voter:
        """A voter fitted to the rows numbered `drawn`, which may repeat."""


@dataclass(frozen=True)
class Constant:
    """Gives every row one class. Many classifiers refuse to be fitted to a single class."""

    label: int

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.full(len(x), self.label)


@dataclass(frozen=True)
class Majority:
    """The plain vote of `voters` among `classes` classes. Ties go to the lowest class."""

    voters: Sequence[Voter]
    classes: int

    def __call__(self, x: np.ndarray) -> np.ndarray:
        votes = np.zeros(len(x) * self.classes, np.int32)
        starts = np.arange(len(x)) * self.classes
        for voter in self.voters:
            votes[starts + voter(x)] += 1
        return np.asarray(votes.reshape(len(x), self.classes).argmax(1))


class Trees:
    """scikit-learn's decision trees of at most `leaves` leaves, without its repeated checks."""

    dtype: type = np.float32

    def __init__(self, leaves: int, seed: int) -> None:
        self._leaves, self._seed = leaves, seed
        self._random = np.random.RandomState()

    def fit(self, x: np.ndarray, y: np.ndarray, drawn: np.ndarray) -> Voter:
        """A row drawn k times is given once with weight k: the same tree, from fewer rows."""
        counts = np.bincount(drawn)
        rows = np.flatnonzero(counts)
        self._random.seed(self._seed)  # a tenth of the cost of a new generator
        tree = DecisionTreeClassifier(max_leaf_nodes=self._leaves, random_state=self._random)
        unchecked = config_context(skip_parameter_validation=True, assume_finite=True)
        with unchecked, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # of a small client
            tree.fit(x[rows], y[rows], counts[rows].astype(np.float64), check_input=False)
        return _Tree(tree.tree_, tree.classes_[tree.tree_.value[:, 0].argmax(1)])


@dataclass(frozen=True)
class _Tree:
    nodes: Any
    class_of_node: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.class_of_node.take(self.nodes.apply(x)))


class Copies:
    """Fresh copies of any scikit-learn classifier. A `random_state` left at None gets `seed`."""

    dtype: type = np.float64

    def __init__(self, classifier: Any, seed: int) -> None:
        unseeded = {
            name: seed
            for name, value in classifier.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
        self._classifier = clone(classifier).set_params(**unseeded)

    def fit(self, x: np.ndarray, y: np.ndarray, drawn: np.ndarray) -> Voter:
        """The `predict` of a copy that is fitted to the resample."""
        voter: Voter = clone(self._classifier).fit(x[drawn], y[drawn]).predict
        return voter
