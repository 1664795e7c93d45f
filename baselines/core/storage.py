"""Tensors in safetensors files: how they reach workers, checkpoints and users."""

import os
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

Tensors = dict[str, Tensor]


def write(path: Path, tensors: Tensors, metadata: dict[str, str] | None = None) -> None:
    try:
        safetensors.numpy.save_file(_arrays(tensors), path, metadata)
    except SafetensorError as error:
        raise OSError(f"could not write {path}: {error}") from error


def read(path: Path) -> Tensors:
    """The file's tensors, memory-mapped; changing them does not change the file."""
    try:
        return safetensors.torch.load_file(path)
    except SafetensorError as error:
        raise OSError(f"{path} is damaged: {error}") from error


def to_bytes(tensors: Tensors) -> bytes:
    return safetensors.numpy.save(_arrays(tensors))


def from_bytes(content: bytes) -> Tensors:
    return safetensors.torch.load(content)


def _arrays(tensors: Tensors) -> dict[str, np.ndarray]:
    # Through NumPy, because the torch writer refuses tensors that share memory.
    return {name: value.detach().cpu().contiguous().numpy() for name, value in tensors.items()}


def commit(scratch: Path, final: Path) -> None:
    """Move a finished file into place, once its bytes are on the disk."""
    with scratch.open("rb+") as file:
        os.fsync(file.fileno())
    scratch.replace(final)
