"""Data that is already in Python: arrays, tensors, tables and other libraries' datasets."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..common.labels import as_numpy
from .arrays import from_arrays, parts_by_key
from .names import by_split, split_named
from .options import ReadOptions
from .parts import Part
from .source import Source

NAME = "data"
_TABLES = ("datasets.Dataset", "pandas.DataFrame", "pyarrow.Table")


def read_object(data: Any, options: ReadOptions, name: str = NAME) -> Source:
    """The source that a Python object holds."""
    splits = _splits(data, options)
    parts = [_part(split, content, options) for split, content in splits.items()]
    if all(part.arrays for part in parts):
        return from_arrays(name, parts, options)
    if any(part.arrays for part in parts):
        raise ValueError("give all splits in one form: here some are tables, and some are not")
    from .tabular import from_tables

    return from_tables(name, parts, options)


def _splits(data: Any, options: ReadOptions) -> dict[str, Any]:
    if isinstance(data, Mapping) and any(split_named(str(key)) for key in data):
        return by_split(data)
    if isinstance(data, Mapping):
        return {p.split or "train": p.arrays for p in parts_by_key(NAME, data, options)}
    if not isinstance(data, tuple | list) or not data or not all(map(_is_split, data)):
        return {"train": data}
    if len(data) != 2:
        raise ValueError(
            f"cannot tell what {len(data)} datasets are: use a dict of train, test and validation"
        )
    first, second = data
    if _comes_from(first, "pandas.DataFrame") and not set(first) & set(
        getattr(second, "columns", ())
    ):
        return {"train": data}  # features, and labels
    return {"train": first, "test": second}  # as Keras and `random_split` give them


def _comes_from(value: Any, *classes: str) -> bool:
    """`isinstance`, for libraries that need not be installed."""
    names = (f"{kind.__module__.split('.')[0]}.{kind.__name__}" for kind in type(value).__mro__)
    return any(name in classes for name in names)


def _is_split(value: Any) -> bool:
    is_pair = isinstance(value, tuple) and len(value) == 2
    return is_pair or _comes_from(value, "torch.Dataset", *_TABLES)


def _part(split: str, content: Any, options: ReadOptions) -> Part:
    name = f"the {split} split"
    if _comes_from(content, *_TABLES):
        return _table_part(name, split, content)
    if isinstance(content, Mapping):
        part, *others = parts_by_key(name, content, options)
        if others or part.split not in (None, split):
            raise ValueError(f"{name} has keys that name another split")
        content = part.arrays
    if options.task == "unlabelled" and not _is_split(content):
        content = content, None
    x, y = _pair(content)
    _check_aligned(x, y, name)
    was_matrix = options.layout and options.layout.columns == ["features"]
    if _comes_from(x, "pandas.DataFrame") and not was_matrix:
        return _frame_and_labels(_table_part(name, split, x), y, options)
    if isinstance(x, list) and x and isinstance(x[0], Path):
        from .image_folder import image_table

        return Part(name, image_table(x, y), split=split)
    return Part(name, arrays=(x, y), split=split, class_names=_class_names(content))


def _table_part(name: str, split: str, content: Any) -> Part:
    import pyarrow as pa

    from .columns import with_hf_features

    if _comes_from(content, "datasets.Dataset"):
        table = with_hf_features(content.with_format("arrow")[:], content.features.to_dict())
        return Part(name, table, split=split)
    part = Part(name, content, split=split)
    if _comes_from(content, "pandas.DataFrame"):
        try:
            part.table = pa.Table.from_pandas(_uniform(content), preserve_index=False)
        except (pa.ArrowException, ValueError) as error:
            raise ValueError(f"cannot read {name}: {error}") from error
        for level in filter(None, content.index.names):
            part.index[str(level)] = np.array(content.index.get_level_values(level))
            part.left_out[str(level)] = "the DataFrame's index"
    # Arrow shares NumPy's memory where it can, so an edit to the original would show.
    copies = [
        pa.concat_arrays(column.chunks)
        if pa.types.is_primitive(column.type) and column.chunks
        else column
        for column in part.table.columns
    ]
    part.table = pa.Table.from_arrays(copies, schema=part.table.schema)
    return part


def _uniform(frame: Any) -> Any:
    """Columns as a CSV would have them: dense, with intervals or a mix of types as text."""
    frame = frame.rename(columns=str)
    for name, column in frame.items():
        kinds = set(map(type, column.dropna())) if column.dtype == object else set()
        values = getattr(column.dtype, "categories", column).dtype
        is_range = _comes_from(values, "pandas.IntervalDtype", "pandas.PeriodDtype")
        if is_range or (str in kinds and kinds & {int, float, bool}):
            frame[name] = column.astype(object).map(str, na_action="ignore")
        elif _comes_from(values, "pandas.SparseDtype"):
            frame[name] = column.sparse.to_dense()
    return frame


def _check_aligned(x: Any, y: Any, name: str) -> None:
    """Rows pair off by position, which is wrong if only one of the two was shuffled or sorted."""
    if not all(_comes_from(part, "pandas.DataFrame", "pandas.Series") for part in (x, y)):
        return
    if not x.index.equals(y.index) and set(x.index) == set(y.index):
        raise ValueError(
            f"the features and labels of {name} have one index in two orders: pass "
            "y.loc[x.index], or y.to_numpy() if they pair off as they stand"
        )


def _frame_and_labels(part: Part, y: Any, options: ReadOptions) -> Part:
    import pyarrow as pa

    if y is None:
        return part
    if options.label not in (None, "label") or "label" in part.table.column_names:
        raise ValueError("the labels are given twice: apart, and as a column of the features")
    labels = as_numpy(y)
    own = str(getattr(y, "name", ""))
    is_twice = own in part.table.column_names and part.table[own].to_pylist() == labels.tolist()
    if is_twice and not (options.feature_columns or options.layout):
        raise ValueError(f"the labels are also the column {own!r} of the features: drop it there")
    if len(labels) != len(part):
        raise ValueError(f"{part.name} has {len(part)} rows of features for {len(labels)} labels")
    cells = labels.tolist() if labels.ndim > 1 else labels.copy()
    try:
        part.table = part.table.append_column("label", pa.array(cells, from_pandas=True))
    except pa.ArrowException as error:
        raise ValueError(f"the labels of {part.name} differ in type: {error}") from error
    return part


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
        return _picked(x, rows), _picked(y, rows)
    if _comes_from(part, "torch.TensorDataset"):
        return (part.tensors[0], None) if len(part.tensors) == 1 else _pair(part.tensors)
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
    if items and not isinstance(items[0], tuple | list):
        return items, None
    return [item[0] for item in items], [as_numpy(item[1]).tolist() for item in items]


def _picked(values: Any, rows: np.ndarray) -> Any:
    if isinstance(values, list):
        return [values[row] for row in rows]
    return None if values is None else as_numpy(values)[rows]


def _class_names(part: Any) -> Sequence[str]:
    if getattr(part, "target_transform", None):
        return ()
    if _comes_from(part, "medmnist.MedMNIST"):
        is_multilabel = part.labels.shape[1:] not in ((), (1,))
        return () if is_multilabel else list(part.info["label"].values())
    if _comes_from(part, "torch.Subset"):
        return _class_names(part.dataset)
    return getattr(part, "classes", ()) if _comes_from(part, "torchvision.VisionDataset") else ()
