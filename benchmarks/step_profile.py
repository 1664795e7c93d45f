"""Where a training step's time goes, beside the time that its arithmetic alone would take."""

import math
from collections import Counter
from time import perf_counter
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from baselines import Settings
from baselines.algorithms import FedAvg
from baselines.core import machine
from baselines.experiment.estimate import trial_client
from baselines.paper.protocol import input_shape, with_defaults
from baselines.training.inputs import Inputs

_STEPS = 20
_KINDS = {"mm": "matrix products", "conv": "convolutions", "norm": "BatchNorm", "adam": "Adam"}


def _product_flops(added: torch.Size, left: torch.Size, right: torch.Size, **_: Any) -> int:
    return 2 * math.prod(left) * right[-1]


# PyTorch's counter does not know these.
_IN_PLACE = dict.fromkeys(
    (torch.ops.aten.addmm_, torch.ops.aten.baddbmm_, torch.ops.aten.addbmm_), _product_flops
)


def print_profile(stored: tuple[int, int, int]) -> None:
    settings = with_defaults(Settings(), "", stored, FedAvg(), machine.describe("cpu")["hardware"])
    shape = input_shape(stored, settings)
    inputs = Inputs(shape, (128.0,) * shape[0], (64.0,) * shape[0], "flip-rotate")
    train_on = trial_client(FedAvg(), settings, inputs)

    def train(steps: int) -> None:
        rows = steps * settings.batch_size
        train_on(torch.randint(256, (rows, *stored[1:], stored[0]), dtype=torch.uint8))

    train(2)  # records the pass
    with FlopCounterMode(display=False, custom_mapping=_IN_PLACE) as counter:
        train(1)
    with torch.profiler.profile() as profile:
        train(_STEPS)
    spent: Counter[str] = Counter()
    for event in profile.key_averages():
        kind = next((name for word, name in _KINDS.items() if word in event.key), "the rest")
        spent[kind] += event.self_cpu_time_total / 1000 / _STEPS
    floor = 1000 * counter.get_total_flops() / _peak_flops(getattr(torch, str(settings.precision)))
    parts = ", ".join(f"{kind} {ms:.0f}" for kind, ms in spent.most_common())
    print(f"{shape}, ms a step: {spent.total():.0f} ({parts}); arithmetic alone {floor:.0f}")


def _peak_flops(dtype: torch.dtype, side: int = 2048) -> float:
    torch.set_num_threads(1)
    matrix, seconds = torch.randn(side, side, dtype=dtype), []
    for _ in range(3):
        started = perf_counter()
        matrix @ matrix
        seconds.append(perf_counter() - started)
    return 2 * side**3 / min(seconds)
