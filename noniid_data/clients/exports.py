"""A partition in the forms that other tools read. docs/exchange.md describes each."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..common.checks import known_name
from ..partitions.exchange import JSON_FILE, to_json
from ..sources.folder import EXPORT_RECORD
from .client_data import ClientData
from .shares import Shares

_LEAF_USERS_PER_FILE = 100


def export(federation: Shares, folder: str | os.PathLike[str], format: str) -> None:
    """Write all the files before any is put in place. Only an earlier export is ever replaced."""
    write = FORMATS[known_name("format", format, FORMATS)]
    target = Path(folder).expanduser()
    parent = next(path for path in (target, *target.absolute().parents) if path.is_dir())
    with tempfile.TemporaryDirectory(prefix=".export-", dir=parent) as temporary:
        staged = Path(temporary)
        write(federation, staged)
        names = _files_in(staged)
        tops = {_top(name) for name in names}
        record = target / EXPORT_RECORD
        recorded = set(json.loads(record.read_bytes())) if record.exists() else set()
        in_the_way = {
            name
            for entry in (target.iterdir() if target.exists() else ())
            if _top(entry.name) in tops
            for name in ([entry.name] if entry.is_file() else _files_in(entry, entry.name + "/"))
        }
        if in_the_way - recorded:
            raise ValueError(
                f"{target} holds {min(in_the_way - recorded)}, which no export wrote; it will "
                "not be overwritten. Name another folder"
            )
        target.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(sorted(recorded | set(names))))
        for name in in_the_way:
            (target / name).unlink()
        for name in names:
            (target / name).parent.mkdir(exist_ok=True)
            (staged / name).replace(target / name)
        record.write_text(json.dumps(sorted((recorded - in_the_way) | set(names))))


def _files_in(folder: Path, prefix: str = "") -> list[str]:
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(prefix + path.relative_to(folder).as_posix() for path in files)


def _top(name: str) -> str:
    """Files with one top are replaced together, or an old client would outlive its partition."""
    top = name.partition("/")[0]
    if top.startswith("site-") and top.endswith(".npy"):
        return "site-N.npy"
    return "train" if top in ("test", "validation") else top


def _refuse_changes(federation: Shares, format: str) -> None:
    recipe = federation.partition.recipe
    if recipe.shifts_features or recipe.changes_labels:
        raise ValueError(
            f"{format} holds row numbers, so it cannot carry the noise, rotation or changed labels "
            f"of {recipe.variant}. Export leaf or pfllib, or build a release"
        )


def _write_json(federation: Shares, folder: Path) -> None:
    _refuse_changes(federation, "json")
    (folder / JSON_FILE).write_text(to_json(federation.partition))


def _write_nvflare(federation: Shares, folder: Path) -> None:
    _refuse_changes(federation, "nvflare")
    unseen = set(federation.unseen)
    for client in range(len(federation)):
        rows = federation.partition.indices(client)
        np.save(folder / f"site-{client + 1}.npy", rows[:0] if client in unseen else rows)


def _share(federation: Shares, client: int, split: str) -> tuple[ClientData, slice]:
    """A share, and its rows to write: these tools train every client, so an unseen one has none."""
    is_withheld = split == "train" and client in federation.partition.unseen
    return federation.client(client, split), slice(0 if is_withheld else None)


def _require_test_split(federation: Shares, format: str) -> None:
    if "test" not in federation.splits:
        raise ValueError(f"{format} needs a test split; local_test_fraction=0.25 would make one")
    if federation.task == "unlabelled":
        raise ValueError(f"{format} needs labels, and this data has none")


def _write_leaf(federation: Shares, folder: Path) -> None:
    _require_test_split(federation, "leaf")
    digits = len(str(len(federation) - 1))  # LEAF sorts its users as text
    for split in federation.splits:
        (folder / split).mkdir()
        for start in range(0, len(federation), _LEAF_USERS_PER_FILE):
            users = {}
            for client in range(start, min(start + _LEAF_USERS_PER_FILE, len(federation))):
                share, rows = _share(federation, client, split)
                x = [_leaf_row(row, share._rows.layout.images) for row in share.x[rows]]
                users[f"client_{client:0{digits}}"] = {"x": x, "y": share.y[rows].tolist()}
            sizes = [len(user["y"]) for user in users.values()]
            content = {"users": list(users), "num_samples": sizes, "user_data": users}
            try:
                (folder / split / f"data_{start:0{digits}}.json").write_text(json.dumps(content))
            except TypeError as error:
                raise ValueError(
                    f"leaf holds numbers and text, not these features: {error}"
                ) from None


def _leaf_row(row: Any, is_image: bool) -> Any:
    if not isinstance(row, np.ndarray | np.number):
        return row
    if is_image and row.dtype.kind == "u":
        return (row.ravel() / np.iinfo(row.dtype.name).max).round(6).tolist()
    return row.ravel().tolist()


def _write_pfllib(federation: Shares, folder: Path) -> None:
    _require_test_split(federation, "pfllib")
    if federation.task != "classification":
        raise ValueError(f"pfllib needs classes, and this data's task is {federation.task}")
    values = np.array(sorted(federation.classes))
    counts = np.zeros((len(federation), len(values)), np.int64)
    for split in federation.splits:
        (folder / split).mkdir()
        for client in range(len(federation)):
            share, rows = _share(federation, client, split)
            y = np.searchsorted(values, share.y[rows]).astype(np.int64)
            # PFLlib's reader wants this pickled dict, and no plain arrays.
            data: Any = {"x": _pfllib_features(share)[rows], "y": y}
            np.savez_compressed(folder / split / f"{client}.npz", data=data)
            if split != "validation":
                counts[client] += np.bincount(y, minlength=len(values))
    recipe, sizes = federation.partition.recipe, federation.partition.sizes()
    config = {
        "num_clients": len(federation),
        "num_classes": len(values),
        "non_iid": recipe.declaration.needs != "nothing",
        "balance": bool(np.ptp(sizes) <= 1),
        "partition": None,  # none of PFLlib's own
        "Size of samples for labels in clients": [
            [[int(label), int(row[label])] for label in np.flatnonzero(row)] for row in counts
        ],
        "alpha": recipe.parameters.get("alpha"),
        "batch_size": 10,
    }
    (folder / "config.json").write_text(json.dumps(config))


def _pfllib_features(share: ClientData) -> np.ndarray:
    """Images go from -1 to 1, with channels first."""
    x = share.x
    if x.dtype.kind not in "biuf":
        raise ValueError("pfllib needs features that are numbers, of one shape for all rows")
    if x.ndim >= 3:
        is_image = share._rows.layout.images and x.dtype.kind == "u"
        x = x / np.float32(np.iinfo(x.dtype.name).max / 2) - 1 if is_image else x
        x = x[:, None] if x.ndim == 3 else np.moveaxis(x, -1, 1)
    return np.ascontiguousarray(x, np.float32)


FORMATS: dict[str, Callable[[Shares, Path], None]] = {
    "json": _write_json,
    "nvflare": _write_nvflare,
    "leaf": _write_leaf,
    "pfllib": _write_pfllib,
}
