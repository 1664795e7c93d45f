"""A run as flat values: its options with their defaults, and its scores."""

import os
from collections.abc import Iterator
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from noniid_data import Recipe
from noniid_data.common import Result, own_accuracy, read_results

from ..algorithms import ALGORITHMS
from ..core.settings import Settings

_SPENT = ("seconds", "images", "bytes_down", "bytes_up")
# A field of a user's algorithm must not pass for one of these.
_TAKEN = (
    *("name", "dataset", "scheme", "variant", "algorithm", "seed", "seeds", "round", "rounds"),
    *("diverged", "accuracy", "loss", "fingerprint", *_SPENT),
)


def scheme_of(run: Result) -> str:
    """The run's scheme. Empty for centralized training, unless its rows depend on the dealing."""
    recipe = run["data"]["recipe"]
    return "" if not run["variant"] and recipe["num_clients"] == 1 else str(recipe["scheme"])


def data_options(run: Result) -> dict[str, Any]:
    """The options of the run's recipe, but for its seed, with those that are off."""
    recipe = Recipe(**run["data"]["recipe"])
    unsaid = {"scheme", "parameters", "scheme_version", "seed", "given"}
    if not scheme_of(run):
        unsaid |= {"num_clients", "min_size"}
    common = {spec.name: getattr(recipe, spec.name) for spec in fields(recipe)}
    options = recipe.declaration.defaults | recipe.parameters | common
    return {name: value for name, value in options.items() if name not in unsaid}


def training_options(run: Result) -> dict[str, Any]:
    """The run's settings, but for its seed, and its algorithm's fields, with their defaults.

    A field that is named like another value has its algorithm's name in front.
    """
    options, own = dict(run["settings"]), dict(run["hyperparameters"])
    if "epochs" in options:  # boosting stores all of its own
        options = _defaults(Settings) | options
        if "code" not in own and run["algorithm"] in ALGORITHMS:
            own = _defaults(ALGORITHMS[run["algorithm"]]) | own
    taken = {*_TAKEN, *options, *data_options(run)}
    del options["seed"]
    for name, value in own.items():
        plain = name.rstrip("_")
        options[f"{run['algorithm']}_{plain}" if plain in taken else plain] = value
    return options


def _defaults(kind: type) -> dict[str, Any]:
    return {spec.name: spec.default for spec in fields(kind) if spec.default is not MISSING}


def load_results(
    folder: str | os.PathLike[str] = "runs", *, every_round: bool = False
) -> list[dict[str, Any]]:
    """One flat record for each run in `folder`, as `pandas.DataFrame` takes them.

    A record has the run's `name`, `dataset`, `scheme`, `variant`, `algorithm` and `seed`, every
    option with defaults filled in, and the scores of its last `round`. `personal_accuracy` is
    with each client's own model, and `accuracy` with the global one. `seconds`, `images` and
    the bytes are totals up to that round. `diverged` is the round in which it did, or None; such
    a run has no scores. With `every_round`, there is a record for each scored round instead.
    """
    records = []
    for run in read_results(Path(folder)):
        described, rounds = _described(run), list(_rounds(run))
        if every_round:
            records += [described | scores for scores in rounds]
        else:
            records.append(described if "diverged" in run else described | rounds[-1])
    return records


def _described(run: Result) -> dict[str, Any]:
    return {
        "name": run["name"],
        "dataset": run["dataset"],
        "scheme": scheme_of(run),
        "variant": run["variant"],
        "algorithm": run["algorithm"],
        "seed": run["settings"]["seed"],
        "partition_seed": run["data"]["recipe"]["seed"],
        "fingerprint": run["data"]["fingerprint"],
        **data_options(run),
        **training_options(run),
        "diverged": run["diverged"]["round"] if "diverged" in run else None,
    }


def _rounds(run: Result) -> Iterator[dict[str, Any]]:
    totals: dict[str, float] = {}
    for entry in run["history"]:
        totals = {name: totals.get(name, 0) + entry[name] for name in _SPENT if name in entry}
        scores = {name: value for name, value in entry.items() if name != "client_accuracy"}
        for name, value in entry.get("client_accuracy", {}).items():
            scores[f"client_accuracy_{name}"] = value
        yield scores | {"personal_accuracy": own_accuracy(entry)} | totals
