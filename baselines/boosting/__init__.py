"""Federated boosting on scikit-learn's classifiers. docs/boosting.md is the manual."""

from .algorithms import ALGORITHMS, AdaBoost, DistBoost, PreWeak, Samme
from .ensemble import Ensemble
from .running import fit, run

__all__ = ["ALGORITHMS", "AdaBoost", "DistBoost", "Ensemble", "PreWeak", "Samme", "fit", "run"]
