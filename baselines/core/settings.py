"""Settings: everything about training, other than the algorithm, that decides a run's weights."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from torch import nn

from noniid_data.common import real_number, true_or_false, whole_number

Model = str | nn.Module | Callable[[], nn.Module]  # a name, a module, or what makes one


def option(
    default: Any,
    text: str,
    *,
    kind: type | None = None,
    also: Any = None,
    choices: tuple[str, ...] = (),
    least: int | None = None,
    below: float = math.inf,
    most: float = math.inf,
) -> Any:
    """A dataclass field that is also a command-line option, with `text` as its help.

    Its values are of `kind`, by default that of `default`, or from Python instances of `also`.
    Numbers must be above 0, or at least `least`, which for real numbers can only be 0.
    """
    limits = {"also": also, "choices": choices, "least": least, "below": below, "most": most}
    return field(default=default, metadata={"help": text, "kind": kind or type(default), **limits})


def check_options(instance: Any) -> None:
    """Check a dataclass's `option` fields, and give each its own type: 1 and 1.0 are one run."""
    for spec in fields(instance):
        value = getattr(instance, spec.name)
        is_left_open = value is None and spec.default is None
        if "kind" in spec.metadata and not is_left_open:
            object.__setattr__(instance, spec.name, _checked(spec.name, value, spec.metadata))


def _checked(name: str, value: Any, rule: Mapping[str, Any]) -> Any:
    kind, least, below, most = rule["kind"], rule["least"], rule["below"], rule["most"]
    if rule["also"] and isinstance(value, rule["also"]):
        return value
    if kind is bool:
        return true_or_false(name, value)
    if kind is int:
        return whole_number(name, value, 1 if least is None else least, min(most, below - 1))
    if kind is float:
        return real_number(name, value, zero=least == 0, below=below, most=most)
    if not isinstance(value, kind):
        kinds = " or ".join(each.__name__ for each in (kind, rule["also"]) if each)
        raise ValueError(f"{name} must be of type {kinds}, not {value!r}")
    if rule["choices"] and value not in rule["choices"]:
        raise ValueError(f"{name} must be one of {', '.join(rule['choices'])}, not {value!r}")
    return value


@dataclass(frozen=True)
class Settings:
    """How a run trains. Its fields are the keywords of `run`; a bad value raises ValueError.

    The defaults are the paper's protocol. What is None is fixed when a run starts.
    """

    model: Model | None = option(
        None, "resnet18 for images, mlp for tables", kind=str, also=Callable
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
    lr_decay: float = option(1.0, "factor on the local learning rate after each round", most=1)
    clip: float | None = option(None, "largest norm of a local gradient", kind=float)

    def __post_init__(self) -> None:
        check_options(self)
        if self.momentum and self.optimizer != "sgd":
            raise ValueError("momentum is for optimizer='sgd'; adam has its own")
