"""Data that is already in Python: arrays, tensors, tables and other libraries' datasets."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..common.labels import as_numpy
from .arrays import from_arrays, pairs_by_key
from .source import Source
from .splits import by_split, split_named

NAME = "data"


def read_object(data: Any, label: str | None, feature_columns: Sequence[str] | None) -> Source:
    parts = _parts(data)
    tables = {split: _table(part) for split, part in parts.items()}
    if all(table is not None for table in tables.values()):
        from .tabular import from_tables

        return from_tables(NAME, tables, label, feature_columns)
    if label or feature_columns:
        raise ValueError("label and feature_columns name a table's columns, and this is no table")
    pairs = {split: _pair(part) for split, part in parts.items()}
    if all(isinstance(x, list) and x and isinstance(x[0], Path) for x, _ in pairs.values()):
        from .image_folder import from_image_files

        return from_image_files(NAME, pairs)
    return from_arrays(NAME, pairs, _class_names(parts["train"]))


def _parts(data: Any) -> dict[str, Any]:
    if isinstance(data, Mapping):
        return by_split(data) if any(split_named(str(k)) for k in data) else pairs_by_key(data)
    if isinstance(data, tuple) and len(data) == 2 and all(map(_is_split, data)):
        return {"train": data[0], "test": data[1]}  # as Keras's load_data gives them
    return {"train": data}


def _comes_from(value: Any, *classes: str) -> bool:
    """`isinstance`, for libraries that need not be installed."""
    names = (f"{kind.__module__.split('.')[0]}.{kind.__name__}" for kind in type(value).__mro__)
    return any(name in classes for name in names)


def _is_split(value: Any) -> bool:
    is_pair = isinstance(value, tuple) and len(value) == 2
    return is_pair or _comes_from(value, "torch.Dataset", "datasets.Dataset")


def _table(part: Any) -> Any:
    if _comes_from(part, "datasets.Dataset"):
        metadata = {"huggingface": json.dumps({"info": {"features": part.features.to_dict()}})}
        return part.with_format("arrow")[:].replace_schema_metadata(metadata)
    if _comes_from(part, "pandas.DataFrame"):
        import pyarrow as pa

        return pa.Table.from_pandas(part, preserve_index=False)
    return part if _comes_from(part, "pyarrow.Table") else None


def _pair(part: Any) -> tuple[Any, Any]:
    """A split's stored features, untransformed, and its labels."""
    if isinstance(part, tuple | list) and len(part) == 2:
        return part[0], part[1]
    if not _comes_from(part, "torch.Dataset") or not hasattr(part, "__len__"):
        raise ValueError(
            f"cannot read a {type(part).__name__} as a dataset. Give a name, a path, (features, "
            "labels), a table, a torchvision or `datasets` dataset that is not streamed, or a "
            "dict of these by split"
        )
    if _comes_from(part, "torch.Subset"):
        rows, (x, y) = as_numpy(part.indices), _pair(part.dataset)
        return [x[row] for row in rows] if isinstance(x, list) else x[rows], as_numpy(y)[rows]
    if _comes_from(part, "torch.TensorDataset"):
        return _pair(part.tensors)
    relabel = getattr(part, "target_transform", None)
    if _comes_from(part, "torchvision.ImageFolder"):
        paths = [Path(path) for path, _ in part.samples]
        return paths, [(relabel or part.classes.__getitem__)(y) for _, y in part.samples]
    for names in (("data", "targets"), ("data", "labels"), ("imgs", "labels")):
        x, y = (getattr(part, name, None) for name in names)
        is_stock = type(part).__getitem__.__module__.split(".")[0] in ("torchvision", "medmnist")
        if is_stock and getattr(x, "ndim", 0) >= 3 and y is not None and not relabel:
            return x, y
    items = [part[row] for row in range(len(part))]
    return [item[0] for item in items], [as_numpy(item[1]).tolist() for item in items]


def _class_names(part: Any) -> Sequence[str]:
    if getattr(part, "target_transform", None):
        return ()
    if _comes_from(part, "medmnist.MedMNIST"):
        return list(part.info["label"].values())
    if _comes_from(part, "torch.Subset"):
        return _class_names(part.dataset)
    return getattr(part, "classes", ()) if _comes_from(part, "torchvision.VisionDataset") else ()
