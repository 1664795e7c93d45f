"""What a machine has, as recorded in a result, and how its memory is best used."""

import ctypes
import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

import loky
import torch

import noniid_data


def cores() -> int:
    """The physical cores that this process may use."""
    return int(loky.cpu_count(only_physical_cores=True))


def describe(device: str) -> dict[str, Any]:
    """The `hardware` and `versions` of a result. Raises ValueError if `device` is not there."""
    capabilities = torch.cpu.get_capabilities()
    hardware = {
        "cpu": capabilities.get("cpu_name") or platform.machine(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "cores": cores(),
        "system": platform.system(),
        "bfloat16": _has_fast_bfloat16(capabilities),
    }
    if device != "cpu":
        _check_gpu(device)
        hardware["gpu"] = torch.cuda.get_device_name(device)
        hardware["bfloat16"] = torch.cuda.is_bf16_supported(including_emulation=False)
    versions = {name: version(name) for name in ("torch", "torchvision", "numpy")}
    versions |= {"noniid-data": noniid_data.__version__, "python": platform.python_version()}
    return {"hardware": hardware, "versions": versions}


def default_workers(device: str) -> int:
    """A process for each core, but one for a GPU: more would only take turns on it."""
    return cores() if device == "cpu" else 1


@contextmanager
def on_device(device: str) -> Iterator[None]:
    """On a GPU: make it the current one, with repeatable kernels, and float32 that is not TF32."""
    if device == "cpu":
        yield
        return
    exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with torch.cuda.device(device), exact:
        yield


def _check_gpu(device: str) -> None:
    if not re.fullmatch(r"cuda(:(0|[1-9]\d*))?", device):
        raise ValueError(f"device must be cpu, cuda or cuda:N, not {device!r}")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if int(device.partition(":")[2] or 0) >= count:
        found = f"only cuda:0 to cuda:{count - 1}" if count else "no CUDA GPU"
        raise ValueError(f"device {device!r} was asked for, but PyTorch finds {found}")


def _has_fast_bfloat16(capabilities: Mapping[str, Any]) -> bool:
    """Instructions alone are not enough, as on Apple's CPUs: the fast kernels are oneDNN's."""
    is_native = any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16"))
    return (
        is_native and torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)
    )


def keep_freed_memory() -> None:
    """Stop glibc from handing each step's large buffers back, only to fault them in again.

    For our own processes only: Dask pauses a worker for good if its memory never shrinks.
    """
    if libc := _glibc():
        trim_threshold, mmap_max = -1, -4
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)


def return_freed_memory() -> None:
    """Have glibc hand back what it holds unused, which Dask counts against a worker's limit."""
    if libc := _glibc():
        libc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
