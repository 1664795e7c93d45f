"""The paper's protocol: defaults that depend on the data, and how a run departs from them."""

from dataclasses import fields, replace
from typing import Any

from noniid_data import Recipe
from noniid_data.common import Result

from .. import models
from ..algorithms import Algorithm
from ..core.settings import Settings
from .figures import counterpart_of_run
from .published import as_published

_SMALL_SIDE, _MIXED_SIZES_SIDE = 28, 64
_NOT_DEPARTURES = ("epochs", "seed", "precision", "threads", "device")


def with_defaults(
    settings: Settings,
    dataset: str,
    shape: tuple[int, ...],
    algorithm: Algorithm,
    hardware: dict[str, Any],
) -> Settings:
    """`settings` with what was left as None filled in, for rows of `shape` on `hardware`."""
    is_images = len(shape) == 3
    model = settings.model
    if model is None:
        model = (models.RESNET18 if is_images else models.MLP).name
    architecture = models.architecture_of(model)
    side, augment = None, "none"
    if is_images:
        side = _default_side(shape, architecture.image_side)
        augment = "rotate" if dataset == "digits" else "flip-rotate"
    elif architecture.image_side or settings.image_size or settings.augment not in (None, "none"):
        for_tables = [name for name, each in models.MODELS.items() if not each.image_side]
        raise ValueError(
            f"{dataset} is a table, not images: it takes the model {', '.join(for_tables)} or "
            "your own module, and neither image_size nor augment"
        )
    bfloat16 = architecture.prefers_bfloat16 and hardware["bfloat16"]
    return replace(
        settings,
        model=architecture.name if isinstance(model, str) else model,
        lr=settings.lr or {"adam": 1e-4, "sgd": 0.01}[settings.optimizer],
        augment=settings.augment or augment,
        image_size=settings.image_size or side,
        precision=settings.precision or ("bfloat16" if bfloat16 else "float32"),
        threads=settings.threads or (hardware["cores"] if algorithm.pools_rows else 1),
    )


def _default_side(shape: tuple[int, ...], model_side: int | None) -> int | None:
    """None leaves images at their stored size."""
    if 0 in shape:
        return model_side or _MIXED_SIZES_SIDE
    if model_side and max(shape[1:]) <= _SMALL_SIDE:
        return _SMALL_SIDE
    return model_side


def input_shape(stored: tuple[int, ...], settings: Settings) -> tuple[int, ...]:
    """The shape in which rows stored in shape `stored` reach the model."""
    side = settings.image_size
    return (stored[0], side, side) if side and len(stored) == 3 else stored


def departures(
    described: Result, recipe: Recipe, algorithm: Algorithm, shape: tuple[int, ...]
) -> dict[str, Any]:
    """Whether a run follows the authors' code, and what else differs from the protocol."""
    usual = with_defaults(
        Settings(), described["dataset"], shape, algorithm, described["defaults_for"]
    )
    changes = {
        name: value
        for name, value in described["settings"].items()
        if name not in _NOT_DEPARTURES and value != getattr(usual, name)
    }
    defaults = {spec.name: spec.default for spec in fields(algorithm)}
    changes |= {k: v for k, v in described["hyperparameters"].items() if v != defaults.get(k)}
    unsplit = ("seed", "num_clients") if algorithm.pools_rows else ("seed",)
    changes |= {name: value for name, value in recipe.changes.items() if name not in unsplit}

    published = as_published(
        counterpart_of_run(described), recipe.scheme, algorithm.name
    ).together()
    follows_code = published.items() <= changes.items()
    if follows_code:
        changes = {name: value for name, value in changes.items() if name not in published}
    return {"as_published": follows_code, "departures": changes}
