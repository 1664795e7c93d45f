"""Settings: everything about training, other than the algorithm, that decides a run's weights."""

import math
import numbers
from dataclasses import dataclass, field, fields
from typing import Any

from torch import nn

MODELS = ("resnet18", "resnet18-gn", "lenet", "mlp")


def option(
    default: Any,
    text: str,
    *,
    kind: type | None = None,
    choices: tuple[str, ...] = (),
    least: float | None = None,
    below: float = math.inf,
    most: float = math.inf,
) -> Any:
    """A dataclass field that is also a command-line option. Numbers must be above 0, or `least`."""
    limits = {"choices": choices, "least": least, "below": below, "most": most}
    return field(default=default, metadata={"help": text, "kind": kind or type(default), **limits})


def check_options(instance: Any) -> None:
    for spec in fields(instance):
        value, rule = getattr(instance, spec.name), spec.metadata
        if not rule or (value is None and spec.default is None) or isinstance(value, nn.Module):
            continue
        if rule["choices"] and value not in rule["choices"]:
            raise ValueError(
                f"{spec.name} must be one of {', '.join(rule['choices'])}, not {value!r}"
            )
        if rule["kind"] not in (int, float):
            continue
        whole, least = rule["kind"] is int, rule["least"]
        if not (
            isinstance(value, numbers.Integral if whole else numbers.Real)
            and (float(value) > 0 if least is None else value >= least)
            and value < rule["below"]
            and value <= rule["most"]
        ):
            bounds = ["above 0" if least is None else f"at least {least}"]
            bounds += [f"below {rule['below']}"] * (rule["below"] < math.inf)
            bounds += [f"at most {rule['most']}"] * (rule["most"] < math.inf)
            number = "whole number" if whole else "finite number"
            raise ValueError(
                f"{spec.name} must be a {number} {' and '.join(bounds)}, not {value!r}"
            )
        object.__setattr__(instance, spec.name, rule["kind"](value))  # 1 and 1.0 are one run


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's protocol. What is None is fixed when a run starts."""

    model: str | nn.Module | None = option(
        None, "resnet18 for images, mlp for tables", kind=str, choices=MODELS
    )
    epochs: int = option(1, "local epochs a round")
    fraction: float = option(1.0, "share of the clients that train in a round", most=1)
    batch_size: int = option(64, "rows a step", least=2)
    optimizer: str = option("adam", "the local optimizer", choices=("adam", "sgd"))
    lr: float | None = option(None, "local learning rate: 1e-4 for adam, 0.01 for sgd", kind=float)
    momentum: float = option(0.0, "momentum of sgd, reset each round", least=0, below=1)
    weight_decay: float = option(0.0, "L2 penalty added to the gradient", least=0)
    augment: str | None = option(
        None,
        "flip-rotate for images, rotate for digits",
        kind=str,
        choices=("flip-rotate", "rotate", "none"),
    )
    normalize: bool = option(True, "scale inputs by the training mean and deviation")
    image_size: int | None = option(None, "side that images are resized to", kind=int, most=1024)
    replay: bool = option(False, "repeat the same batches and augmentations every round")
    precision: str | None = option(
        None,
        "bfloat16 for a ResNet where the hardware has it, else float32",
        kind=str,
        choices=("float32", "bfloat16"),
    )
    threads: int | None = option(None, "threads a client: 1, or all cores if centralized", kind=int)
    device: str = option("cpu", "cpu, cuda or cuda:N")
    seed: int = option(0, "seed of the weights, batches and sampling", least=0, below=2**32)

    def __post_init__(self) -> None:
        check_options(self)
        if self.momentum and self.optimizer != "sgd":
            raise ValueError("momentum is for optimizer='sgd'; adam has its own")
