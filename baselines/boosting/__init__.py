"""Federated boosting on scikit-learn's classifiers. docs/boosting.md is the manual."""

from .algorithms import ALGORITHMS
from .ensemble import Ensemble
from .running import fit, run

__all__ = ["ALGORITHMS", "Ensemble", "fit", "run"]
