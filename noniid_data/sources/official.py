"""Readers for the catalogue's file formats.

Each takes the verified bytes of a dataset's files, by name. It gives, for each split, the
features `x`, the labels `y` and any further columns.
"""

import gzip
import io
import pickle
import zipfile
from collections.abc import Callable

import numpy as np

Content = dict[str, bytes]
Arrays = dict[str, dict[str, np.ndarray]]

_IDX_TYPES = {0x08: "u1", 0x0C: ">i4"}


def _idx_array(raw: bytes) -> np.ndarray:
    shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4)
    return np.frombuffer(raw, _IDX_TYPES[raw[2]], offset=4 + shape.nbytes).reshape(shape)


def idx(content: Content) -> Arrays:
    """MNIST's four IDX files, and those of its look-alikes."""
    return {
        split: {
            "x": _idx_array(content[f"{prefix}-images-idx3-ubyte"]),
            "y": _idx_array(content[f"{prefix}-labels-idx1-ubyte"]),
        }
        for split, prefix in (("train", "train"), ("test", "t10k"))
    }


def qmnist_writers(content: Content) -> Arrays:
    """The `writer` of each MNIST digit. MNIST's test rows are the first 10,000 of QMNIST's."""
    writers = {
        split: _idx_array(content[f"qmnist-{split}-labels-idx2-int"])[:, 2].astype(np.int64)
        for split in ("train", "test")
    }
    return {"train": {"writer": writers["train"]}, "test": {"writer": writers["test"][:10_000]}}


def emnist(content: Content, subset: str, first_label: int = 0) -> Arrays:
    """One `subset` of EMNIST's archive, with its images upright and its labels counted from 0."""
    (raw,) = content.values()
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:

        def member(name: str) -> np.ndarray:
            return _idx_array(gzip.decompress(archive.read(f"gzip/emnist-{subset}-{name}.gz")))

        return {
            split: {
                "x": member(f"{split}-images-idx3-ubyte").transpose(0, 2, 1),
                "y": member(f"{split}-labels-idx1-ubyte") - first_label,
            }
            for split in ("train", "test")
        }


def cifar(content: Content, labels: dict[str, str]) -> Arrays:
    """CIFAR's pickled batches. `labels` has, for `y` and each further column, the batches' key."""
    batches: dict[str, list[dict]] = {"train": [], "test": []}
    for name in sorted(content):
        split = "test" if name.rpartition("/")[2].startswith("test") else "train"
        # Unpickling is safe only because each batch has passed its checksum.
        batches[split].append(pickle.loads(content[name], encoding="latin1"))
    arrays: Arrays = {}
    for split, parts in batches.items():
        planes = np.concatenate([batch["data"] for batch in parts]).reshape(-1, 3, 32, 32)
        arrays[split] = {"x": planes.transpose(0, 2, 3, 1)}
        for column, key in labels.items():
            arrays[split][column] = np.concatenate([batch[key] for batch in parts]).astype(np.int64)
    return arrays


def svhn(content: Content) -> Arrays:
    """SVHN's MATLAB files, which put the rows last and label the digit 0 as 10."""
    from scipy.io import loadmat  # type: ignore[import-untyped]

    arrays = {}
    for split in ("train", "test"):
        saved = loadmat(io.BytesIO(content[f"{split}_32x32.mat"]))
        arrays[split] = {"x": saved["X"].transpose(3, 0, 1, 2), "y": saved["y"].ravel() % 10}
    return arrays


def medmnist(content: Content) -> Arrays:
    """A MedMNIST set's one .npz file."""
    (raw,) = content.values()
    with np.load(io.BytesIO(raw)) as saved:
        return {
            split: {"x": saved[f"{prefix}_images"], "y": saved[f"{prefix}_labels"].ravel()}
            for split, prefix in (("train", "train"), ("test", "test"), ("validation", "val"))
        }


def digits(content: Content) -> Arrays:
    """scikit-learn's digits, with values 0 to 16. Every fifth row is a test row."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    images, test = bunch.images.astype(np.uint8), np.arange(len(bunch.target)) % 5 == 4
    return {
        "train": {"x": images[~test], "y": bunch.target[~test]},
        "test": {"x": images[test], "y": bunch.target[test]},
    }


def heart_disease(content: Content) -> Arrays:
    """UCI's file from each `hospital`, prepared and split as in FLamby, but not standardised."""
    from sklearn.model_selection import train_test_split

    parts: dict[str, list[dict[str, np.ndarray]]] = {"train": [], "test": []}
    for name in sorted(content):
        x, y = _patients(content[name])
        hospital = np.full(len(y), name.split(".")[1])
        # Switzerland has a single healthy patient, and so cannot be stratified.
        strata = y if np.bincount(y, minlength=2).min() > 2 else None
        chosen = train_test_split(
            np.arange(len(y)), train_size=0.66, test_size=1 - 0.66, random_state=43, stratify=strata
        )
        for split, rows in zip(parts, map(np.sort, chosen), strict=True):
            parts[split].append({"x": x[rows], "y": y[rows], "hospital": hospital[rows]})
    return {
        split: {column: np.concatenate([part[column] for part in found]) for column in found[0]}
        for split, found in parts.items()
    }


def _patients(raw: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The features and labels of one hospital's complete rows."""
    # Without slope, ca and thal, which most rows lack.
    table = np.genfromtxt(io.BytesIO(raw), delimiter=",", usecols=[*range(10), 13])
    table = table[~np.isnan(table).any(axis=1)]
    chest_pain, resting_ecg = table[:, [2]], table[:, [6]]
    others = np.delete(table[:, :-1], [2, 6], axis=1)
    x = np.hstack([others, chest_pain == [2, 3, 4], resting_ecg == [1, 2]])
    return x.astype(np.float32), (table[:, -1] > 0).astype(np.int64)


READERS: dict[str, Callable[..., Arrays]] = {
    "cifar": cifar,
    "digits": digits,
    "emnist": emnist,
    "heart_disease": heart_disease,
    "idx": idx,
    "medmnist": medmnist,
    "qmnist_writers": qmnist_writers,
    "svhn": svhn,
}
