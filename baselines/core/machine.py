"""What a machine has, as recorded in a result."""

import platform
from importlib.metadata import version
from typing import Any

import loky
import torch

import noniid_data


def cores() -> int:
    """The physical cores that this process may use."""
    return int(loky.cpu_count(only_physical_cores=True))


def describe(device: str) -> dict[str, Any]:
    capabilities = torch.cpu.get_capabilities()
    hardware = {
        "cpu": capabilities.get("cpu_name") or platform.machine(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "cores": cores(),
        "system": platform.system(),
        "bfloat16": any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16", "bf16")),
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
