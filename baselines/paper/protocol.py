"""The paper's protocol: defaults that depend on the data, and where the authors' code differs."""

from dataclasses import fields, replace
from typing import Any

from noniid_data import Federation
from noniid_data.common import Result

from ..algorithms import Algorithm, Centralized, FedCurv
from ..core.settings import Settings
from .figures import counterpart

PUBLISHED_FISHER = {"fisher": "last-batch", "lambda_": 1000.0}
_SMALL_SIDE = 28
_LARGER_SIDES = {"resnet18": 64, "resnet18-gn": 64, "lenet": 32}
_NOT_DEPARTURES = ("epochs", "seed", "precision", "threads", "device")


def published_parameters(dataset: str, scheme: str) -> dict[str, Any]:
    """The scheme's parameters in the authors' code, where they differ from the text's."""
    if scheme == "pathological" and counterpart(dataset) in ("mnist", "cifar10"):
        return {"shards_per_client": 3}
    return {"capped": True} if scheme == "dirichlet" else {}


def with_defaults(
    settings: Settings,
    dataset: str,
    shape: tuple[int, ...],
    algorithm: Algorithm,
    hardware: dict[str, Any],
) -> Settings:
    """Fill in what was left as None, for rows of `shape`."""
    images = len(shape) == 3
    model = ("resnet18" if images else "mlp") if settings.model is None else settings.model
    name = model if isinstance(model, str) else ""
    if not images and (
        name in _LARGER_SIDES or settings.image_size or settings.augment not in (None, "none")
    ):
        raise ValueError(
            f"{dataset} is a table, not images: it takes model='mlp' or your own module, "
            "and neither image_size nor augment"
        )
    side = None
    if images and (name in _LARGER_SIDES or 0 in shape):
        side = _SMALL_SIDE if 0 < max(shape[1:]) <= _SMALL_SIDE else _LARGER_SIDES.get(name, 64)
    augment = ("rotate" if dataset == "digits" else "flip-rotate") if images else "none"
    bfloat16 = name.startswith("resnet") and hardware["bfloat16"]
    return replace(
        settings,
        model=model,
        lr=settings.lr or {"adam": 1e-4, "sgd": 0.01}[settings.optimizer],
        augment=settings.augment or augment,
        image_size=settings.image_size or side,
        precision=settings.precision or ("bfloat16" if bfloat16 else "float32"),
        threads=settings.threads
        or (hardware["cores"] if isinstance(algorithm, Centralized) else 1),
    )


def input_shape(stored: tuple[int, ...], settings: Settings) -> tuple[int, ...]:
    side = settings.image_size
    return (stored[0], side, side) if side and len(stored) == 3 else stored


def departures(
    described: Result, federation: Federation, algorithm: Algorithm, shape: tuple[int, ...]
) -> dict[str, Any]:
    """Whether a run follows the authors' code, and what else differs from the protocol."""
    usual = with_defaults(Settings(), federation.name, shape, algorithm, described["defaults_for"])
    recipe = federation.partition.recipe
    changes = {
        name: value
        for name, value in described["settings"].items()
        if name not in _NOT_DEPARTURES and value != getattr(usual, name)
    }
    defaults = {spec.name: spec.default for spec in fields(algorithm)}
    changes |= {k: v for k, v in described["hyperparameters"].items() if v != defaults.get(k)}
    unsplit = ("seed", "num_clients") if isinstance(algorithm, Centralized) else ("seed",)
    changes |= {name: value for name, value in recipe.changes.items() if name not in unsplit}

    published = {"replay": True, **published_parameters(federation.name, recipe.scheme)}
    published |= PUBLISHED_FISHER if isinstance(algorithm, FedCurv) else {}
    as_published = published.items() <= changes.items()
    others = {k: v for k, v in changes.items() if not (as_published and k in published)}
    return {"as_published": as_published, "departures": others}
