"""Whatever a user may give as a scheme, as a recipe; and our own JSON form of a partition."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.checks import check_format_version, plain_name
from ..schemes import SCHEMES
from .given import GIVEN, Given, digest_of, from_lists, row_numbers
from .partition import SPLITS, Partition
from .recipe import Recipe

JSON_FORMAT, JSON_VERSION, JSON_FILE = "noniid-data split", 1, "partition.json"
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".npy")


@dataclass(frozen=True)
class Listed:
    """An exported partition. Its labels come from the data that it is joined to."""

    recipe: Recipe
    rows: dict[str, list[np.ndarray]]
    client_names: list[Any]
    moved_rows: int
    fingerprint: str
    source_digest: str | None


def to_json(partition: Partition) -> str:
    """The partition's identity, and for every split each client's rows."""
    content = {
        "format": JSON_FORMAT,
        "format_version": JSON_VERSION,
        **partition.identity,
        "moved_rows": partition.moved_rows,
        "client_names": partition.client_names,
        "rows_of": {split: partition.recipe.source_split(split) for split in partition.splits},
    }
    for split in partition.splits:
        content[split] = {k: partition.indices(k, split).tolist() for k in range(len(partition))}
    return json.dumps(content) + "\n"


def recipe_for(scheme: Any, **options: Any) -> Recipe:
    """The recipe for anything that `load_federation` takes as a scheme, with these options."""
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(scheme, os.PathLike) or (isinstance(scheme, str) and _is_path(scheme)):
        scheme = _read(Path(scheme).expanduser())
    if isinstance(scheme, str):
        return Recipe.of(scheme, **options)
    if isinstance(scheme, Partition | Listed):
        scheme = replace(scheme.recipe, given=Given(partition=scheme))
    if isinstance(scheme, Recipe):
        return _complete(scheme, options)
    if callable(scheme):
        name = getattr(scheme, "__name__", "function").strip("<>")
        recipe = Recipe.declared(GIVEN, **{"num_clients": 10, "id": name} | options)
        return replace(recipe, given=Given(function=scheme))
    if not isinstance(scheme, Mapping):
        raise ValueError(
            "scheme must be a name, a Partition, a path, a dict of client to rows or a function, "
            f"not a {type(scheme).__name__}"
        )
    by_split = scheme and all(k in SPLITS and isinstance(v, Mapping) for k, v in scheme.items())
    if "train" in scheme and not by_split:
        raise ValueError(
            "a split given by train, test and validation has no other keys, and under each a dict "
            "of client to rows"
        )
    lists = from_lists(scheme if by_split else {"train": scheme})
    return replace(Recipe.declared(GIVEN, **{"id": digest_of(lists)} | options), given=lists)


def _complete(recipe: Recipe, options: Mapping[str, Any]) -> Recipe:
    for name, value in options.items():
        if (recipe.options.get(name) or None) != (value or None):
            raise ValueError(f"{recipe.variant} is complete as it is: leave out {name}={value}")
    return recipe


def _is_path(scheme: str) -> bool:
    """A scheme's name comes before a file's: `./iid` is a path."""
    if plain_name(scheme) in map(plain_name, SCHEMES):
        return False
    if re.search(r"[/\\]|\.[a-zA-Z]+$", scheme):
        return True
    return scheme.split("-")[0] not in SCHEMES and scheme != "" and Path(scheme).exists()


def _read(path: Path) -> Any:
    if not path.exists():
        raise ValueError(f"there is no scheme, file or folder {path}")
    if path.is_dir():
        if (path / JSON_FILE).is_file():
            return _read_json(path / JSON_FILE)
        return _read_sites(path)
    if path.suffix.lower() == ".json":
        return _read_json(path)
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    if not is_archive or path.suffix.lower() in _PICKLES:
        raise ValueError(
            f"cannot read {path} as a split. Give a saved partition, a .json of client to rows, "
            "or a folder of site-N.npy. A pickle is never read: if you trust it, load it "
            "yourself and pass the dict"
        )
    return Partition.load(path)


def _read_sites(folder: Path) -> dict[int, np.ndarray]:
    """NVFlare's files, which are numbered from 1."""
    found = {file.name for file in folder.glob("site-*.npy")}
    sites = {}
    for client in range(max(1, len(found))):
        file = folder / f"site-{client + 1}.npy"
        if file.name not in found:
            raise ValueError(
                f"{folder} has no {file.name}; sites are numbered from 1, without gaps"
            )
        try:
            sites[client] = row_numbers(np.load(file, allow_pickle=False), file.name)
        except (ValueError, EOFError) as error:
            raise ValueError(f"cannot read {file}: {error}") from error
    return sites


def _read_json(path: Path) -> Any:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        if not isinstance(content, dict):
            raise ValueError("it must hold an object of client to rows")
        if content.get("format") != JSON_FORMAT:
            return content
        check_format_version(content["format_version"], JSON_VERSION, "it")
        return Listed(
            Recipe(**content["recipe"]),
            from_lists({split: content[split] for split in SPLITS if split in content}).rows,
            content["client_names"],
            content["moved_rows"],
            content["fingerprint"],
            content["source_digest"],
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot read {path} as a split: {cause}") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content:
            raise ValueError(f"it names {key!r} twice")
        content[key] = value
    return content
