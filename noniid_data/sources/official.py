"""Readers for the catalogue's file formats: verified bytes in, (images, labels) per split out."""

import io
import pickle
from collections.abc import Callable

import numpy as np

Content = dict[str, bytes]
Arrays = dict[str, tuple[np.ndarray, np.ndarray]]


def _idx_array(raw: bytes) -> np.ndarray:
    shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4)
    return np.frombuffer(raw, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def idx(content: Content) -> Arrays:
    return {
        split: (
            _idx_array(content[f"{prefix}-images-idx3-ubyte"]),
            _idx_array(content[f"{prefix}-labels-idx1-ubyte"]),
        )
        for split, prefix in (("train", "train"), ("test", "t10k"))
    }


def cifar(content: Content) -> Arrays:
    arrays = {}
    for split, word in (("train", "data_batch"), ("test", "test_batch")):
        # Unpickling is safe only because each batch has passed its checksum.
        batches = [
            pickle.loads(content[n], encoding="latin1") for n in sorted(content) if word in n
        ]
        planes = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32)
        labels = np.concatenate([batch["labels"] for batch in batches])
        arrays[split] = planes.transpose(0, 2, 3, 1), labels
    return arrays


def medmnist(content: Content) -> Arrays:
    (raw,) = content.values()
    with np.load(io.BytesIO(raw)) as saved:
        return {
            split: (saved[f"{prefix}_images"], saved[f"{prefix}_labels"].ravel())
            for split, prefix in (("train", "train"), ("test", "test"), ("validation", "val"))
        }


def digits(content: Content) -> Arrays:
    """scikit-learn's digits, with values 0 to 16. Every fifth row is a test row."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    images, test = bunch.images.astype(np.uint8), np.arange(len(bunch.target)) % 5 == 4
    return {
        "train": (images[~test], bunch.target[~test]),
        "test": (images[test], bunch.target[test]),
    }


READERS: dict[str, Callable[[Content], Arrays]] = {
    reader.__name__: reader for reader in (idx, cifar, medmnist, digits)
}
