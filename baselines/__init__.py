"""Federated training on noniid-data's partitions. docs/baselines.md is the manual."""

import sys
from importlib.util import find_spec

_NEEDED = ("torch", "torchvision", "safetensors", "loky", "psutil")
if _missing := [name for name in _NEEDED if not find_spec(name)]:
    _advice = (
        f"the baselines need {', '.join(_missing)}. Install the extra noniid-data[baselines]; "
        "in a checkout: pip install '.[baselines]'"
    )
    raise SystemExit(f"error: {_advice}") if sys.argv[:1] == ["-m"] else ImportError(_advice)

from .algorithms import ALGORITHMS, Algorithm
from .core.settings import Settings
from .core.storage import Tensors
from .experiment.entry import run
from .reports.records import load_results
from .training.client import Client
from .training.layers import Layers, head_of
from .training.network import Batch
from .training.rounds import DivergedError

__all__ = [
    "ALGORITHMS",
    "Algorithm",
    "Batch",
    "Client",
    "DivergedError",
    "Layers",
    "Settings",
    "Tensors",
    "head_of",
    "load_results",
    "run",
]
