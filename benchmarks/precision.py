"""Accuracy in bfloat16 beside float32, over seeds."""

import statistics
import tempfile
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from baselines import Client, Tensors, run
from baselines.algorithms import FedAvg
from baselines.workers.executors import LocalExecutor

from .our_training import first_rows

_PRODUCTS = ("mm", "bmm", "addmm", "convolution", "convolution_backward")


class _InFloat32(TorchDispatchMode):
    """Sums bfloat16 products in float32 and rounds the result, as hardware with the format does."""

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function.overloadpacket.__name__ not in _PRODUCTS or args[0].dtype != torch.bfloat16:
            return function(*args, **kwargs or {})
        wide = function(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs or {})
        return tree_map_only(torch.Tensor, torch.Tensor.bfloat16, wide)


@dataclass(frozen=True)
class Emulated(FedAvg):
    def local(self, client: Client, server: Tensors, memory: Tensors) -> tuple[Tensors, Tensors]:
        with _InFloat32():
            return super().local(client, server, memory)


def compare(work: str, rows: int, rounds: int, tests: int, seeds: int) -> None:
    with LocalExecutor() as pool, tempfile.TemporaryDirectory(dir=work) as out:
        is_native = pool.describe("cpu")["hardware"]["bfloat16"]
        for precision in ("float32", "bfloat16"):
            algorithm = FedAvg() if is_native or precision == "float32" else Emulated()
            percents = []
            for seed in range(seeds):
                federation = first_rows(work, "mnist", rows, 2, tests, seed)
                result = run(
                    federation,
                    algorithm,
                    rounds=rounds,
                    out=out,
                    executor=pool,
                    precision=precision,
                    seed=seed,
                )
                percents.append(round(100 * result["history"][-1]["accuracy"], 2))
            spread = f"{statistics.mean(percents):.2f} ± {statistics.stdev(percents):.2f}"
            print(f"{precision} ({algorithm.name}): {spread}, from {percents}", flush=True)
