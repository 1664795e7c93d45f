"""Tensors in safetensors files: how they reach workers, checkpoints and users."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

Tensors = dict[str, Tensor]
_LEAST_MAPPED_BYTES = 2**22  # a smaller file is sooner copied


def write(path: Path, tensors: Tensors, metadata: dict[str, str] | None = None) -> None:
    """Write a file with the permissions of any new file. Raises OSError if it cannot."""
    path.touch()
    usual_mode = path.stat().st_mode
    path.unlink()  # ext4 flushes a file that replaces another, and most of ours never need that
    try:
        safetensors.numpy.save_file(_arrays(tensors), path, metadata)
    except SafetensorError as error:
        raise OSError(f"could not write {path}: {error}") from error
    path.chmod(usual_mode)  # safetensors leaves a file that only its owner can read


def read(path: Path) -> Tensors:
    """A copy of the file's tensors."""
    return _load(path, "pread")


@contextmanager
def borrowed(path: Path) -> Iterator[Tensors]:
    """The file's tensors, for the length of the block. A large file is mapped, and not copied.

    Keep none of them: Windows cannot delete or replace a file while it is mapped.
    """
    tensors = _load(path, "mmap" if path.stat().st_size >= _LEAST_MAPPED_BYTES else "pread")
    try:
        yield tensors
    finally:
        tensors.clear()


def _load(path: Path, backend: str) -> Tensors:
    try:
        return safetensors.torch.load_file(path, backend=backend)
    except SafetensorError as error:
        raise OSError(f"{path} is damaged: {error}") from error


def to_bytes(tensors: Tensors) -> bytes:
    """The content of a file of these tensors."""
    return safetensors.numpy.save(_arrays(tensors))


def from_bytes(content: bytes) -> Tensors:
    """The tensors in a file's content."""
    return safetensors.torch.load(content)


def _arrays(tensors: Tensors) -> dict[str, np.ndarray]:
    # Through NumPy, because the torch writer refuses tensors that share memory.
    return {name: value.detach().cpu().contiguous().numpy() for name, value in tensors.items()}


def commit(scratch: Path, final: Path) -> None:
    """Move a finished file into place, once its bytes are on the disk."""
    _flush(scratch)
    scratch.replace(final)


def seal(path: Path) -> str:
    """Wait until the file's bytes are on the disk, and return their SHA-256."""
    _flush(path)
    return sha256(path)


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def sha256(path: Path) -> str:
    """The file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
