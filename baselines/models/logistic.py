"""Logistic regression, with one logit for each class."""

import math

from torch import nn

from ..core.settings import Settings
from .architecture import Architecture


def _build(shape: tuple[int, ...], classes: int, settings: Settings) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), classes))


LOGISTIC = Architecture("logistic", _build)
