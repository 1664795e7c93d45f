"""What a machine has, as recorded in a result, and how its memory is best used."""

import ctypes
import platform
from collections.abc import Mapping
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
        if not device.startswith("cuda"):
            raise ValueError(f"device must be cpu, cuda or cuda:N, not {device!r}")
        if not torch.cuda.is_available():
            raise ValueError(f"device {device!r} was asked for, but PyTorch finds no CUDA GPU")
        hardware["gpu"] = torch.cuda.get_device_name(device)
        hardware["bfloat16"] = torch.cuda.is_bf16_supported(including_emulation=False)
    versions = {name: version(name) for name in ("torch", "torchvision", "numpy")}
    versions |= {"noniid-data": noniid_data.__version__, "python": platform.python_version()}
    return {"hardware": hardware, "versions": versions}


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
