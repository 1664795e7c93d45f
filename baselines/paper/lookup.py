"""Algorithms and models by name: the package's own, or a user's as `file.py:Name`."""

import runpy
import sys
from functools import cache
from pathlib import Path
from typing import Any

from noniid_data.common import known_name

from ..algorithms import ALGORITHMS, Algorithm
from ..core.settings import Model
from ..models import MODELS


def algorithm_named(name: str) -> type[Algorithm]:
    """The class of a built-in algorithm, or of `file.py:Name`."""
    if not _names_a_file(name):
        return ALGORITHMS[known_name("algorithm", name, ALGORITHMS)]
    kind = _from_file(name)
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise ValueError(f"{name} is not a subclass of baselines.Algorithm")
    return kind


def model_named(name: str) -> Model:
    """A built-in model's name as it is stored, or the class or function at `file.py:Name`."""
    if not _names_a_file(name):
        return known_name("model", name, MODELS)
    model: Model = _from_file(name)
    if not callable(model):
        raise ValueError(f"{name} is neither a model's class nor a function that makes one")
    return model


def _names_a_file(name: str) -> bool:
    return ".py:" in name or name.endswith(".py")


def _from_file(name: str) -> Any:
    if name.endswith(".py"):
        raise ValueError(f"say which class to take from the file: {name}:Name")
    file, _, attribute = name.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise ValueError(f"there is no file {file}")
    defined = _globals_of(path, path.read_bytes())
    if attribute not in defined:
        raise ValueError(f"{file} defines no {attribute!r}")
    return defined[attribute]


@cache
def _globals_of(path: Path, content: bytes) -> dict[str, Any]:
    """Run once for each `content`. It is no importable module, so workers are sent its code."""
    if str(path.parent) not in sys.path:  # for the files beside it, as `python file.py` would
        sys.path.append(str(path.parent))
    return runpy.run_path(str(path), run_name="users_file")
