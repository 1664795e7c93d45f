"""The local optimizers, as functions that step one vector of weights in place."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from ..core.settings import Settings
from ..core.storage import Tensors

Step = Callable[[Tensor], object]
_ADAM_STATE = ("adam_mean", "adam_square", "adam_step")


def learning_rate(settings: Settings, round: int) -> float:
    """The local rate in `round`."""
    assert settings.lr is not None
    return settings.lr * settings.lr_decay ** (round - 1)


def is_plain_sgd(settings: Settings) -> bool:
    """Whether a step is the rate times the gradient, and nothing else."""
    extras = settings.momentum, settings.weight_decay, settings.clip
    return settings.optimizer == "sgd" and not any(extras)


def optimizer(
    weights: Tensor, settings: Settings, round: int, saved: Tensors
) -> tuple[Step, Tensors]:
    """A function that steps `weights` along a gradient, and the state that it keeps up to date.

    That state starts as a copy of what `saved` has of it.
    """
    lr = learning_rate(settings, round)
    if settings.optimizer == "adam":
        return _adam(weights, lr, settings.weight_decay, saved)
    return _sgd(weights, lr, settings.weight_decay, settings.momentum), {}


def _adam(weights: Tensor, lr: float, decay: float, saved: Tensors) -> tuple[Step, Tensors]:
    fresh = weights, weights, weights.new_zeros((), dtype=torch.float32)
    state = {
        name: saved[name].clone() if name in saved else torch.zeros_like(like)
        for name, like in zip(_ADAM_STATE, fresh, strict=True)
    }
    mean, square, count = state.values()
    return lambda gradient: adam(
        [weights], [gradient], [mean], [square], [], [count], fused=True, amsgrad=False,
        beta1=0.9, beta2=0.999, lr=lr, weight_decay=decay, eps=1e-8, maximize=False,
    ), state  # fmt: skip


def _sgd(weights: Tensor, lr: float, decay: float, momentum: float) -> Step:
    if not momentum and not decay:  # on a tiny model, `sgd` costs ten times the step
        return lambda gradient: weights.sub_(gradient, alpha=lr)
    velocity = torch.zeros_like(weights) if momentum else None
    return lambda gradient: sgd(
        [weights], [gradient], [velocity], fused=True, weight_decay=decay,
        momentum=momentum, lr=lr, dampening=0.0, nesterov=False, maximize=False,
    )  # fmt: skip
